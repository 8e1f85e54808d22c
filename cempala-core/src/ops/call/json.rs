//! Calls by name, with JSON in and out: the entry point behind MCP and the C ABI.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::{Boxed, Handler, Sidecar, arguments, clipped_arguments, worker};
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
        let (data, error) = (outcome.as_deref().ok(), outcome.as_ref().err());
        let message = error.map(|error| text::clip(&error.to_string(), 1500));
        let mut envelope = Envelope { ok: data.is_some(), data, error: message, code: error.map(Error::code), sidecar };
        loop {
            let json = text::json(&envelope);
            // What an inbox cannot list within the budget, it lists on the next reply.
            let is_shortened = budget.is_some_and(|budget| json.len() > budget)
                && (envelope.sidecar.inbox.as_mut())
                    .is_some_and(|inbox| inbox.tasks.pop().is_some() || inbox.finished_tasks.pop().is_some());
            if !is_shortened {
                return Self { json, error: error.cloned() };
            }
        }
    }
}

impl Cempala {
    /// Calls any of [`OPERATIONS`] by name. `arguments` is a JSON object; empty text means none.
    pub async fn call(&self, operation: &str, arguments: &str) -> Reply {
        let parsed = check_request(arguments.as_bytes()).and_then(|()| match arguments.trim() {
            "" | "null" => Ok(Map::new()),
            json => serde_json::from_str(json).map_err(|error| {
                Error::invalid_input(format!(
                    "the arguments must be a JSON object: {}",
                    text::clip(&error.to_string(), 200)
                ))
                .caused_by(error)
            }),
        });
        match parsed {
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
