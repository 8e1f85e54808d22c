//! Every operation through MCP, Rust, C, Python and the command line.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use cempala_core::*;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use super::measure::{heading, pinned, prose, row, timed};
use super::server::{Link, Server, data_of};
use super::support::{BINARY, World, text};
use super::workload::{self, Call, ME, Times};

pub const INTERFACES: [&str; 5] = ["Rust", "C", "Python", "MCP", "Command"];

/// The typed methods, in this process.
pub struct Rust {
    cempala: Cempala,
    runtime: Runtime,
}

macro_rules! typed_call {
    ($($(#[doc = $doc:literal])* $name:ident($request:ident) -> $reply:ty = $offer:ident in $module:ident;)*) => {
        pub fn call(&mut self, operation: &str, arguments: &Value) -> (Option<f64>, Value) {
            match operation {
                $(stringify!($name) => {
                    let request = serde_json::from_value(arguments.clone()).unwrap();
                    let (took, reply) = timed(|| self.runtime.block_on(self.cempala.$name(request)));
                    (Some(took), json!(reply.unwrap()))
                })*
                _ => panic!("no operation {operation}"),
            }
        }
    };
}

impl Rust {
    pub fn new(world: &World) -> Self {
        let mut options = Options::new(world.home.to_str().unwrap()).with_binary(BINARY);
        options.project = world.project.to_str().unwrap().into();
        options.env = world.command("").get_envs().map(|(name, value)| (name.into(), value.unwrap().into())).collect();
        Self { cempala: Cempala::new(options), runtime: Builder::new_current_thread().enable_all().build().unwrap() }
    }

    for_each_operation!(typed_call);
}

/// A program in benches/drivers. It reads an operation and its arguments, a line each, and writes the milliseconds
/// that its call took and the reply.
struct Driver(Child, BufReader<ChildStdout>);

impl Driver {
    fn start(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        Self(process, output)
    }

    fn call(&mut self, operation: &str, arguments: &Value) -> (Option<f64>, Value) {
        self.0.stdin.as_mut().unwrap().write_all(format!("{operation}\n{arguments}\n").as_bytes()).unwrap();
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        let (took, reply) = line.split_once(' ').unwrap();
        (took.parse().ok(), data_of(reply))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

/// The command that makes a call, where there is one. Long text goes on stdin.
fn command_line<'a>(operation: &str, arguments: &'a Value) -> Option<(Vec<&'a str>, &'a str)> {
    let field = |name| text(&arguments[name]);
    Some(match operation {
        "dispatch" if arguments.get("worktree").is_some() => {
            (vec!["run", "--json", "codex", "--worktree"], field("prompt"))
        }
        "dispatch" if arguments.get("verify").is_some() => {
            (vec!["run", "--json", "codex", "--verify", field("verify")], field("prompt"))
        }
        "check_task" if arguments.get("part").is_some() => (vec!["diff", "--json", field("task_id")], ""),
        "review" => (vec!["review", "--json", "codex", "--focus", field("focus")], ""),
        "create_task" if arguments.get("assigned_to").is_some() => {
            (vec!["run", "--json", "--no-wait", "codex"], field("description"))
        }
        "wait_tasks" => {
            let ids = arguments["task_ids"].as_array()?.iter().map(text);
            (["wait", "--json"].into_iter().chain(ids).collect(), "")
        }
        "apply_task" => (vec!["apply", "--json", field("task_id")], ""),
        "undo_task" => (vec!["undo", "--json", field("task_id")], ""),
        "dispatch" => (vec!["run", "--json", "codex"], field("prompt")),
        "send_message" => (vec!["send", "--json", ME], field("content")),
        "list_messages" if arguments.get("all").is_none() => (vec!["inbox", "--json", "--peek"], ""),
        "ack_message" => (vec!["inbox", "--json", "--ack", field("message_id")], ""),
        "check_task" => (vec!["show", "--json", field("task_id")], ""),
        "cancel_task" => (vec!["cancel", "--json", field("task_id")], ""),
        "overview" => (vec!["status", "--json"], ""),
        "force_release" => (vec!["release", "--json", "docs"], ""),
        "approve_path" => (vec!["approve", "--json", field("path")], ""),
        "list_approvals" => (vec!["approve", "--json", "--list"], ""),
        "revoke_approval" => (vec!["approve", "--json", "--revoke", field("path")], ""),
        "list_tasks" if arguments.get("status").is_some() => (vec!["tasks", "--json", "--status", field("status")], ""),
        "audit_log" if arguments.get("errors_only").is_some() => (vec!["log", "--json", "--errors"], ""),
        "prune" => (vec!["prune", "--json", "--older-than", "36500d"], ""),
        "list_tasks" => (vec!["tasks", "--json", "--limit", "10"], ""),
        "audit_log" => (vec!["log", "--json", "--limit", "10"], ""),
        "usage" => (vec!["usage", "--json"], ""),
        _ => return None,
    })
}

fn run_command(world: &World, words: &[&str], input: &str) -> (Option<f64>, Value) {
    let (took, output) = timed(|| super::measure::output_of(world.command(BINARY).args(words), input));
    (Some(took), data_of(&output))
}

/// What an interface lacks is done in Rust, untimed.
pub fn interface<'a>(name: &str, world: &'a World) -> Box<Call<'a>> {
    let mut rust = Rust::new(world);
    let driver = |program: &str| {
        let drivers = std::env::var_os("CEMPALA_DRIVERS").expect("scripts/bench.sh builds the drivers");
        // The libraries find their supervisor on the PATH.
        std::os::unix::fs::symlink(BINARY, world.root.join("bin/cempala")).unwrap();
        let mut driver = Driver::start(&mut world.command(Path::new(&drivers).join(program)));
        Box::new(move |operation: &str, arguments: &Value| driver.call(operation, arguments))
    };
    match name {
        "Rust" => Box::new(move |operation, arguments| rust.call(operation, arguments)),
        "C" => driver("c"),
        "Python" => driver("python"),
        "MCP" => {
            let mut server = Server::start(world, Path::new(BINARY), Link::Pipes, ME);
            Box::new(move |operation, arguments| {
                if Tool::all().any(|tool| tool.name == operation) {
                    let (took, data) = server.call(operation, arguments);
                    return (Some(took), data);
                }
                (None, rust.call(operation, arguments).1)
            })
        }
        _ => Box::new(move |operation, arguments| match command_line(operation, arguments) {
            Some((words, input)) => run_command(world, &words, input),
            None => (None, rust.call(operation, arguments).1),
        }),
    }
}

pub fn run() {
    for (size, bytes, rounds) in [("240 bytes", 240, 100), ("1 MB", 1_000_000, 9)] {
        let text = prose(bytes);
        let times = INTERFACES.map(|name| {
            let (world, mut times) = (World::new(), Times::default());
            pinned(|| {
                let mut call = interface(name, &world);
                for _ in 0..rounds {
                    workload::round(&world, &text, &mut times, &mut call);
                    workload::searches(&mut times, &mut call);
                }
            });
            times
        });
        heading(&format!("Interfaces, with text of {size}, ms"), &[&["Operation"], &INTERFACES[..]].concat());
        for (operation, _) in &times[0].0 {
            row(operation, times.iter().map(|times| times.median(operation)));
        }
    }
}
