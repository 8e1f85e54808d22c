//! A typed reply with all that stands beside its data.

use crate::{Cempala, Inbox, Result};

/// The arguments of an operation, for [`Cempala::request`]. Every request type has it.
pub trait Request: Send {
    /// What the operation gives.
    type Reply;

    #[doc(hidden)]
    fn perform(self, cempala: &Cempala) -> impl Future<Output = Result<Response<Self::Reply>>> + Send;
}

/// An operation's reply, and what waits for its caller.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Response<T> {
    /// What the operation's own method gives.
    pub data: T,
    /// Set while mail, a task or an outcome waits for the caller.
    pub inbox: Option<Inbox>,
    /// Set when `data` is a page and there is more: pass it back as `offset`.
    pub next_offset: Option<u64>,
}

impl Cempala {
    /// Performs any operation, as its own method does, and also gives the caller's inbox.
    pub async fn request<R: Request>(&self, request: R) -> Result<Response<R::Reply>> {
        request.perform(self).await
    }
}
