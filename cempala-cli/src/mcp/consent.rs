//! Asks the person before a path is approved, in the way that the client's revision of MCP allows.

use rmcp::RoleServer;
use rmcp::model::{CallToolRequestParams, ClientResult, ElicitRequest, ElicitResult, ElicitationAction, InputRequest};
use rmcp::model::{InputRequiredResult, ServerRequest};
use rmcp::service::RequestContext;
use serde::Deserialize;
use serde_json::json;

const FIELD: &str = "approve";

pub enum Consent {
    Given,
    Refused,
    /// The client is to ask, and then repeat its call with the answer.
    Pending(InputRequiredResult),
}

/// Whether the client shows forms. One that offers elicitation and names no mode does.
pub fn can_ask(context: &RequestContext<RoleServer>) -> bool {
    let elicitation = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

pub async fn ask(question: String, call: &CallToolRequestParams, context: &RequestContext<RoleServer>) -> Consent {
    let Some(form) = form(&question) else { return Consent::Refused };
    if super::takes_requests(context) {
        ask_by_request(form, context).await
    } else {
        ask_by_reply(form, question, call)
    }
}

fn form(question: &str) -> Option<ElicitRequest> {
    // A form with no field would be accepted unseen by some clients.
    let schema =
        json!({"type": "object", "properties": {FIELD: {"type": "boolean", "title": "Approve"}}, "required": [FIELD]});
    let params = json!({"mode": "form", "message": question, "requestedSchema": schema});
    serde_json::from_value(params).ok().map(ElicitRequest::new)
}

async fn ask_by_request(form: ElicitRequest, context: &RequestContext<RoleServer>) -> Consent {
    match context.peer.send_request(ServerRequest::ElicitRequest(form)).await {
        Ok(ClientResult::ElicitResult(answer)) if agrees(&answer) => Consent::Given,
        _ => Consent::Refused,
    }
}

/// Takes the answer from a repeated call, or has the client repeat this one with it.
fn ask_by_reply(form: ElicitRequest, question: String, call: &CallToolRequestParams) -> Consent {
    // An answer counts only for the question that it was given to.
    if call.request_state.as_ref() == Some(&question)
        && let Some(answer) = call.input_responses.as_ref().and_then(|answers| answers.get(FIELD))
    {
        return match ElicitResult::deserialize(answer) {
            Ok(answer) if agrees(&answer) => Consent::Given,
            _ => Consent::Refused,
        };
    }
    let requests = [(FIELD.to_owned(), InputRequest::Elicitation(form))].into();
    Consent::Pending(InputRequiredResult::new(Some(requests), Some(question)))
}

fn agrees(answer: &ElicitResult) -> bool {
    let is_ticked = answer.content.as_ref().is_some_and(|form| form.get(FIELD) == Some(&true.into()));
    answer.action == ElicitationAction::Accept && is_ticked
}
