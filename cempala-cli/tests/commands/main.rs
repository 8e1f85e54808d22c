//! The commands for people, run as a person would, with a stand-in for the agent.

#[path = "../support/mod.rs"]
mod support;

mod changes;
mod history;
mod mail;
mod manual;
mod output;
mod question;
mod review;
mod run;
#[cfg(unix)]
mod terminal;
mod transcript;
mod wait;
mod workspace;

use std::io::Write;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use support::{BINARY, World};

/// Sets the title, clears the screen in both spellings, returns the cursor and turns the text round.
const HOSTILE: &str = "\x1b]0;x\x07\x1b[2J\u{9b}2J\r\u{202e}!";

#[derive(Debug)]
struct Ran {
    code: i32,
    out: String,
    err: String,
}

impl Ran {
    fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), out, err }
    }

    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

#[track_caller]
fn assert_shows(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

impl World {
    fn prepare(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(BINARY);
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn start(&self, arguments: &[&str]) -> Child {
        self.prepare(arguments).spawn().unwrap()
    }

    fn cempala(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.start(arguments))
    }

    fn feed(&self, arguments: &[&str], input: &[u8]) -> Ran {
        let mut child = self.prepare(arguments).stdin(Stdio::piped()).spawn().unwrap();
        let _refused_before_the_end = child.stdin.take().unwrap().write_all(input);
        Ran::of(child)
    }

    /// Standard output of a command that succeeds.
    #[track_caller]
    fn shown(&self, arguments: &[&str]) -> String {
        self.cempala(arguments).exits(0).out
    }

    /// The `data` of a command that succeeds with `--json`.
    #[track_caller]
    fn data(&self, arguments: &[&str]) -> Value {
        self.cempala(&[arguments, &["--json"]].concat()).exits(0).json()["data"].take()
    }
}
