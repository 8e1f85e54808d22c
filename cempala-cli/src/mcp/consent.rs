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

pub fn can_ask(context: &RequestContext<RoleServer>) -> bool {
    let elicitation = context.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

pub async fn ask(question: String, call: &CallToolRequestParams, context: &RequestContext<RoleServer>) -> Consent {
    // A form with no field would be accepted unseen by some clients.
    let schema =
        json!({"type": "object", "properties": {FIELD: {"type": "boolean", "title": "Approve"}}, "required": [FIELD]});
    let Ok(form) = serde_json::from_value(json!({"mode": "form", "message": question, "requestedSchema": schema}))
    else {
        return Consent::Refused;
    };
    let request = ElicitRequest::new(form);
    let answer = if super::takes_requests(context) {
        match context.peer.send_request(ServerRequest::ElicitRequest(request)).await {
            Ok(ClientResult::ElicitResult(answer)) => Some(answer),
            _ => None,
        }
    } else {
        // An answer counts only for the question that it was given to.
        let is_same_question = call.request_state.as_ref() == Some(&question);
        let Some(answer) =
            call.input_responses.as_ref().and_then(|answers| answers.get(FIELD)).filter(|_| is_same_question)
        else {
            let requests = [(FIELD.to_owned(), InputRequest::Elicitation(request))].into();
            return Consent::Pending(InputRequiredResult::new(Some(requests), Some(question)));
        };
        ElicitResult::deserialize(answer).ok()
    };
    let agrees = |answer: ElicitResult| {
        answer.action == ElicitationAction::Accept
            && answer.content.is_some_and(|form| form.get(FIELD) == Some(&true.into()))
    };
    if answer.is_some_and(agrees) { Consent::Given } else { Consent::Refused }
}
