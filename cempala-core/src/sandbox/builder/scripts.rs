//! The scripts by which the program starts a command in the inner layer, or outside both.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::{Sandbox, Script};
use crate::sandbox::launch::{COMMANDS_SOCKET, OUTSIDE_SOCKET, Outside, PROGRAMS_OWN};
use crate::sandbox::{helper, path_variable};

/// The folder of scripts that is first on the program's PATH.
const PROGRAM_PATH: &str = "path";

impl Sandbox {
    /// The start of a shell command that runs the words after it in the inner layer.
    pub fn way_in(&self) -> String {
        self.helper.line(helper::RELAY, &self.launch.sockets_folder().join(COMMANDS_SOCKET))
    }

    /// The same, for a program that would wait for whatever a command has left in the background.
    pub fn way_in_until_exit(&self) -> String {
        self.helper.line(helper::RELAY_UNTIL_EXIT, &self.launch.sockets_folder().join(COMMANDS_SOCKET))
    }

    /// Adds a shell script that the program can start, and gives its path.
    pub fn add_script(&mut self, name: &str, body: &str) -> Utf8PathBuf {
        let path = self.scripts_folder().join(name);
        self.scripts.push(Script { path: path.clone(), body: body.to_owned() });
        path
    }

    /// Adds a shell script that the program, and not its commands, finds first under this name. Gives its path.
    pub fn add_to_program_path(&mut self, name: &str, body: &str) -> Utf8PathBuf {
        self.add_script(&format!("{PROGRAM_PATH}/{name}"), body)
    }

    /// Adds a script by which the program starts exactly this command outside the sandbox, and gives its path.
    pub fn add_outside_command(&mut self, name: &str, words: Vec<String>, cwd: &Utf8Path) -> Utf8PathBuf {
        let env = BTreeMap::from([
            ("HOME".into(), self.home.to_string()),
            ("PATH".into(), path_variable(&self.trusted_path)),
            ("TMPDIR".into(), "/tmp".into()),
        ]);
        let number = self.launch.outside.len();
        self.launch.outside.push(Outside { words, cwd: cwd.to_owned(), env });
        let relay = self.helper.line(helper::RELAY, &self.launch.sockets_folder().join(OUTSIDE_SOCKET));
        self.add_script(name, &format!("exec {relay} {number}"))
    }

    pub(super) fn scripts_folder(&self) -> Utf8PathBuf {
        self.launch.folder.join("scripts")
    }

    pub(super) fn program_path_folder(&self) -> Utf8PathBuf {
        self.scripts_folder().join(PROGRAM_PATH)
    }

    /// The CLIs run git themselves, and git runs what a repository names. So theirs, too, runs in the inner layer.
    pub(super) fn wrap_git(&mut self) {
        self.add_to_program_path("git", &format!("exec {} {PROGRAMS_OWN} git \"$@\"", self.way_in()));
    }
}
