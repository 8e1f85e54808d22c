//! The client's requests that have no reply yet.
//!
//! rmcp drops one of the replies to two open requests with the same id, and a dropped reply can hold mail that is now
//! marked read. So each request gets an id of the server's own, and its reply gets the client's back.

use std::collections::BTreeMap;

use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::model::{ClientNotification, GetExtensions, JsonRpcMessage, RequestId};

use super::backlog::Share;
use super::decode::Decoded;

/// The backlog admits half as many, so only calls that wait can reach this.
const MOST_OPEN: usize = 512;

#[derive(Default)]
pub struct OpenRequests {
    by_own_id: BTreeMap<i64, OpenRequest>,
    last_id: i64,
}

struct OpenRequest {
    clients_id: RequestId,
    _share: Share,
}

impl OpenRequests {
    /// Takes a message on its way in. Its handler finds `share` among its extensions.
    pub fn admit(&mut self, mut message: ClientJsonRpcMessage, share: Share) -> Decoded {
        match &mut message {
            JsonRpcMessage::Request(request) if self.by_own_id.len() >= MOST_OPEN => {
                let refusal = ErrorData::internal_error("too many calls are waiting; cancel some and try again", None);
                return Decoded::Answer(ServerJsonRpcMessage::error(refusal, Some(request.id.clone())));
            }
            JsonRpcMessage::Request(request) => {
                self.last_id += 1;
                let clients_id = std::mem::replace(&mut request.id, RequestId::Number(self.last_id));
                request.request.extensions_mut().insert(share.clone());
                self.by_own_id.insert(self.last_id, OpenRequest { clients_id, _share: share });
            }
            JsonRpcMessage::Notification(notice) => {
                notice.notification.extensions_mut().insert(share);
                if let ClientNotification::CancelledNotification(cancelled) = &mut notice.notification {
                    let id = &mut cancelled.params.request_id;
                    *id = id.as_ref().and_then(|clients_id| self.cancel(clients_id));
                }
            }
            _ => {}
        }
        Decoded::Message(message)
    }

    /// Takes a message on its way out. A reply gets the client's id back, and its request is no longer open.
    pub fn restore_id(&mut self, message: &mut ServerJsonRpcMessage) {
        let id = match message {
            JsonRpcMessage::Response(response) => Some(&mut response.id),
            JsonRpcMessage::Error(error) => error.id.as_mut(),
            _ => None,
        };
        if let Some(id) = id
            && let RequestId::Number(own_id) = id
            && let Some(open) = self.by_own_id.remove(own_id)
        {
            *id = open.clients_id;
        }
    }

    /// Forgets the latest request with this id, which gets no reply, and returns the id that rmcp knows it by.
    fn cancel(&mut self, clients_id: &RequestId) -> Option<RequestId> {
        let (&own_id, _) = self.by_own_id.iter().rfind(|(_, open)| open.clients_id == *clients_id)?;
        self.by_own_id.remove(&own_id);
        Some(RequestId::Number(own_id))
    }
}
