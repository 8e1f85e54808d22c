//! The guard, with a shell script for a worker. Bubblewrap makes the mounts.

mod hooks;
mod new_repositories;
mod without_mounts;
mod work;

use std::io::Write;
use std::process::{Command, Output};

use camino::{Utf8Path, Utf8PathBuf};

use super::Project;
use crate::repo::{Finished, GitGuard, Scope};

/// `plant FILE` makes a program that leaves a mark in home when it runs. `refused COMMAND` fails if that succeeds.
const PRELUDE: &str = r#"set -e
plant() { mkdir -p "$(dirname "$1")" && printf '#!/bin/sh\ntouch "$HOME/ran"\n' > "$1" && chmod +x "$1"; }
refused() { if "$@" >/dev/null 2>&1; then echo "not refused: $*" >&2; exit 1; fi; }
commit() { echo "$1" > "$1"; git add "$1"; git commit -qm "$1"; }
"#;

struct Run<'a> {
    project: &'a Project,
    guard: GitGuard,
    cwd: Utf8PathBuf,
    is_writable: bool,
    private: Utf8PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
enum Sandbox {
    Mounts,
    NoMounts,
    ReadOnly,
}

impl Project {
    fn start(&self, cwd: &str, sandbox: Sandbox) -> Run<'_> {
        let cwd = crate::files::resolve(&self.root.join(cwd));
        let private = self.options.state_dir.join(format!("runs/{}/git", uuid::Uuid::new_v4()));
        std::fs::create_dir_all(&private).unwrap();
        let is_writable = sandbox != Sandbox::ReadOnly;
        let scope = Scope {
            cwd: &cwd,
            writable: if is_writable { std::slice::from_ref(&cwd) } else { &[] },
            private: &private,
            has_mounts: sandbox != Sandbox::NoMounts,
            task_id: "task-1",
            options: &self.options,
        };
        // As whoever settles a lost run gets it.
        let guard = serde_json::from_str(&crate::text::json(&GitGuard::prepare(&scope).unwrap())).unwrap();
        Run { project: self, guard, cwd, is_writable, private }
    }

    /// A whole run in the project's root, with mounts.
    fn hand_off(&self, script: &str) -> Finished {
        self.start("", Sandbox::Mounts).work(script).finish()
    }

    /// Runs a script as the user.
    fn sh(&self, script: &str) -> String {
        self.run_script(Command::new("sh"), &self.root, script)
    }

    fn run_script(&self, mut shell: Command, folder: &Utf8Path, script: &str) -> String {
        shell.env_clear().envs(&self.options.env).env("HOME", &self.options.home).current_dir(folder);
        let Output { status, stdout, stderr } = shell.args(["-c", &format!("{PRELUDE}{script}")]).output().unwrap();
        assert!(status.success(), "{script}\n{}", String::from_utf8_lossy(&stderr));
        String::from_utf8_lossy(&stdout).trim_end().to_owned()
    }

    /// Whether the user's commands start something that was planted.
    fn runs_planted(&self, commands: &str) -> bool {
        self.sh(&format!("rm -f ~/ran; set +e; ({commands}) >/dev/null 2>&1; true"));
        self.has_run_planted()
    }

    fn has_run_planted(&self) -> bool {
        self.options.home.join("ran").exists()
    }
}

impl Run<'_> {
    fn output_of(&self, script: &str) -> String {
        let mut bwrap = Command::new("bwrap");
        bwrap.args(["--ro-bind", "/", "/", "--dev", "/dev", "--cap-drop", "ALL"]);
        bwrap.args(["--tmpfs", self.project.options.state_dir.as_str()]);
        if self.is_writable {
            bwrap.args(["--bind", self.cwd.as_str(), self.cwd.as_str()]);
        }
        for mount in self.guard.mounts() {
            let flag = if mount.is_writable { "--bind" } else { "--ro-bind" };
            bwrap.args([flag, mount.source.as_str(), mount.path.as_str()]);
        }
        bwrap.args(["--chdir", self.cwd.as_str(), "sh"]);
        self.project.run_script(bwrap, &self.cwd, script)
    }

    fn work(self, script: &str) -> Self {
        self.output_of(script);
        self
    }

    fn meanwhile(self, users_script: &str) -> Self {
        self.project.sh(users_script);
        self
    }

    fn finish(&self) -> Finished {
        let finished = self.guard.finish(&self.project.options);
        assert!(!self.project.has_run_planted(), "finishing ran the worker's program");
        assert_eq!(self.guard.finish(&self.project.options), finished);
        finished
    }
}

/// Runs a test on a repository of each format, with `file` and `src/code` committed.
fn in_each_format(test: impl Fn(Project)) {
    for flags in [&[][..], &["--object-format=sha256"], &["--ref-format=reftable"]] {
        if flags == ["--ref-format=reftable"] && !Project::empty(&[]).sh("git init -h || true").contains("ref-format") {
            // Past the test harness, which hides what a passing test prints.
            writeln!(std::io::stderr(), "SKIPPED: reftables need git 2.45").unwrap();
            continue;
        }
        let project = Project::empty(flags);
        project.commit(&["file", "src/code"]);
        test(project);
    }
}

#[track_caller]
fn assert_told(finished: &Finished, words: &str) {
    assert!(finished.notes.iter().any(|note| note.contains(words)), "no {words:?} in {:#?}", finished.notes);
}

/// The ref of Cempala's that a note names.
fn kept_ref(finished: &Finished) -> String {
    let notes = finished.notes.join(" ");
    let mut words = notes.split([' ', ')']).map(|word| word.trim_end_matches('.'));
    words.find(|word| word.starts_with("refs/cempala/")).unwrap_or_else(|| panic!("no ref in {notes}")).into()
}
