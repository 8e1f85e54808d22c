//! The blocking steps before a run: policy's verdict, the worktree and the agent's command line.

use camino::Utf8PathBuf;

use super::order::Order;
use crate::agents::{Launch, Unavailable};
use crate::engine::{NotStarted, Planner, Review, Spec};
use crate::policy::{self, Boundary, Permit, Place};
use crate::{Agent, Failure, Options, Result, agents, repo};

/// A task that policy has allowed.
pub(super) struct Plan {
    pub spec: Spec,
    /// Its first attempt. `None` if its agent cannot be started, so that it goes straight to its fallback.
    pub launch: Option<Launch>,
    pub worktree: Option<FreshWorktree>,
    /// For a review, whose supervisor plans each reviewer's run.
    pub review: Option<Box<Review>>,
}

/// It blocks. A refusal leaves no worktree behind.
pub(super) fn plan(
    order: &Order,
    agent: Agent,
    briefing: String,
    boundary: &Boundary,
    options: &Options,
) -> Result<Plan, NotStarted> {
    let proposal = order.proposal();
    let mut permit = policy::judge(&proposal, boundary)?;
    let mut spec = Spec { briefing, ..order.spec.clone() };
    if let Some(subject) = &spec.terms.review {
        let review = Review::plan(&spec, subject, agent, &order.config, options)?;
        return Ok(Plan { spec, launch: None, worktree: None, review: Some(review.into()) });
    }
    let worktree = match proposal.place {
        Place::NewWorktree => Some(make_worktree(&mut spec, &mut permit, boundary, options)?),
        Place::Folder | Place::WorktreeOf(_) | Place::CopyOf(_) => None,
    };
    let planner = Planner { spec: &spec, permit: &permit, boundary, config: &order.config, options };
    let has_fallback = spec.terms.fallback.iter().any(|other| *other != agent);
    let launch = match planner.agent(&spec.first_turn(agent)) {
        Ok(launch) => Some(launch),
        Err(NotStarted::Unavailable(Unavailable { failure: Failure::CliUnavailable, .. })) if has_fallback => None,
        Err(refused) => {
            if let Some(worktree) = worktree {
                worktree.discard();
            }
            return Err(refused);
        }
    };
    Ok(Plan { spec, launch, worktree, review: None })
}

/// Moves the task into a new worktree.
fn make_worktree(
    spec: &mut Spec,
    permit: &mut Permit,
    boundary: &Boundary,
    options: &Options,
) -> Result<FreshWorktree> {
    let _span = tracing::info_span!("worktree").entered();
    let worktree = repo::Worktree::plan(&spec.cwd, &spec.task_id, options)?;
    boundary.refuse_denylisted(&worktree.cwd)?;
    permit.notes.extend(worktree.create(&spec.cwd, &agents::project_folders(), options)?);
    spec.cwd.clone_from(&worktree.cwd);
    spec.terms.origin = Some(permit.folder.clone());
    Ok(FreshWorktree { worktree, origin: permit.folder.clone(), undo_with: Some(options.clone()) })
}

/// A worktree that is taken away again unless its run starts.
pub(super) struct FreshWorktree {
    pub worktree: repo::Worktree,
    pub origin: Utf8PathBuf,
    undo_with: Option<Options>,
}

impl FreshWorktree {
    pub fn keep(mut self) {
        self.undo_with = None;
    }

    /// It blocks.
    pub fn discard(mut self) {
        if let Some(options) = self.undo_with.take() {
            self.worktree.discard(&self.origin, &options);
        }
    }
}

impl Drop for FreshWorktree {
    /// For a call whose future is dropped. That happens on the host's executor, which must not wait for git.
    fn drop(&mut self) {
        let Some(options) = self.undo_with.take() else { return };
        let worktree = self.worktree.clone();
        let origin = self.origin.clone();
        let discard = move || worktree.discard(&origin, &options);
        if let Err(error) = std::thread::Builder::new().spawn(discard) {
            tracing::warn!(%error, "kept the worktree {}", self.worktree.path);
        }
    }
}
