//! What every call has in common: an identity, a sweep for ended runs, an audit row and the inbox.

pub(super) mod arguments;
mod audit;
pub(super) mod catalogue;
pub(super) mod handle;
pub(super) mod json;
pub(super) mod notebook;
pub(super) mod paging;
mod participant;
pub(super) mod response;
pub(super) mod waiter;
pub(super) mod worker;
mod write;

use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use parking_lot::Mutex;
use serde::Serialize;
use tracing::Instrument;

use self::notebook::Notebook;
pub(super) use self::participant::agent_of_session;
use self::participant::{Participant, SessionNeed};
use super::Operation;
use super::tasks::changes;
use crate::store::{AuditRow, Db, Reader, Store};
use crate::{Cempala, Error, Inbox, Options, Result, files, now, presence, text};

/// What a reply needs besides its `data`: the envelope, and an inbox with empty lists.
const ENVELOPE_BYTES: usize = 300;
const SMALLEST_BUDGET: usize = 4000;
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
            Handler::Bare(handler) => {
                let outcome = async { handler(self, request?).await };
                return (outcome.await, Sidecar::default());
            }
        };
        let call = match Call::begin(self, name, audited_arguments).await {
            Ok(call) => call,
            Err(error) => return (Err(error), Sidecar::default()),
        };
        let outcome = async {
            call.identify(SessionNeed::IfPresent).await?;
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
        let began = Instant::now();
        let started_at = now();
        let notebook = cempala.notebook().await?;
        let audit = AuditRow {
            id: None,
            started_at,
            tool: tool.to_owned(),
            arguments,
            agent: cempala.caller().agent.clone(),
            session: None,
            task_id: None,
            summary: "ok".to_owned(),
            duration_ms: 0,
        };
        let state =
            State { audit: Some(audit), participant: None, sidecar: Sidecar::default(), is_notebook_unwritable: false };
        Ok(Self { cempala, notebook, began, state: Mutex::new(state) })
    }

    /// For an operation whose effect lasts only as long as the caller's session.
    pub(super) async fn require_session(&self) -> Result<()> {
        self.identify(SessionNeed::Always).await
    }

    /// Finds the caller's participant.
    async fn identify(&self, need: SessionNeed) -> Result<()> {
        let participant = self.notebook.participant(self.options(), self.cempala.caller(), need).await;
        self.state.lock().is_notebook_unwritable = participant.is_err();
        let participant = participant?;
        self.edit_audit(|row| {
            row.agent.clone_from(&participant.agent);
            row.session = participant.session().map(str::to_owned);
        });
        self.state.lock().participant = Some(participant);
        Ok(())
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
        let agent = agent_of_session(&id).unwrap_or(&id);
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
        let most_seconds = self.notebook.config.max_wait_seconds;
        self.began + self.cempala.caller().grant_wait(asked_seconds, default_seconds, most_seconds)
    }

    /// How many bytes of JSON the reply's `data` may take.
    pub(super) fn room(&self) -> usize {
        self.cempala.caller().reply_budget.map_or(usize::MAX, |budget| budget.max(SMALLEST_BUDGET) - ENVELOPE_BYTES)
    }

    pub(super) fn set_next_offset(&self, offset: Option<u64>) {
        self.state.lock().sidecar.next_offset = offset;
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
}
