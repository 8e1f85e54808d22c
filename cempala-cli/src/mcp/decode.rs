//! Turns a line into a message, or finds whom to tell that it is not one.

use cempala_core::{Caller, Error};
use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, ErrorCode, GetExtensions,
};
use rmcp::model::{GetMeta, JsonRpcRequest, RequestId, ServerJsonRpcMessage};
use serde::Deserialize;

use super::skeleton::Skeleton;

const CALL: &str = "tools/call";
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[allow(clippy::large_enum_variant)]
pub enum Decoded {
    Message(ClientJsonRpcMessage),
    /// An error to send straight back.
    Answer(ServerJsonRpcMessage),
    Nothing,
}

/// Attached to a tool call that could not be read, so that it is refused and audited like any other.
#[derive(Clone)]
pub struct Unreadable(pub Error);

pub fn line(line: &[u8]) -> Decoded {
    #[derive(Deserialize)]
    struct ToolCall<'a> {
        jsonrpc: &'a str,
        id: RequestId,
        method: &'a str,
        params: CallToolRequestParams,
    }
    let line = line.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(line).trim_ascii();
    if let Err(error) = cempala_core::check_request(line) {
        return refuse(&Skeleton::of(line), error);
    }
    // rmcp finds a message's type by trying each in turn, which costs more than most calls do.
    if let Ok(ToolCall { jsonrpc: "2.0", id, method: CALL, params }) = serde_json::from_slice(line) {
        return tool_call(id, params, None);
    }
    match serde_json::from_slice(line) {
        Ok(ClientJsonRpcMessage::Request(JsonRpcRequest {
            id, request: ClientRequest::DiscoverRequest(_), ..
        })) if Caller::parent_needs_handshake() => {
            let declined = ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "use initialize", None);
            Decoded::Answer(ServerJsonRpcMessage::error(declined, Some(id)))
        }
        Ok(message) => Decoded::Message(message),
        Err(_) if line.is_empty() => Decoded::Nothing,
        Err(error) => refuse(
            &Skeleton::of(line),
            Error::invalid_input(format!("the request is not valid JSON-RPC: {error:.300}")),
        ),
    }
}

fn tool_call(id: RequestId, mut params: CallToolRequestParams, unreadable: Option<Error>) -> Decoded {
    let meta = params.meta.take();
    let mut request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
    *request.get_meta_mut() = meta.unwrap_or_default();
    if let Some(error) = unreadable {
        request.extensions_mut().insert(Unreadable(error));
    }
    Decoded::Message(ClientJsonRpcMessage::request(request, id))
}

/// Finds whom to tell of `error`, in what is left of a message that cannot be served.
pub fn refuse(skeleton: &Skeleton, error: Error) -> Decoded {
    let answer =
        |code, id| Decoded::Answer(ServerJsonRpcMessage::error(ErrorData::new(code, error.to_string(), None), id));
    let Some(mut message) = skeleton.to_object() else {
        return answer(ErrorCode::PARSE_ERROR, None);
    };
    let id = message.remove("id").and_then(|id| RequestId::deserialize(id).ok());
    let params = message.remove("params").and_then(|params| CallToolRequestParams::deserialize(params).ok());
    let method = message.get("method").and_then(|method| method.as_str());
    match (id, method, params) {
        (Some(id), Some(CALL), Some(params)) => tool_call(id, params, Some(error)),
        // A notification gets no answer.
        (None, Some(_), _) => Decoded::Nothing,
        (id, _, _) => answer(ErrorCode::INVALID_REQUEST, id),
    }
}
