//! A message to a task's id, which goes to that task's model and to nobody else.

use super::copies::first_copy;
use super::post::{Notice, Recipient, Sending, SentMessage, record_event};
use crate::config::Config;
use crate::error::IoContext;
use crate::ops::call::Call;
use crate::policy::{self, Boundary};
use crate::run::RunFolder;
use crate::store::{Db, MayWake, NewMessage, Reader, TaskRow};
use crate::{Access, Error, Receipt, Result, TaskStatus};

/// As many as the commands show. A shorter word, such as `beef`, may well be a name.
const SHORTEST_ID: usize = 8;

/// The task that `to_agent` names, if it names one.
pub(super) fn addressed_task(db: &Db, from: &Reader, to_agent: &str) -> Result<Option<TaskRow>> {
    let id = to_agent.trim();
    if id.len() < SHORTEST_ID || !id.chars().all(|letter| letter.is_ascii_hexdigit() || letter == '-') {
        return Ok(None);
    }
    match db.task_id(from, id) {
        Ok(id) => db.task_row(&id).map(Some),
        Err(Error::NotFound { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Steering is as good as a prompt, so it takes the right to have started the task, and passes the same screen.
pub(in crate::ops) fn judge(call: &Call, from: &Reader, row: &TaskRow, message: &str) -> Result<()> {
    if from.is_worker {
        return Err(Error::forbidden("a worker cannot steer a task; write to the session that asked for it"));
    }
    let can_write = row.report.terms.as_ref().is_none_or(|terms| terms.access == Access::Write);
    if call.cempala.caller().read_only && can_write {
        return Err(Error::forbidden("this session is read-only, so it cannot steer a task that writes"));
    }
    let config = Config::load(call.options())?;
    let boundary = Boundary::new(call.options(), &config, Vec::new());
    policy::judge_steering(message, row.task.cwd.as_str().into(), row.task.access_enforcement, &boundary)
}

/// Gives the message to the task's supervisor, unless it is a duplicate, and keeps it for the history.
pub(in crate::ops) fn post(db: &Db, message: &NewMessage, row: &TaskRow, sending: Sending) -> Result<SentMessage> {
    let task_id = &row.task.task_id;
    let agent = row.task.assigned_to.clone().unwrap_or_default();
    if sending == Sending::New {
        db.post(&NewMessage { owed: None, ..*message }, &agent, task_id, &MayWake::Nobody)?;
        // Read from the start, so that no session's inbox ever offers it.
        db.advance(&mut first_copy(db, message.id)?, Receipt::Read)?;
        record_event(db, message)?;
        hand_to_supervisor(message, row)?;
    }
    let recipient = Recipient { agent, session_id: None, learns: Notice::NextTurn };
    let note = "The task's model gets it when its current command ends. Any answer is in the task's result.";
    Ok(SentMessage { note: Some(note.into()), ..SentMessage::new(message, vec![recipient], sending) })
}

fn hand_to_supervisor(message: &NewMessage, row: &TaskRow) -> Result<()> {
    let task_id = &row.task.task_id;
    let too_late = || {
        Error::invalid_state(format!(
            "the message came too late: task {task_id} takes no more; continue it with dispatch and resume_task"
        ))
    };
    let run = match (row.task.status, &row.run) {
        (TaskStatus::Running, Some(run)) => RunFolder::new(run.clone()),
        (TaskStatus::Pending | TaskStatus::Claimed, _) => {
            return Err(Error::invalid_state(format!(
                "task {task_id} is {}, and has no worker to steer; write to the agent that takes it",
                row.task.status
            )));
        }
        _ => return Err(too_late()),
    };
    let subject = message.subject.map(|subject| format!("{subject}\n")).unwrap_or_default();
    let text = format!("A message about your task, from {:?}:\n{subject}{}", message.from.name(), message.content);
    if run.steer(message.id, &text).at("write in", run.path())? { Ok(()) } else { Err(too_late()) }
}
