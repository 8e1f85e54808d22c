//! Calls by name, with JSON in and out: the entry point behind MCP and the C ABI.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::audit::clipped_arguments;
use super::{Boxed, Handler, Sidecar, arguments, worker};
use crate::ops::{OPERATIONS, Operation, Response, check_request};
use crate::{Cempala, Error, Result, text};

/// Any operation's handler, from JSON to JSON, so that what all calls share is compiled once.
pub(super) type JsonHandler = Handler<Value, Box<RawValue>>;

/// Makes a typed handler's call from conforming arguments.
pub(in crate::ops) fn through_json<'a, Request: DeserializeOwned, Data: Serialize, Work>(
    arguments: Value,
    handler: impl FnOnce(Request) -> Work + Send + 'a,
) -> Boxed<'a, Result<Box<RawValue>>>
where
    Work: Future<Output = Result<Data>> + Send,
{
    Box::pin(async move {
        let out_of_range = |error: serde_json::Error| {
            Error::invalid_input(format!("a number is out of range: {error}")).caused_by(error)
        };
        let work = handler(serde_json::from_value(arguments).map_err(out_of_range)?);
        to_raw_value(&work.await?).map_err(|error| Error::storage(format!("cannot write the reply: {error}")))
    })
}

/// The reply to a call by name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reply {
    /// `{"ok": true, "data": …}` or `{"ok": false, "error": …, "code": …}`, with `inbox` when something waits.
    pub json: String,
    /// Set when `ok` is false.
    pub error: Option<Error>,
}

impl From<Error> for Reply {
    fn from(error: Error) -> Self {
        Self::new(Err(error), Sidecar::default(), None)
    }
}

impl Reply {
    fn new(outcome: Result<Box<RawValue>>, sidecar: Sidecar, budget: Option<usize>) -> Self {
        #[derive(Serialize)]
        struct Envelope<'a> {
            ok: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            data: Option<&'a RawValue>,
            #[serde(skip_serializing_if = "Option::is_none")]
            error: Option<String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            code: Option<&'a str>,
            #[serde(flatten)]
            sidecar: Sidecar,
        }
        let data = outcome.as_deref().ok();
        let error = outcome.as_ref().err();
        let message = error.map(|error| text::clip(&error.to_string(), 1500));
        let mut envelope = Envelope { ok: data.is_some(), data, error: message, code: error.map(Error::code), sidecar };
        loop {
            let json = text::json(&envelope);
            let fits = budget.is_none_or(|budget| json.len() <= budget);
            if fits || !envelope.sidecar.shorten_inbox() {
                return Self { json, error: error.cloned() };
            }
        }
    }
}

impl Sidecar {
    /// Takes one task off the inbox's lists, for the next reply to list. False if there is none.
    fn shorten_inbox(&mut self) -> bool {
        let Some(inbox) = &mut self.inbox else { return false };
        inbox.tasks.pop().is_some() || inbox.finished_tasks.pop().is_some()
    }
}

fn parse_arguments(json: &str) -> Result<Map<String, Value>> {
    check_request(json.as_bytes())?;
    let json = json.trim();
    if json.is_empty() || json == "null" {
        return Ok(Map::new());
    }
    serde_json::from_str(json).map_err(|error| {
        let problem = text::clip(&error.to_string(), 200);
        Error::invalid_input(format!("the arguments must be a JSON object: {problem}")).caused_by(error)
    })
}

impl Cempala {
    /// Calls any of [`OPERATIONS`] by name. `arguments` is a JSON object; empty text means none.
    pub async fn call(&self, operation: &str, arguments: &str) -> Reply {
        match parse_arguments(arguments) {
            Ok(arguments) => self.call_if(operation, arguments, |_| true).await,
            Err(error) => self.refuse(operation, &Map::new(), error).await,
        }
    }

    /// Calls one of the operations that agents are offered, as [`Tool::all`](crate::Tool::all) lists them.
    pub async fn call_tool(&self, tool: &str, arguments: Map<String, Value>) -> Reply {
        self.call_if(tool, arguments, Operation::is_tool).await
    }

    /// Audits a call that a host's transport could not take, such as an oversized one, and words the reply.
    pub async fn refuse(&self, operation: &str, arguments: &Map<String, Value>, error: Error) -> Reply {
        let unreached = Handler::Audited(|_, _| Box::pin(async { Ok(Box::default()) }));
        self.answer(text::head(operation, 80), clipped_arguments(arguments), Err(error), unreached).await
    }

    async fn call_if(&self, name: &str, arguments: Map<String, Value>, is_offered: fn(&Operation) -> bool) -> Reply {
        let Some(operation) = Operation::named(name).filter(|operation| is_offered(operation)) else {
            let mut known: Vec<_> = OPERATIONS.iter().filter(|known| is_offered(known)).map(Operation::name).collect();
            known.retain(|name| !self.is_worker() || worker::may_call(name));
            let message = format!("there is no {:?}; use one of: {}", text::clip(name, 80), known.join(", "));
            return self.refuse(name, &arguments, Error::unknown_tool(message)).await;
        };
        let audited = clipped_arguments(&arguments);
        self.answer(name, audited, arguments::conform(operation, arguments), (operation.handler)()).await
    }

    async fn answer(&self, name: &str, audited: String, arguments: Result<Value>, handler: JsonHandler) -> Reply {
        let (outcome, sidecar) = Box::pin(self.perform(name, audited, arguments, handler)).await;
        Reply::new(outcome, sidecar, self.caller().reply_budget)
    }

    pub(in crate::ops) async fn call_typed<Request: Serialize, Data>(
        &self,
        name: &str,
        request: Request,
        handler: Handler<Request, Data>,
    ) -> Result<Response<Data>> {
        let audited = match serde_json::to_value(&request) {
            Ok(Value::Object(arguments)) => clipped_arguments(&arguments),
            _ => String::new(),
        };
        let (outcome, Sidecar { inbox, next_offset }) = self.perform(name, audited, Ok(request), handler).await;
        Ok(Response { data: outcome?, inbox, next_offset })
    }
}
