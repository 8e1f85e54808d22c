//! Continuing an earlier task's conversation, which stays with its agent and in its folder.

use std::time::Instant;

use camino::Utf8PathBuf;

use crate::engine::Conversation;
use crate::ops::call::Call;
use crate::ops::call::waiter::Waiter;
use crate::run::{RunFolder, TRAILING_RUN_PATIENCE};
use crate::store::{TaskRow, Terms};
use crate::{Error, Result, Worktree};

/// What a task starts from. Only a follow-up has the last three.
pub(super) struct Start {
    pub assignee: Option<String>,
    pub cwd: Utf8PathBuf,
    pub inherited: Option<Terms>,
    pub conversation: Option<Conversation>,
    pub worktree: Option<Worktree>,
}

pub(super) struct FollowUp {
    earlier: TaskRow,
    conversation: Conversation,
}

impl FollowUp {
    /// `agent` picks one of a review's conversations. It waits for the conversation's last processes to be gone.
    pub async fn find(call: &Call<'_>, id: &str, agent: Option<&str>) -> Result<Self> {
        let me = call.me()?;
        let mut earlier = call.write(|db| db.task_by_prefix(&me, id)).await?;
        if let Some(agent) = agent {
            turn_to_reviewer(&mut earlier, agent);
        }
        let latest = match &earlier.conversation {
            Some(conversation) => call.read(|db| db.latest_in_conversation(conversation))?,
            None => None,
        };
        let last = latest.as_ref().unwrap_or(&earlier);
        if last.run.is_some() {
            return Err(still_running(&last.task.task_id));
        }
        let Some(conversation) = earlier.conversation.clone() else {
            return Err(Error::invalid_state(format!(
                "task {} ({}) has no conversation to continue; dispatch a new task",
                earlier.task.task_id, earlier.task.status
            )));
        };
        // Its supervisor may still be clearing up.
        if let Some(run) = last.task.output_file.as_deref().and_then(RunFolder::of_output) {
            Waiter::new(call, Instant::now() + TRAILING_RUN_PATIENCE).processes_gone(&run).await;
        }
        let conversation = Conversation { id: conversation, usage_so_far: last.report.usage_so_far };
        Ok(Self { earlier, conversation })
    }

    /// Takes what the caller asked for, and refuses another agent or another place than the earlier task had.
    pub fn start(
        self,
        call: &Call,
        agent: Option<String>,
        cwd: Option<Utf8PathBuf>,
        wants_worktree: bool,
    ) -> Result<Start> {
        let TaskRow { task, report, .. } = self.earlier;
        let id = &task.task_id;
        let folder = call.resolve("cwd", &task.cwd)?;
        let origin = report.terms.as_ref().and_then(|terms| terms.origin.as_ref());
        if origin.is_some() && !folder.exists() {
            return Err(Error::invalid_state(format!(
                "the worktree of task {id} has been applied or removed; dispatch a new task"
            )));
        }
        if agent.is_some() && agent != task.assigned_to {
            let own = task.assigned_to.unwrap_or_default();
            return Err(Error::invalid_input(format!(
                "task {id} was run by {own}, and only that agent can continue it"
            )));
        }
        let is_its_folder = |cwd: Utf8PathBuf| cwd == folder || origin.is_some_and(|origin| cwd.starts_with(origin));
        let would_move = !cwd.is_none_or(is_its_folder) || (wants_worktree && origin.is_none());
        if would_move {
            return Err(Error::invalid_input(format!(
                "task {id} ran in {folder}, and can be continued only there; leave out cwd and worktree"
            )));
        }
        Ok(Start {
            assignee: task.assigned_to,
            cwd: folder,
            inherited: report.terms,
            conversation: Some(self.conversation),
            worktree: report.worktree,
        })
    }
}

/// A review has a conversation with each of its reviewers.
fn turn_to_reviewer(review: &mut TaskRow, agent: &str) {
    let mut conversations = review.report.review.iter().flat_map(|outcome| &outcome.conversations);
    if let Some(own) = conversations.find(|conversation| conversation.agent.as_str() == agent).cloned() {
        review.task.assigned_to = Some(agent.to_owned());
        review.conversation = Some(own.id);
        review.report.usage_so_far = own.usage_so_far;
    }
}

pub(super) fn still_running(task_id: &str) -> Error {
    Error::invalid_state(format!(
        "task {task_id} of this conversation is still running; wait for it with check_task, or cancel it"
    ))
}
