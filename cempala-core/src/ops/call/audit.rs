//! A call's row in the audit log. It is written in the call's own transactions, and so costs no commit of its own.

use serde_json::{Map, Value};

use super::{Call, Sidecar, State};
use crate::store::{AuditRow, Db, Reader};
use crate::{Error, Inbox, Result, TaskStatus, text};

const AUDITED_TEXT_BYTES: usize = 500;
const AUDITED_NAME_BYTES: usize = 80;
const MOST_AUDITED_ARGUMENTS: usize = 32;

impl Call<'_> {
    /// Ties the audit row to a task.
    pub(in crate::ops) fn concerns(&self, task_id: &str, status: TaskStatus) {
        self.edit_audit(|row| {
            row.task_id = Some(task_id.into());
            row.summary = format!("status={status}");
        });
    }

    /// For a call that only continues a look that was audited, or that promises to store nothing.
    pub(in crate::ops) fn leave_unaudited(&self) {
        self.state.lock().audit = None;
    }

    pub(super) fn edit_audit(&self, edit: impl FnOnce(&mut AuditRow)) {
        if let Some(row) = &mut self.state.lock().audit {
            edit(row);
        }
    }

    /// A call is logged with its first write, so that one whose process is killed mid-wait leaves a row too.
    pub(super) fn open_audit(&self, db: &Db) -> Result<Option<i64>> {
        match &self.state.lock().audit {
            Some(row) if row.id.is_none() || row.task_id.is_some() => {
                db.audit(&AuditRow { summary: "unfinished".into(), ..row.clone() }).map(Some)
            }
            row => Ok(row.as_ref().and_then(|row| row.id)),
        }
    }

    /// Stores the row's last form, and gives the inbox for the reply.
    pub(super) fn close_audit(&self, db: &Db) -> Result<Option<Inbox>> {
        let State { audit: Some(row), participant, .. } = &mut *self.state.lock() else { return Ok(None) };
        row.duration_ms = self.began.elapsed().as_millis();
        db.audit(row)?;
        let Some(participant) = participant else { return Ok(None) };
        if participant.session().is_none() || row.agent != participant.agent {
            db.note_identity(&row.agent)?;
        }
        inbox_of(db, &participant.reader(row.agent.clone()))
    }

    /// Writes the audit row of a call that made no last write of its own.
    pub(super) async fn conclude(&self, error: Option<&Error>) -> Sidecar {
        if let Some(error) = error {
            self.edit_audit(|row| {
                row.summary = format!("error: {}: {}", error.code(), text::clip(&error.to_string(), AUDITED_TEXT_BYTES))
            });
        }
        let is_due = matches!(*self.state.lock(), State { audit: Some(_), is_notebook_unwritable: false, .. });
        if is_due {
            let _kept_for_later = self.finish(|_| Ok(())).await;
        }
        let mut state = self.state.lock();
        self.keep_for_later(state.audit.take());
        std::mem::take(&mut state.sidecar)
    }

    fn keep_for_later(&self, row: Option<AuditRow>) {
        let row = row.map(|row| AuditRow { duration_ms: self.began.elapsed().as_millis(), ..row });
        self.notebook.unwritten.lock().extend(row);
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        let abandoned = self.state.get_mut().audit.take();
        self.keep_for_later(
            abandoned.map(|row| AuditRow { summary: "abandoned: the caller stopped waiting".into(), ..row }),
        );
        self.notebook.flush_audit();
    }
}

/// `None` if nothing waits.
fn inbox_of(db: &Db, reader: &Reader) -> Result<Option<Inbox>> {
    db.sweep_if_inbox_has_news(reader)?;
    let unread_messages = db.count_unread(reader)?;
    let finished_tasks = db.uncollected_tasks(reader)?;
    let (waiting_tasks, tasks) = if reader.is_worker { (0, Vec::new()) } else { db.waiting_tasks(&reader.agent)? };
    if unread_messages == 0 && waiting_tasks == 0 && finished_tasks.is_empty() {
        return Ok(None);
    }
    Ok(Some(Inbox { unread_messages, waiting_tasks, tasks, finished_tasks }))
}

/// Arguments as the audit log keeps them: JSON, with long text clipped.
pub(super) fn clipped_arguments(arguments: &Map<String, Value>) -> String {
    let all_are_short = arguments.iter().all(|(name, value)| name.len() <= AUDITED_NAME_BYTES && is_short(value));
    if all_are_short && arguments.len() <= MOST_AUDITED_ARGUMENTS {
        return text::json(arguments);
    }
    let mut clipped = Map::new();
    for (name, value) in arguments.iter().take(MOST_AUDITED_ARGUMENTS) {
        clipped.insert(text::clip(name, AUDITED_NAME_BYTES), clip(value));
    }
    text::json(&clipped)
}

/// False too where only writing the value out would tell.
fn is_short(value: &Value) -> bool {
    match value {
        Value::String(text) => text.len() <= AUDITED_TEXT_BYTES,
        Value::Array(_) | Value::Object(_) => false,
        Value::Null | Value::Bool(_) | Value::Number(_) => true,
    }
}

fn clip(value: &Value) -> Value {
    if let Value::String(text) = value {
        return text::clip(text, AUDITED_TEXT_BYTES).into();
    }
    let json = text::json(value);
    if json.len() <= AUDITED_TEXT_BYTES { value.clone() } else { text::clip(&json, AUDITED_TEXT_BYTES).into() }
}
