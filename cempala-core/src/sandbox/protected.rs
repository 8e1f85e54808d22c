//! Agents' project settings, which name commands that the user's next session would run unconfined.
//!
//! One that exists is mounted read-only. One that does not could be blocked only by a placeholder in the user's
//! checkout, so it is disabled after the run instead.

use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::Policy;
use crate::files;

/// A protected file as it was before the run.
#[derive(Serialize, Deserialize)]
pub(super) struct Protected {
    path: Utf8PathBuf,
    real: Utf8PathBuf,
    /// `None` if it was absent.
    modified: Option<SystemTime>,
}

impl Protected {
    pub fn record(path: &Utf8Path) -> Self {
        Self { path: path.to_owned(), real: files::resolve(path), modified: modified(path) }
    }

    /// Gives a note if the file is not as it was.
    pub fn settle(&self, policy: &Policy) -> Option<String> {
        let now = modified(&self.path)?;
        let path = &self.path;
        let real = files::resolve(path);
        let is_empty = real.metadata().is_ok_and(|found| found.is_file() && found.len() == 0);
        if self.modified.is_none() && real == self.real && is_empty {
            // It names nothing, and may be the mount point that protects this name for another run.
            return None;
        }
        let planted = if real != self.real {
            // What a new link leads to can be the user's own file, so the link is what is disabled.
            path.ancestors().filter(|ancestor| ancestor.is_symlink()).last()
        } else if self.modified.is_none() && !only_grants_permissions(&real) {
            Some(real.as_path())
        } else {
            None
        };
        let run_could_write = |path: &&Utf8Path| {
            policy.may_write(path) || policy.programs_own.iter().any(|folder| path.starts_with(folder))
        };
        if let Some(planted) = planted.filter(run_could_write) {
            if let Ok(renamed) = disable(planted) {
                return Some(format!(
                    "{path} appeared during the run, and an agent would run what it names. It is now {renamed}: read \
                     it, and rename it back if you want it."
                ));
            }
        } else if self.modified == Some(now) {
            return None;
        }
        Some(format!("{path} changed during the run; read it before you start an agent there."))
    }
}

fn modified(path: &Utf8Path) -> Option<SystemTime> {
    path.metadata().and_then(|found| found.modified()).ok()
}

/// An open session of the user's writes such a file whenever they approve a command for good.
fn only_grants_permissions(file: &Utf8Path) -> bool {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Settings {
        permissions: std::collections::BTreeMap<String, Vec<String>>,
    }
    let is_small = file.metadata().is_ok_and(|found| found.is_file() && found.len() < 1 << 20);
    let text = if is_small { files::read_text(file).unwrap_or_default() } else { String::new() };
    serde_json::from_str::<Settings>(&text).is_ok_and(|settings| !settings.permissions.is_empty())
}

fn disable(path: &Utf8Path) -> std::io::Result<Utf8PathBuf> {
    let mut renamed = Utf8PathBuf::from(format!("{path}.disabled"));
    while renamed.symlink_metadata().is_ok() {
        renamed = format!("{renamed}_").into();
    }
    files::make_folder_writable(path.parent().unwrap_or(path));
    std::fs::rename(path, &renamed).map(|()| renamed)
}
