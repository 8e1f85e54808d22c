//! All that the launcher needs to start a sandbox, as it reads it from a file.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::{Mechanism, Policy, View};

pub(super) const COMMANDS_SOCKET: &str = "commands";
pub(super) const OUTSIDE_SOCKET: &str = "outside";
/// The first word of a request for a command of the program's own, such as its `git status`.
pub(super) const PROGRAMS_OWN: &str = "--own";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Launch {
    pub mechanism: Mechanism,
    pub policy: Policy,
    /// The sandbox's own folder, inside the run's.
    pub folder: Utf8PathBuf,
    pub program: Vec<String>,
    pub program_view: View,
    pub commands: View,
    /// What every command's environment is given, or with `None` loses.
    pub variables: BTreeMap<String, Option<String>>,
    pub allowed_sockets: AllowedSockets,
    pub shell: Utf8PathBuf,
    pub outside: Vec<Outside>,
}

/// The kinds of socket that commands may create.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct AllowedSockets {
    pub unix: bool,
    pub internet: bool,
}

/// A command of Cempala's or the user's that the program may start outside both layers.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Outside {
    pub words: Vec<String>,
    pub cwd: Utf8PathBuf,
    /// Laid over the program's environment.
    pub env: BTreeMap<String, String>,
}

impl Launch {
    pub fn file(folder: &Utf8Path) -> Utf8PathBuf {
        folder.join("launch.json")
    }

    /// Holds the reason why the sandbox could not be made, if it could not.
    pub fn failure_file(folder: &Utf8Path) -> Utf8PathBuf {
        folder.join("failure")
    }

    /// Holds a note for the task, if the launcher has one.
    pub fn note_file(folder: &Utf8Path) -> Utf8PathBuf {
        folder.join("note")
    }

    /// Gains a byte each time that the program takes the way in for one of its model's commands.
    pub fn entries_file(folder: &Utf8Path) -> Utf8PathBuf {
        folder.join("entries")
    }

    pub fn sockets_folder(&self) -> Utf8PathBuf {
        self.folder.join("sockets")
    }

    /// A command's environment, from the one that the program gave it.
    pub fn environment(&self, given: Vec<(OsString, OsString)>) -> BTreeMap<OsString, OsString> {
        let mut env: BTreeMap<_, _> = given.into_iter().collect();
        for (name, value) in &self.variables {
            match value {
                Some(value) => env.insert(name.into(), value.into()),
                None => env.remove(&OsString::from(name)),
            };
        }
        let is_hidden =
            |name: &OsStr, value: &OsStr| self.policy.hides_variable(&name.to_string_lossy(), &value.to_string_lossy());
        let mut shown = BTreeMap::new();
        for (name, value) in env {
            if !is_hidden(&name, &value) {
                shown.insert(name, value);
            } else if name.to_string_lossy().starts_with("GIT_CONFIG_VALUE_") {
                // Git refuses to start if one of these is missing.
                shown.insert(name, OsString::new());
            }
        }
        shown
    }
}
