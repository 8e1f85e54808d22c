//! The blocking steps before a run: policy's verdict, the worktree and the agent's command line.

use camino::{Utf8Path, Utf8PathBuf};

use super::order::Order;
use crate::agents::{self, Launch, RunSpec, Unavailable};
use crate::policy::{self, Boundary, Permit, Place, Refusal, Unapproved};
use crate::{Agent, Error, Options, Result, repo};

/// One command line that policy has allowed, for one task, in one folder.
pub(super) struct Plan {
    pub cwd: Utf8PathBuf,
    pub launch: Launch,
    pub worktree: Option<FreshWorktree>,
}

/// Why a run does not start.
pub(super) enum NotStarted {
    NeedsApproval(Unapproved),
    Unavailable(Unavailable),
    /// With the cause.
    NoSupervisor(String),
    Denied(Error),
}

impl From<Error> for NotStarted {
    fn from(error: Error) -> Self {
        Self::Denied(error)
    }
}

impl From<Refusal> for NotStarted {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NeedsApproval(unapproved) => Self::NeedsApproval(unapproved),
            Refusal::Denied(error) => Self::Denied(error),
        }
    }
}

/// What a run is planned from.
pub(super) struct Planner<'a> {
    pub order: &'a Order,
    pub agent: Agent,
    pub briefing: &'a str,
    pub boundary: &'a Boundary<'a>,
    pub options: &'a Options,
}

impl Planner<'_> {
    /// It blocks. A refusal leaves no worktree behind.
    pub fn plan(&self) -> Result<Plan, NotStarted> {
        let proposal = self.order.proposal();
        let mut permit = policy::judge(&proposal, self.boundary)?;
        let worktree = match proposal.place {
            Place::NewWorktree => Some(self.make_worktree(&mut permit)?),
            Place::Folder | Place::WorktreeOf(_) => None,
        };
        let cwd = worktree.as_ref().map_or(proposal.cwd, |fresh| &fresh.worktree.cwd).to_owned();
        match self.launch_in(&cwd, permit) {
            Ok(launch) => Ok(Plan { cwd, launch, worktree }),
            Err(refused) => {
                if let Some(worktree) = worktree {
                    worktree.discard();
                }
                Err(refused)
            }
        }
    }

    fn make_worktree(&self, permit: &mut Permit) -> Result<FreshWorktree> {
        let Self { order, options, .. } = *self;
        let worktree = repo::Worktree::plan(&order.cwd, &order.task_id, options)?;
        self.boundary.refuse_denylisted(&worktree.cwd)?;
        permit.notes.extend(worktree.create(&order.cwd, options)?);
        Ok(FreshWorktree { worktree, origin: permit.folder.clone(), undo_with: Some(options.clone()) })
    }

    fn launch_in(&self, cwd: &Utf8Path, permit: Permit) -> Result<Launch, NotStarted> {
        let Self { order, agent, briefing, boundary, options } = *self;
        let terms = &order.terms;
        let spec = RunSpec {
            task_id: &order.task_id,
            agent,
            prompt: &order.prompt,
            briefing: Some(briefing),
            cwd,
            access: terms.access,
            allow_network: terms.allow_network,
            allowed_tools: terms.allowed_tools.as_deref(),
            model: terms.model.as_deref(),
            timeout: order.timeout(),
            conversation: order.follows.as_ref().map(|earlier| earlier.conversation.as_str()),
            denied: &permit.denied,
            writable: &permit.writable,
            readable: &permit.readable,
            run_dir: order.run_folder.path(),
        };
        let planned = agents::plan(&spec, options, &order.config);
        let label = planned.as_ref().ok().map(|launch| launch.access);
        policy::judge_confinement(&order.proposal(), agent, label, boundary)?;
        let mut launch = planned.map_err(NotStarted::Unavailable)?;
        launch.notes.extend(permit.notes);
        launch.notes.extend(order.notes.iter().cloned());
        Ok(launch)
    }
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
            self.worktree.discard_if_untouched(&self.origin, &options);
        }
    }
}

impl Drop for FreshWorktree {
    /// For a call whose future is dropped. That happens on the host's executor, which must not wait for git.
    fn drop(&mut self) {
        let Some(options) = self.undo_with.take() else { return };
        let worktree = self.worktree.clone();
        let origin = self.origin.clone();
        let discard = move || worktree.discard_if_untouched(&origin, &options);
        if let Err(error) = std::thread::Builder::new().spawn(discard) {
            tracing::warn!(%error, "kept the worktree {}", self.worktree.path);
        }
    }
}
