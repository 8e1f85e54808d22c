//! Decides whether a run may start, before its row is written.
//!
//! Every run passes through [`judge`], and then through [`judge_confinement`] once it is known how the agent would be
//! held. Both only read: they make nothing and start no process.

mod boundary;
mod denylist;
mod dotfiles;
mod extra_folders;
mod prompt;
#[cfg(test)]
mod tests;
mod unconfined;

use camino::{Utf8Path, Utf8PathBuf};

pub(crate) use boundary::Boundary;
pub(crate) use denylist::always_denied;
pub(crate) use extra_folders::faults_in_settings;

use crate::repo::Checkout;
use crate::{Access, Agent, ApprovalReason, Enforcement, Error};

/// The run that is asked for. Every path is resolved.
pub(crate) struct Proposal<'a> {
    pub prompt: &'a str,
    pub cwd: &'a Utf8Path,
    pub place: Place<'a>,
    pub access: Access,
    /// The call's own, which add to the config's.
    pub writable_folders: &'a [Utf8PathBuf],
    /// The call's own, which add to the config's.
    pub readable_folders: &'a [Utf8PathBuf],
    pub attachments: &'a [Utf8PathBuf],
    pub caller_is_read_only: bool,
}

impl Proposal<'_> {
    /// Whether it may write anything that outlasts it.
    fn leaves_changes(&self) -> bool {
        self.access == Access::Write && !matches!(self.place, Place::CopyOf(_))
    }
}

/// Where a run is to work.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    /// In its `cwd`.
    Folder,
    /// In a new worktree of the repository that holds its `cwd`.
    NewWorktree,
    /// In its `cwd`, which is a worktree that was made from this checkout.
    WorktreeOf(&'a Utf8Path),
    /// In a throwaway copy of this checkout, and nowhere else. Its `cwd` is that copy, or else the checkout itself.
    CopyOf(&'a Utf8Path),
}

/// What an allowed run may use.
#[derive(Debug)]
pub(crate) struct Permit {
    /// The folder that was judged: the run's `cwd`, or the checkout that its worktree comes from.
    pub folder: Utf8PathBuf,
    /// The whole denylist. Entries need not exist.
    pub denied: Vec<Utf8PathBuf>,
    /// Folders that it may change besides its own; none for a read-only run.
    pub writable: Vec<Utf8PathBuf>,
    /// Folders and files that it may see besides its own.
    pub readable: Vec<Utf8PathBuf>,
    pub notes: Vec<String>,
}

/// Why nothing may start.
#[derive(Debug)]
pub(crate) enum Refusal {
    NeedsApproval(Unapproved),
    Denied(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Denied(error)
    }
}

/// A path that is outside the trust boundary.
#[derive(Debug)]
pub(crate) struct Unapproved {
    pub path: Utf8PathBuf,
    pub reason: ApprovalReason,
    /// The option or setting that asked for it, such as `cwd`.
    pub named_by: &'static str,
    /// Completes a sentence that begins with the path.
    pub problem: String,
}

impl Unapproved {
    /// What is wrong, and the next step.
    pub fn explain(&self) -> String {
        let Self { path, named_by, reason, problem } = self;
        let approve = "If the user agrees, approve it with approve_path or `cempala approve FOLDER`";
        let cure = match reason {
            ApprovalReason::OutsideHome => format!("{approve}, then ask again."),
            ApprovalReason::AncestorOfDenylist => "Only a narrower folder can be used or approved, so name one.".into(),
            ApprovalReason::RunsUnconfined => format!("{approve}, then ask again. A read-only run needs no approval."),
        };
        format!("{path} ({named_by}) {problem}. {cure}")
    }
}

/// Judges all that does not depend on how the agent would be confined.
pub(crate) fn judge(proposal: &Proposal, boundary: &Boundary) -> Result<Permit, Refusal> {
    let _span = tracing::info_span!("policy").entered();
    if proposal.caller_is_read_only && (proposal.leaves_changes() || matches!(proposal.place, Place::NewWorktree)) {
        return Err(Refusal::Denied(Error::forbidden(
            "this session is read-only, so it cannot start a run that writes; pass access: \"read_only\" and no \
             worktree, or restart the session with write access",
        )));
    }
    prompt::refuse_always(proposal.prompt, &boundary.config.denied_prompts)?;
    let folder = judge_folder(proposal, boundary)?;
    judge_attachments(proposal, boundary)?;
    let extra = extra_folders::judge(proposal, boundary)?;
    Ok(Permit {
        folder,
        denied: boundary.denylist.roots().to_vec(),
        writable: extra.writable,
        readable: extra.readable,
        notes: extra.notes,
    })
}

/// Judges what depends on the run's label. `label` is `None` where the agent cannot be started at all.
pub(crate) fn judge_confinement(
    proposal: &Proposal,
    agent: Agent,
    label: Option<Enforcement>,
    boundary: &Boundary,
) -> Result<(), Error> {
    screen_if_unconfined(proposal.prompt, proposal.cwd, label, boundary)?;
    if proposal.caller_is_read_only && label == Some(Enforcement::NotEnforceable) {
        let agent = agent.title();
        return Err(Error::forbidden(format!(
            "this session is read-only, and {agent} cannot be held to that; ask another agent"
        )));
    }
    Ok(())
}

/// Judges a message to a running task, which is as good as a prompt. `label` is that of its run.
pub(crate) fn judge_steering(
    message: &str,
    cwd: &Utf8Path,
    label: Option<Enforcement>,
    boundary: &Boundary,
) -> Result<(), Error> {
    prompt::refuse_always(message, &boundary.config.denied_prompts)?;
    screen_if_unconfined(message, cwd, label, boundary)
}

fn screen_if_unconfined(
    text: &str,
    cwd: &Utf8Path,
    label: Option<Enforcement>,
    boundary: &Boundary,
) -> Result<(), Error> {
    if matches!(label, Some(Enforcement::Sandboxed | Enforcement::Partial)) {
        return Ok(());
    }
    prompt::refuse_unconfined(text, cwd, &boundary.denylist, boundary.options)
}

/// Judges a task that only waits for a claim. A session does it under its own permissions, so only its paths count.
pub(crate) fn judge_queued(proposal: &Proposal, boundary: &Boundary) -> Result<(), Refusal> {
    match proposal.place {
        Place::WorktreeOf(origin) | Place::CopyOf(origin) => boundary.judge_folder(origin)?,
        Place::Folder | Place::NewWorktree => boundary.judge_folder(proposal.cwd)?,
    }
    judge_attachments(proposal, boundary)?;
    extra_folders::judge_options(proposal, boundary).map(drop)
}

/// Only where they lie is judged, so that a run which deletes one can still be checked and retried.
fn judge_attachments(proposal: &Proposal, boundary: &Boundary) -> Result<(), Refusal> {
    for path in proposal.attachments {
        if path.starts_with(proposal.cwd) {
            boundary.refuse_denylisted(path)?;
        } else {
            boundary.judge_place(path, "attachments")?;
        }
    }
    Ok(())
}

fn judge_folder(proposal: &Proposal, boundary: &Boundary) -> Result<Utf8PathBuf, Refusal> {
    let cwd = proposal.cwd;
    match proposal.place {
        Place::Folder => {
            boundary.judge_folder(cwd)?;
            if proposal.access == Access::Write {
                boundary.judge_writing(cwd, "cwd")?;
            }
            Ok(cwd.to_owned())
        }
        Place::NewWorktree => {
            boundary.judge_folder(cwd)?;
            // Outside a repository, making the worktree gives the error.
            let Some(checkout) = Checkout::find(cwd) else { return Ok(cwd.to_owned()) };
            // A worktree holds the whole repository, so all of it must be inside the boundary.
            boundary.refuse_denylisted(&checkout.common_dir)?;
            boundary.judge_place(&checkout.root, "cwd")?;
            Ok(checkout.root)
        }
        Place::WorktreeOf(origin) => {
            boundary.judge_place(origin, "cwd")?;
            boundary.refuse_denylisted(cwd)?;
            boundary::require_folder(cwd)?;
            Ok(origin.to_owned())
        }
        Place::CopyOf(origin) => {
            boundary.judge_folder(origin)?;
            boundary.refuse_denylisted(cwd)?;
            if let Some(checkout) = Checkout::find(origin) {
                boundary.refuse_denylisted(&checkout.common_dir)?;
            }
            Ok(origin.to_owned())
        }
    }
}
