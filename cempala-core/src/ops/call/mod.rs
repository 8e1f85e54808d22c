//! What every call has in common: an identity, a sweep for ended runs, an audit row and the inbox.

pub(super) mod arguments;
pub(super) mod catalogue;
pub(super) mod handle;
pub(super) mod json;
pub(super) mod notebook;
pub(super) mod paging;
pub(super) mod response;
pub(super) mod waiter;
pub(super) mod worker;

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Map, Value};
use tracing::Instrument;

use self::notebook::{Notebook, Participant};
use super::Operation;
use super::tasks::changes;
use crate::store::{AuditRow, Db, Reader, Store};
use crate::{Cempala, Error, Inbox, Options, Result, TaskStatus, files, now, presence, text};

/// What a reply needs besides its `data`: the envelope, and an inbox with empty lists.
const ENVELOPE_BYTES: usize = 300;
const SMALLEST_BUDGET: usize = 4000;
const AUDITED_TEXT_BYTES: usize = 500;
/// The most rows that are read on the host's executor.
const MOST_ROWS_INLINE: u64 = 2000;
const SEARCH_PATIENCE: Duration = Duration::from_secs(5);

pub(super) type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

pub(super) enum Handler<Request, Data> {
    Audited(for<'a> fn(&'a Call<'a>, Request) -> Boxed<'a, Result<Data>>),
    /// Works without the notebook.
    Bare(for<'a> fn(&'a Cempala, Request) -> Boxed<'a, Result<Data>>),
}

/// What stands beside `data` in a JSON reply.
#[derive(Default, Serialize)]
pub(super) struct Sidecar {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inbox: Option<Inbox>,
}

pub(crate) struct Call<'a> {
    pub(super) cempala: &'a Cempala,
    pub(super) notebook: &'a Notebook,
    pub(super) began: Instant,
    state: Mutex<State>,
}

struct State {
    /// `None` once it is written.
    audit: Option<AuditRow>,
    participant: Option<Arc<Participant>>,
    sidecar: Sidecar,
    /// A write has already failed, so the audit row should not make the caller wait again.
    is_notebook_unwritable: bool,
}

enum Step {
    /// With the id of the audit row so far.
    Interim(Option<i64>),
    Last(Option<Inbox>),
}

enum Attempt<T> {
    Done(T),
    ClearFirst(Vec<crate::engine::Abandoned>),
}

impl Cempala {
    pub(super) async fn perform<Request, Data>(
        &self,
        name: &str,
        audited_arguments: String,
        request: Result<Request>,
        handler: Handler<Request, Data>,
    ) -> (Result<Data>, Sidecar) {
        // A name that is not in the table is the caller's own text, which stays out of logs.
        let span = tracing::info_span!(
            "call",
            operation = %Operation::named(name).map_or("unknown", Operation::name),
            outcome = tracing::field::Empty,
        );
        let (outcome, sidecar) =
            self.run_handler(name, audited_arguments, request, handler).instrument(span.clone()).await;
        span.record("outcome", tracing::field::display(outcome.as_ref().err().map_or("ok", Error::code)));
        (outcome, sidecar)
    }

    async fn run_handler<Request, Data>(
        &self,
        name: &str,
        audited_arguments: String,
        request: Result<Request>,
        handler: Handler<Request, Data>,
    ) -> (Result<Data>, Sidecar) {
        let handler = match handler {
            Handler::Audited(handler) => handler,
            Handler::Bare(handler) => return (async { handler(self, request?).await }.await, Sidecar::default()),
        };
        let call = match Call::begin(self, name, audited_arguments).await {
            Ok(call) => call,
            Err(error) => return (Err(error), Sidecar::default()),
        };
        let outcome = async {
            call.identify(false).await?;
            let request = request?;
            call.refuse_unless_offered(name)?;
            changes::finish_abandoned(&call, name).await;
            handler(&call, request).await
        };
        let outcome = outcome.await;
        let sidecar = call.conclude(outcome.as_ref().err()).await;
        (outcome, sidecar)
    }
}

impl<'a> Call<'a> {
    async fn begin(cempala: &'a Cempala, tool: &str, arguments: String) -> Result<Self> {
        let (began, started_at, agent) = (Instant::now(), now(), cempala.caller().agent.clone());
        let notebook = cempala.notebook().await?;
        let (tool, summary) = (tool.to_owned(), "ok".to_owned());
        let audit = AuditRow {
            id: None,
            started_at,
            tool,
            arguments,
            agent,
            session: None,
            task_id: None,
            summary,
            duration_ms: 0,
        };
        let state =
            State { audit: Some(audit), participant: None, sidecar: Sidecar::default(), is_notebook_unwritable: false };
        Ok(Self { cempala, notebook, began, state: Mutex::new(state) })
    }

    /// Finds the caller's participant, with a session if it `needs_session`.
    pub(super) async fn identify(&self, needs_session: bool) -> Result<Arc<Participant>> {
        let participant = self.notebook.participant(self.options(), self.cempala.caller(), needs_session).await;
        self.state.lock().is_notebook_unwritable = participant.is_err();
        let participant = participant?;
        self.edit_audit(|row| {
            row.agent.clone_from(&participant.agent);
            row.session = participant.session().map(str::to_owned);
        });
        Ok(self.state.lock().participant.insert(participant).clone())
    }

    pub(super) fn participant(&self) -> Result<Arc<Participant>> {
        self.state.lock().participant.clone().ok_or_else(|| Error::storage("the caller's session could not be opened"))
    }

    pub(super) fn options(&self) -> &Options {
        self.cempala.options()
    }

    /// The identity that an argument such as `from_agent` names, or else the caller's own.
    pub(super) fn act_as(&self, argument: &str, named: Option<&str>) -> Result<Reader> {
        let participant = self.participant()?;
        let Some(named) = named else { return Ok(participant.reader(participant.agent.clone())) };
        let id = arguments::identity(argument, named)?;
        let agent = notebook::agent_of_session(&id).unwrap_or(&id);
        if agent == "all" {
            return Err(Error::invalid_input(format!(
                "{argument} cannot be \"all\", which means everyone; use another name"
            )));
        }
        if participant.worker_of.is_some() && agent != participant.agent {
            return Err(Error::forbidden(format!(
                "a worker acts only as itself, which here is {:?}; leave out {argument}",
                participant.agent
            )));
        }
        self.edit_audit(|row| agent.clone_into(&mut row.agent));
        Ok(participant.reader(agent.to_owned()))
    }

    /// The caller, as itself.
    pub(super) fn me(&self) -> Result<Reader> {
        self.act_as("", None)
    }

    fn refuse_unless_offered(&self, operation: &str) -> Result<()> {
        match &self.participant()?.worker_of {
            Some(task) if !worker::may_call(operation) => Err(Error::forbidden(format!(
                "the worker of task {task} may not call {operation}; say in your answer what else is needed"
            ))),
            _ => Ok(()),
        }
    }

    /// A path argument made absolute, from the caller's project folder, and with its symlinks resolved.
    pub(super) fn resolve(&self, argument: &str, path: &str) -> Result<Utf8PathBuf> {
        if path.trim().is_empty() || path.len() > 4096 || path.contains('\0') {
            return Err(Error::invalid_input(format!("{argument} must be a path, not {:?}", text::clip(path, 80))));
        }
        Ok(files::resolve(&self.options().expand(path, &self.participant()?.project)))
    }

    /// When this call's wait must end.
    pub(super) fn deadline(&self, asked_seconds: Option<f64>, default_seconds: f64) -> Instant {
        self.began
            + self.cempala.caller().grant_wait(asked_seconds, default_seconds, self.notebook.config.max_wait_seconds)
    }

    /// How many bytes of JSON the reply's `data` may take.
    pub(super) fn room(&self) -> usize {
        self.cempala.caller().reply_budget.map_or(usize::MAX, |budget| budget.max(SMALLEST_BUDGET) - ENVELOPE_BYTES)
    }

    pub(super) fn set_next_offset(&self, offset: Option<u64>) {
        self.state.lock().sidecar.next_offset = offset;
    }

    /// Ties the audit row to a task.
    pub(super) fn concerns(&self, task_id: &str, status: TaskStatus) {
        self.edit_audit(|row| (row.task_id, row.summary) = (Some(task_id.into()), format!("status={status}")));
    }

    /// For a call that only continues a look that was audited, or that promises to store nothing.
    pub(super) fn leave_unaudited(&self) {
        self.state.lock().audit = None;
    }

    fn edit_audit(&self, edit: impl FnOnce(&mut AuditRow)) {
        self.state.lock().audit.as_mut().map(edit);
    }

    pub(super) fn read<T>(&self, work: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.notebook.store.read(work)
    }

    /// A read of up to this many `rows`. A long one gets a thread and a connection of its own, so that it holds up
    /// neither the executor nor other calls. A short one takes less time than those would.
    pub(super) async fn search<T: Send + 'static>(
        &self,
        rows: u64,
        work: impl FnOnce(&Db) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if rows <= MOST_ROWS_INLINE {
            return self.read(work);
        }
        let path = self.notebook.config.db_path.clone();
        self.cempala.blocking(move |_| Store::join(&path, &presence::System, SEARCH_PATIENCE)?.read(work)).await
    }

    /// A write that is not the call's last.
    pub(super) async fn write<T>(&self, work: impl FnMut(&Db) -> Result<T>) -> Result<T> {
        self.transact(work, |_| false).await
    }

    /// For a call that goes on to read: every write begins with a sweep.
    pub(super) async fn settle_ended_runs(&self) -> Result<()> {
        self.write(|_| Ok(())).await
    }

    /// The call's last write, which carries its audit row: one commit for both.
    pub(super) async fn finish<T>(&self, work: impl FnMut(&Db) -> Result<T>) -> Result<T> {
        self.transact(work, |_| true).await
    }

    /// [`Self::finish`], for a change that others may be waiting for.
    pub(super) async fn announce<T>(&self, work: impl FnMut(&Db) -> Result<T>) -> Result<T> {
        self.finish(work).await.inspect(|_| self.notebook.bell.ring())
    }

    /// A write that is the call's last if its value `is_last`.
    pub(super) async fn transact<T>(
        &self,
        mut work: impl FnMut(&Db) -> Result<T>,
        is_last: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let written = self.write_after_sweep(|db| {
            let value = work(db)?;
            let step = if is_last(&value) { Step::Last(self.close(db)?) } else { Step::Interim(self.open_audit(db)?) };
            Ok((value, step))
        });
        let written = written.await;
        let mut state = self.state.lock();
        state.is_notebook_unwritable = matches!(written, Err(Error::Busy { .. } | Error::Storage { .. }));
        let (value, step) = written?;
        match step {
            Step::Last(inbox) => (state.audit, state.sidecar.inbox) = (None, inbox),
            Step::Interim(id) => state.audit.iter_mut().for_each(|row| row.id = id),
        }
        Ok(value)
    }

    /// Does `work` once every run that has ended is settled. Clearing up after a dead supervisor takes time, so that
    /// is done between two transactions, and off the host's executor.
    async fn write_after_sweep<T>(&self, mut work: impl FnMut(&Db) -> Result<T>) -> Result<T> {
        let mut cleared = Vec::new();
        loop {
            let attempt = self.notebook.store.write(|db| {
                let abandoned = crate::engine::sweep(db, &cleared)?;
                if abandoned.is_empty() { work(db).map(Attempt::Done) } else { Ok(Attempt::ClearFirst(abandoned)) }
            });
            let abandoned = match attempt.await? {
                Attempt::Done(value) => return Ok(value),
                Attempt::ClearFirst(abandoned) => abandoned,
            };
            let clear = |options: &Options| Ok(Vec::from_iter(abandoned.into_iter().map(|run| run.clear(options))));
            cleared.extend(self.cempala.blocking(clear).await?);
        }
    }

    /// A call is logged with its first write, so that one whose process is killed mid-wait leaves a row too.
    fn open_audit(&self, db: &Db) -> Result<Option<i64>> {
        match &self.state.lock().audit {
            Some(row) if row.id.is_none() || row.task_id.is_some() => {
                db.audit(&AuditRow { summary: "unfinished".into(), ..row.clone() }).map(Some)
            }
            row => Ok(row.as_ref().and_then(|row| row.id)),
        }
    }

    fn close(&self, db: &Db) -> Result<Option<Inbox>> {
        let State { audit: Some(row), participant, .. } = &mut *self.state.lock() else { return Ok(None) };
        row.duration_ms = self.began.elapsed().as_millis();
        db.audit(row)?;
        let Some(participant) = participant else { return Ok(None) };
        if participant.session().is_none() || row.agent != participant.agent {
            db.note_identity(&row.agent)?;
        }
        let reader = participant.reader(row.agent.clone());
        db.sweep_if_inbox_has_news(&reader)?;
        let (unread_messages, finished_tasks) = (db.count_unread(&reader)?, db.uncollected_tasks(&reader)?);
        let (waiting_tasks, tasks) =
            if reader.is_worker { Default::default() } else { db.waiting_tasks(&reader.agent)? };
        let is_empty = unread_messages == 0 && waiting_tasks == 0 && finished_tasks.is_empty();
        Ok((!is_empty).then_some(Inbox { unread_messages, waiting_tasks, tasks, finished_tasks }))
    }

    /// Writes the audit row of a call that made no last write of its own.
    async fn conclude(&self, error: Option<&Error>) -> Sidecar {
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

/// Arguments as the audit log keeps them: JSON, with long text clipped.
pub(super) fn clipped_arguments(arguments: &Map<String, Value>) -> String {
    let is_short = |value: &Value| {
        value.as_str().map_or(!value.is_array() && !value.is_object(), |text| text.len() <= AUDITED_TEXT_BYTES)
    };
    if arguments.len() <= 32 && arguments.iter().all(|(name, value)| name.len() <= 80 && is_short(value)) {
        return text::json(arguments);
    }
    let clip = |value: &Value| match value {
        Value::String(text) => text::clip(text, AUDITED_TEXT_BYTES).into(),
        other => match text::json(other) {
            json if json.len() <= AUDITED_TEXT_BYTES => other.clone(),
            json => text::clip(&json, AUDITED_TEXT_BYTES).into(),
        },
    };
    text::json(
        &arguments.iter().take(32).map(|(name, value)| (text::clip(name, 80), clip(value))).collect::<Map<_, _>>(),
    )
}
