//! The trust boundary: which folders may be worked in.

use camino::{Utf8Path, Utf8PathBuf};

use super::denylist::Denylist;
use super::{Refusal, Unapproved, unconfined};
use crate::config::Config;
use crate::{Approval, ApprovalReason, Error, Options, Result, files};

pub(crate) struct Boundary<'a> {
    pub(super) options: &'a Options,
    pub(super) config: &'a Config,
    pub(super) denylist: Denylist,
    trusted: Vec<Utf8PathBuf>,
}

impl<'a> Boundary<'a> {
    /// Approved paths were resolved when approved and are not resolved again: a link put there later gains nothing.
    pub fn new(options: &'a Options, config: &'a Config, approvals: Vec<Approval>) -> Self {
        let approved = approvals.into_iter().map(|approval| approval.path.into());
        Self {
            options,
            config,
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
        let (reason, problem) = if let Some(root) = self.denylist.root_below(path) {
            (ApprovalReason::AncestorOfDenylist, format!("holds denylisted files, such as {root}"))
        } else if self.trusted.iter().any(|root| files::contains(root, path)) {
            return Ok(());
        } else {
            (ApprovalReason::OutsideHome, "is outside the trusted folders".into())
        };
        Err(Refusal::NeedsApproval(Unapproved { path: path.to_owned(), named_by, reason, problem }))
    }

    /// Judges a folder that has passed [`Self::judge_place`] as one that a run may change.
    pub(super) fn judge_writing(&self, folder: &Utf8Path, named_by: &'static str) -> Result<(), Refusal> {
        // Naming a folder in the config is the user's own decision, as an approval is.
        let configured: Vec<_> = self.config.writable_folders.iter().map(|it| files::resolve(it)).collect();
        // A trusted root counts only if it is the folder itself, or lies within the hazard's place.
        let is_approved = |place: &Utf8Path| {
            let mut covering = self.trusted.iter().chain(&configured).filter(|root| files::contains(root, folder));
            covering.any(|root| files::contains(place, root) || files::contains(folder, root))
        };
        let hazards = unconfined::hazards(folder, self.denylist.home(), self.options);
        let Some(hazard) = hazards.into_iter().find(|hazard| !is_approved(&hazard.place)) else { return Ok(()) };
        Err(Refusal::NeedsApproval(Unapproved {
            path: folder.to_owned(),
            named_by,
            reason: ApprovalReason::RunsUnconfined,
            problem: format!(
                "{}, so what an agent writes there could later run outside any sandbox",
                hazard.description
            ),
        }))
    }

    /// Whether a resolved path may be approved.
    pub fn judge_approval(&self, path: &Utf8Path) -> Result<()> {
        self.refuse_denylisted(path)?;
        match self.denylist.root_below(path) {
            Some(root) => Err(Error::denylist(format!(
                "{path} contains the denylisted {root}, so it cannot be approved; choose a narrower folder"
            ))),
            None => Ok(()),
        }
    }

    pub fn refuse_denylisted(&self, path: &Utf8Path) -> Result<()> {
        match self.denylist.root_above(path) {
            Some(root) => Err(Error::denylist(format!(
                "{path} is on the denylist ({root}), which no approval lifts; choose another folder"
            ))),
            None => Ok(()),
        }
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
