//! The trust boundary: which folders may be worked in.

use camino::{Utf8Path, Utf8PathBuf};

use super::denylist::Denylist;
use super::{Refusal, Unapproved};
use crate::config::Config;
use crate::{Approval, ApprovalReason, Error, Options, Result, files};

pub(crate) struct Boundary {
    pub(super) denylist: Denylist,
    trusted: Vec<Utf8PathBuf>,
}

impl Boundary {
    /// Approved paths were resolved when approved and are not resolved again: a link put there later gains nothing.
    pub fn new(options: &Options, config: &Config, approvals: Vec<Approval>) -> Self {
        let approved = approvals.into_iter().map(|approval| approval.path.into());
        Self {
            denylist: Denylist::new(options, config),
            trusted: approved.chain([files::resolve(&config.home_root)]).collect(),
        }
    }

    /// Judges a resolved path as the place for a task.
    pub(super) fn judge_folder(&self, folder: &Utf8Path) -> Result<(), Refusal> {
        self.refuse_denylisted(folder)?;
        require_folder(folder)?;
        self.judge_place(folder, "cwd")
    }

    /// Like [`Self::judge_folder`], for a path that need not exist.
    pub(super) fn judge_place(&self, path: &Utf8Path, named_by: &'static str) -> Result<(), Refusal> {
        self.refuse_denylisted(path)?;
        let reason = if self.denylist.root_below(path).is_some() {
            ApprovalReason::AncestorOfDenylist
        } else if self.trusted.iter().any(|root| files::contains(root, path)) {
            return Ok(());
        } else {
            ApprovalReason::OutsideHome
        };
        Err(Refusal::NeedsApproval(Unapproved { path: path.to_owned(), reason, named_by }))
    }

    /// Whether a resolved path may be approved.
    pub fn judge_approval(&self, path: &Utf8Path) -> Result<()> {
        self.refuse_denylisted(path)?;
        self.denylist.root_below(path).map_or(Ok(()), |root| {
            Err(Error::denylist(format!(
                "{path} contains the denylisted {root}, so it cannot be approved; choose a narrower folder"
            )))
        })
    }

    pub fn refuse_denylisted(&self, path: &Utf8Path) -> Result<()> {
        self.denylist.root_above(path).map_or(Ok(()), |root| {
            Err(Error::denylist(format!(
                "{path} is on the denylist ({root}), which no approval lifts; choose another folder"
            )))
        })
    }
}

pub(super) fn require_folder(folder: &Utf8Path) -> Result<()> {
    let problem = match folder.metadata() {
        Ok(found) if found.is_dir() => return Ok(()),
        Ok(_) => "is a file, not a folder".into(),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => "does not exist".into(),
        Err(error) => format!("cannot be used ({error})"),
    };
    Err(Error::invalid_input(format!("{folder} {problem}; give an existing folder as cwd")))
}
