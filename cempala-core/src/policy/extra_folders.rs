//! What a run may use besides its own folder: `writable_folders` and `readable_folders`, of the call and the config.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Boundary, Proposal, Refusal};
use crate::{Access, Error, files};

#[derive(Default)]
pub(super) struct ExtraFolders {
    pub writable: Vec<Utf8PathBuf>,
    pub readable: Vec<Utf8PathBuf>,
    pub notes: Vec<String>,
}

/// One of the four lists.
#[derive(Clone, Copy)]
struct List {
    name: &'static str,
    access: Access,
}

const WRITABLE_OPTION: List = List { name: "writable_folders", access: Access::Write };
const READABLE_OPTION: List = List { name: "readable_folders", access: Access::ReadOnly };
const WRITABLE_SETTING: List = List { name: "dispatch.writable_folders in config.toml", access: Access::Write };
const READABLE_SETTING: List = List { name: "dispatch.readable_folders in config.toml", access: Access::ReadOnly };

pub(super) fn judge(proposal: &Proposal, boundary: &Boundary) -> Result<ExtraFolders, Refusal> {
    let config = boundary.config;
    let mut extra = judge_options(proposal, boundary)?;
    if proposal.leaves_changes() {
        for folder in &config.writable_folders {
            extra.add_configured(folder, WRITABLE_SETTING, boundary)?;
        }
    }
    for path in &config.readable_folders {
        extra.add_configured(path, READABLE_SETTING, boundary)?;
    }
    Ok(extra)
}

/// For each entry of the config's lists that would stop runs: what is wrong, and the cure.
pub(crate) fn faults_in_settings(boundary: &Boundary) -> Vec<String> {
    let writable = boundary.config.writable_folders.iter().map(|path| (path, WRITABLE_SETTING));
    let readable = boundary.config.readable_folders.iter().map(|path| (path, READABLE_SETTING));
    let mut faults = Vec::new();
    for (path, list) in writable.chain(readable) {
        match list.judge(&files::resolve(path), boundary) {
            Ok(()) => {}
            Err(Refusal::NeedsApproval(unapproved)) => faults.push(unapproved.explain()),
            Err(Refusal::Denied(error)) => faults.push(error.to_string()),
        }
    }
    faults
}

/// The call's own lists.
pub(super) fn judge_options(proposal: &Proposal, boundary: &Boundary) -> Result<ExtraFolders, Refusal> {
    let mut extra = ExtraFolders::default();
    if proposal.leaves_changes() {
        for folder in proposal.writable_folders {
            extra.add_asked(folder, WRITABLE_OPTION, boundary)?;
            boundary.judge_writing(folder, WRITABLE_OPTION.name)?;
        }
    } else if !proposal.writable_folders.is_empty() {
        extra.notes.push("The run was read-only, so writable_folders had no effect.".into());
    }
    for path in proposal.readable_folders {
        extra.add_asked(path, READABLE_OPTION, boundary)?;
    }
    Ok(extra)
}

impl ExtraFolders {
    /// `path` was resolved when the call named it, which for a follow-up was before the earlier run.
    fn add_asked(&mut self, path: &Utf8Path, list: List, boundary: &Boundary) -> Result<(), Refusal> {
        let name = list.name;
        if files::resolve(path) != path {
            return Err(Refusal::Denied(Error::invalid_input(format!(
                "{name}: {path} has become a link since it was first named; give {name} again"
            ))));
        }
        list.judge(path, boundary)?;
        if let Some(problem) = list.problem_with(path) {
            return Err(Refusal::Denied(Error::invalid_input(format!("{name}: {path} {problem}; correct {name}"))));
        }
        self.add(path, list);
        Ok(())
    }

    /// A setting holds for every run, so one that names a folder which is not there yet stops none of them.
    fn add_configured(&mut self, path: &Utf8Path, list: List, boundary: &Boundary) -> Result<(), Refusal> {
        let path = files::resolve(path);
        list.judge(&path, boundary)?;
        match list.problem_with(&path) {
            Some(problem) => self.notes.push(format!("{path}, of {}, {problem} and was left out.", list.name)),
            None => self.add(&path, list),
        }
        Ok(())
    }

    fn add(&mut self, path: &Utf8Path, list: List) {
        let paths = match list.access {
            Access::Write => &mut self.writable,
            Access::ReadOnly => &mut self.readable,
        };
        if !paths.iter().any(|known| known == path) {
            paths.push(path.to_owned());
        }
    }
}

impl List {
    fn judge(self, path: &Utf8Path, boundary: &Boundary) -> Result<(), Refusal> {
        boundary.judge_place(path, self.name).map_err(|refusal| match refusal {
            Refusal::Denied(error) => Refusal::Denied(Error::denylist(format!("{}: {error}", self.name))),
            needs_approval => needs_approval,
        })
    }

    fn problem_with(self, path: &Utf8Path) -> Option<String> {
        match path.metadata() {
            Ok(found) if found.is_dir() => None,
            Ok(_) if self.access == Access::Write => Some("is not a folder".into()),
            Ok(found) if found.is_file() => None,
            // Whoever can see a socket or a pipe can talk to the program behind it.
            Ok(_) => Some("is neither a folder nor a plain file".into()),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Some("does not exist".into()),
            Err(error) => Some(format!("cannot be used ({error})")),
        }
    }
}
