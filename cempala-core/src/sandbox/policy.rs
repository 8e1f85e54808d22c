//! What a run may touch.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::variables;
use crate::repo::Sharing;

/// Every path is absolute and resolved. Whatever is not named here, or among the system's and the user's toolchains,
/// is out of reach.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Policy {
    pub cwd: Utf8PathBuf,
    /// The project, and whatever else may be read.
    pub readable: Vec<Utf8PathBuf>,
    /// Empty for a read-only run.
    pub writable: Vec<Utf8PathBuf>,
    /// The denylist's roots that exist. Only a folder named above can lie inside one.
    pub hidden: Vec<Utf8PathBuf>,
    /// Files in writable folders from which another program would start commands. They need not exist.
    pub protected: Vec<Utf8PathBuf>,
    /// That of the worktree which holds `cwd`, if it is one of Cempala's.
    pub worktree: Option<Sharing>,
    /// Folders that the CLI itself may change, and in which some of `protected` lie.
    #[serde(default)]
    pub programs_own: Vec<Utf8PathBuf>,
    pub allow_network: bool,
    /// Variables that are secret although they do not look it.
    pub hidden_variables: Vec<String>,
    /// Variables that commands may see although they look secret.
    pub passed_variables: Vec<String>,
}

impl Policy {
    pub fn is_denied(&self, real: &Utf8Path) -> bool {
        self.hidden.iter().any(|root| real.starts_with(root))
    }

    pub fn is_read_only(&self) -> bool {
        self.writable.is_empty()
    }

    pub fn may_write(&self, real: &Utf8Path) -> bool {
        self.writable.iter().any(|folder| real.starts_with(folder))
    }

    /// Follows `writable_folders` in advice, as a read-only run takes no notice of that option.
    pub(super) fn and_write_access(&self) -> &'static str {
        if self.is_read_only() { " and access: \"write\"" } else { "" }
    }

    pub fn hides_variable(&self, name: &str, value: &str) -> bool {
        let is_secret = self.hidden_variables.iter().any(|hidden| hidden == name) || variables::is_secret(name, value);
        is_secret && !self.passed_variables.iter().any(|passed| passed == name)
    }

    /// What a worker is told of its limits, so that it does not spend its turns finding them.
    pub fn briefing(&self, temporary_folder: &str) -> String {
        let folders: Vec<_> = self.writable.iter().map(|folder| format!("{:?}", folder.as_str())).collect();
        let writing = if folders.is_empty() {
            "You may change no files".to_owned()
        } else {
            format!("You may change files only in {}", folders.join(", "))
        };
        let network = if self.allow_network { "The network is open" } else { "There is no network" };
        format!(
            "You run in a sandbox. {writing}; {temporary_folder} is yours for scratch files. You can read this project, \
             the system and the user's toolchains, but not the rest of their home or their secrets. {network}. If the \
             sandbox stops something that the task needs, say so in your answer instead of working around it."
        )
    }
}
