//! A worker's question, as those who wait for its task meet it: it ends each one's wait once.

use std::collections::VecDeque;

use crate::ops::call::Call;
use crate::ops::mail::copies::{first_copy, own_copy};
use crate::store::{Db, Reader};
use crate::{Question, Receipt, Result, Task, TaskStatus};

const MOST_REMEMBERED: usize = 1000;

/// Which caller of this process has been shown which question. A receipt tells that only of a question's recipient.
#[derive(Default)]
pub(in crate::ops) struct ShownQuestions(VecDeque<Showing>);

struct Showing {
    reader: String,
    message_id: String,
}

impl ShownQuestions {
    fn contains(&self, reader: &Reader, message_id: &str) -> bool {
        self.0.iter().any(|shown| shown.reader == reader.name() && shown.message_id == message_id)
    }

    fn insert(&mut self, reader: &Reader, message_id: &str) {
        if !self.contains(reader, message_id) {
            self.0.truncate(MOST_REMEMBERED - 1);
            self.0.push_front(Showing { reader: reader.name().to_owned(), message_id: message_id.to_owned() });
        }
    }
}

/// The questions that the caller knew of when its wait began. Any other ends the wait, even if somebody else has read
/// it meanwhile.
pub(in crate::ops) struct KnownQuestions(Vec<String>);

impl KnownQuestions {
    /// A notebook that cannot be read costs no more than a wait that ends early.
    pub fn of<'a>(call: &Call, task_ids: impl IntoIterator<Item = &'a str>) -> Self {
        let Ok(me) = call.me() else { return Self(Vec::new()) };
        let known = call.read(|db| {
            let mut known = Vec::new();
            for task_id in task_ids {
                for id in db.open_questions(task_id)? {
                    if was_shown(call, db, &me, &id)? {
                        known.push(id);
                    }
                }
            }
            Ok(known)
        });
        Self(known.unwrap_or_default())
    }

    /// Whether a reply would now give this task a `question` that the caller has not seen.
    pub fn has_news(&self, db: &Db, task: &Task) -> Result<bool> {
        Ok(latest(db, task)?.is_some_and(|id| !self.0.contains(&id)))
    }
}

fn was_shown(call: &Call, db: &Db, reader: &Reader, message_id: &str) -> Result<bool> {
    if call.notebook.shown_questions.lock().contains(reader, message_id) {
        return Ok(true);
    }
    Ok(own_copy(db, reader, message_id)?.is_some_and(|copy| copy.message.receipt >= Receipt::Offered))
}

/// A worker that has asked twice has most likely given up on the first.
fn latest(db: &Db, task: &Task) -> Result<Option<String>> {
    if task.status != TaskStatus::Running {
        return Ok(None);
    }
    Ok(db.open_questions(&task.task_id)?.into_iter().next())
}

/// A task's `question`, whole. Call it in the write that ends the call.
pub(in crate::ops) fn show(call: &Call, db: &Db, task: &Task) -> Result<Option<Question>> {
    let Some(question) = peek(call, db, task)? else { return Ok(None) };
    let me = call.me()?;
    db.sweep_for(&me)?;
    // It stays unread, for a caller that looks for its questions with `check_messages`.
    if let Some(mut copy) = own_copy(db, &me, &question.message_id)? {
        db.advance(&mut copy, Receipt::Offered)?;
    }
    Ok(Some(question))
}

/// Like [`show`], where the notebook cannot be written.
pub(in crate::ops) fn peek(call: &Call, db: &Db, task: &Task) -> Result<Option<Question>> {
    let Some(message_id) = latest(db, task)? else { return Ok(None) };
    let me = call.me()?;
    let message = first_copy(db, &message_id)?.message;
    call.notebook.shown_questions.lock().insert(&me, &message_id);
    Ok(me.may_see(&message).then_some(Question { message_id, content: message.content, next_offset: None }))
}

/// The next step, for a model.
pub(in crate::ops) fn advice(question: &Question) -> String {
    format!(
        "The worker asks a question. Answer with send_message and reply_to {:?}, then wait again.",
        question.message_id
    )
}
