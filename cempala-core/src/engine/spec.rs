//! What a task asks for, as it travels from the request to the supervisor.

use std::time::Duration;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::changes::Site;
use crate::policy::{Place, Proposal};
use crate::repo::Worktree;
use crate::run::{Baseline, RunFolder};
use crate::store::Terms;
use crate::{Agent, Options, Usage};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub task_id: String,
    pub prompt: String,
    /// What Cempala tells every agent besides the prompt.
    pub briefing: String,
    /// What Cempala adds to the prompt, such as a patch to review. It is data, which policy does not screen.
    pub material: String,
    pub cwd: Utf8PathBuf,
    pub terms: Terms,
    /// The conversation that the first attempt continues.
    pub follows: Option<Conversation>,
    pub caller_is_read_only: bool,
    pub folder: RunFolder,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Conversation {
    /// The CLI's own id of it.
    pub id: String,
    /// The CLI's running totals at its end.
    pub usage_so_far: Option<Usage>,
}

/// One turn of an agent's.
#[derive(Debug, PartialEq)]
pub(crate) struct Turn {
    pub agent: Agent,
    pub prompt: String,
    pub conversation: Option<Conversation>,
    /// Whether another agent was asked first. The task's `model` and `effort` are that one's.
    pub is_fallback: bool,
    /// Whether it gives this agent the task's own prompt, and so its attachments.
    pub is_opening: bool,
}

impl Spec {
    pub fn first_turn(&self, agent: Agent) -> Turn {
        Turn {
            agent,
            prompt: if self.material.is_empty() {
                self.prompt.clone()
            } else {
                format!("{}\n\n{}", self.prompt, self.material)
            },
            conversation: self.follows.clone(),
            is_fallback: false,
            is_opening: true,
        }
    }

    /// What policy is asked. It is the task's own prompt that is judged, and not what Cempala adds to a later turn.
    pub fn proposal(&self) -> Proposal<'_> {
        Proposal {
            prompt: &self.prompt,
            cwd: &self.cwd,
            place: self.place(),
            access: self.terms.access,
            writable_folders: &self.terms.writable_folders,
            readable_folders: &self.terms.readable_folders,
            attachments: &self.terms.attachments,
            caller_is_read_only: self.caller_is_read_only,
        }
    }

    /// What is to be watched for changes. In a worktree that is all of it, since all of it goes when it is applied.
    pub fn baseline(&self, options: &Options) -> Baseline {
        if self.terms.review.is_some() {
            return Baseline::Unwatched;
        }
        let worktree = if self.terms.origin.is_some() { Worktree::of_task(&self.cwd, options) } else { None };
        match worktree {
            Some(worktree) if self.follows.is_some() => Baseline::NotStarted(worktree.path, Site::UsedWorktree),
            Some(worktree) => Baseline::NotStarted(worktree.path, Site::NewWorktree),
            None => Baseline::NotStarted(self.cwd.clone(), Site::InPlace),
        }
    }

    fn place(&self) -> Place<'_> {
        let origin = self.terms.origin.as_deref();
        if self.terms.review.is_some() {
            return Place::CopyOf(origin.unwrap_or(&self.cwd));
        }
        origin.map_or(Place::Folder, Place::WorktreeOf)
    }

    /// Whether no further attempt may start, as the task was cancelled or a call has ended it.
    pub(super) fn is_called_off(&self) -> bool {
        self.folder.is_cancelled() || self.folder.is_closed()
    }

    /// For all attempts together, from the start of the first.
    pub fn timeout(&self) -> Duration {
        Duration::try_from_secs_f64(self.terms.timeout_seconds).unwrap_or_default()
    }
}
