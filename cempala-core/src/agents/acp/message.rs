//! The protocol's messages. What an agent sends is read leniently, as a reply that is dropped would never come again.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::agents::output::{self, Lazy, Text};
use crate::{Failure, Usage};

pub(super) const VERSION: u32 = 1;
/// The id of `initialize`. Each later request has the next number.
pub(super) const FIRST_ID: u64 = 1;
const SIGN_IN_REQUIRED: i64 = -32000;
const NO_SUCH_METHOD: i64 = -32601;

pub(super) fn request(id: u64, method: &str, params: Value) -> String {
    format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
}

pub(super) fn reply(id: &Value, result: Value) -> String {
    format!("{}\n", json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

pub(super) fn no_such_method(id: &Value) -> String {
    format!(
        "{}\n",
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": NO_SUCH_METHOD, "message": "Method not found"}})
    )
}

/// A request, a notification or a reply.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Message<'a> {
    pub id: Lazy<'a>,
    pub method: Text<'a>,
    pub params: Lazy<'a>,
    pub result: Lazy<'a>,
    pub error: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Greeting<'a> {
    pub protocol_version: Option<u32>,
    agent_capabilities: Lazy<'a>,
}

impl Greeting<'_> {
    pub fn capabilities(&self) -> Value {
        output::read(self.agent_capabilities)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Session<'a> {
    pub session_id: Text<'a>,
    config_options: Lazy<'a>,
}

impl Session<'_> {
    /// The id of the setting that chooses the model, where the agent has such settings.
    pub fn model_option(&self) -> Option<Value> {
        let options: Vec<Value> = output::read(self.config_options);
        options.iter().find(|option| option["category"] == "model").map(|option| option["id"].clone())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct TurnEnd<'a> {
    pub stop_reason: Text<'a>,
    pub usage: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::agents) struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
    cached_read_tokens: Option<u64>,
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        Self {
            input_tokens: tokens.input_tokens,
            cached_input_tokens: tokens.cached_read_tokens.unwrap_or(0),
            output_tokens: tokens.output_tokens,
            cost_usd: None,
        }
    }
}

/// A `session/update`, or the tool call of a request for permission.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(in crate::agents) struct Update<'a> {
    pub session_update: Text<'a>,
    content: Lazy<'a>,
    pub(super) tool_call_id: Text<'a>,
    pub(super) title: Text<'a>,
    pub(super) kind: Text<'a>,
    pub(super) status: Text<'a>,
    pub(super) locations: Lazy<'a>,
    pub(super) raw_input: Lazy<'a>,
    pub(super) raw_output: Lazy<'a>,
    #[serde(rename = "_meta")]
    pub meta: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Block<'a> {
    text: Text<'a>,
    /// In a tool call, each block is wrapped in another.
    content: Lazy<'a>,
}

impl<'a> Update<'a> {
    /// The one in the parameters of a `session/update`. Any other notification gives an empty one.
    pub fn of(params: Lazy<'a>) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default, bound(deserialize = "'de: 'a"))]
        struct Params<'a> {
            update: Update<'a>,
        }
        output::read::<Params>(params).update
    }

    /// The words of a piece of a message or of a thought.
    pub fn text(&self) -> Text<'a> {
        output::read::<Block>(self.content).text
    }

    /// What a tool call has to show.
    pub(super) fn shown_text(&self) -> String {
        let blocks: Vec<Block> = output::read(self.content);
        let texts = blocks.iter().map(|block| output::read::<Block>(block.content).text.to_string());
        texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct PermissionRequest<'a> {
    pub tool_call: Update<'a>,
    options: Vec<PermissionOption<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct PermissionOption<'a> {
    option_id: Text<'a>,
    kind: Text<'a>,
}

impl PermissionRequest<'_> {
    /// Chooses only for this once: an agent would keep any other choice in the user's settings.
    pub fn answer(&self, is_allowed: bool, longest_id: usize) -> Value {
        let kind = if is_allowed { "allow_once" } else { "reject_once" };
        match self.options.iter().find(|option| &*option.kind == kind && option.option_id.len() <= longest_id) {
            Some(option) => json!({"outcome": {"outcome": "selected", "optionId": &*option.option_id}}),
            None => json!({"outcome": {"outcome": "cancelled"}}),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub(super) struct Fault<'a> {
    code: Option<i64>,
    message: Text<'a>,
    data: Lazy<'a>,
}

impl Fault<'_> {
    /// Its kind and its cause. The protocol has no code for a provider's errors, so some are known by their words.
    pub fn explain(&self) -> (Failure, String) {
        let data: Value = output::read(self.data);
        let details = [&data["details"], &data["message"], &data["code"], &data].into_iter().find_map(Value::as_str);
        let cause = match details {
            Some(details) if !self.message.contains(details) => format!("{}: {details}", &*self.message),
            _ => self.message.to_string(),
        };
        let leading_status = details.unwrap_or(&self.message).split(' ').next().and_then(|word| word.parse().ok());
        let status = self.code.and_then(|code| u16::try_from(code).ok()).or(leading_status);
        let all_words = format!("{cause} {}", data["code"]).to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| all_words.contains(phrase));
        let failure = match output::failure_of_status(status) {
            _ if self.code == Some(SIGN_IN_REQUIRED) => Failure::Auth,
            Failure::AgentError if says(&["api key not valid", "api_key_invalid"]) => Failure::Auth,
            Failure::AgentError if says(&["rate_limit", "rate limit", "insufficient_quota"]) => Failure::Quota,
            failure => failure,
        };
        (failure, if cause.trim().is_empty() { "it gave an error with no message".into() } else { cause })
    }
}
