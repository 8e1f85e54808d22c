//! Anyone's mail, for a person to look at.

use super::copies::copies_of;
use super::post::Address;
use crate::ops::call::Call;
use crate::store::{Letter, MailFilter};
use crate::{Message, Receipt, Result};

const DEFAULT_LIMIT: u32 = 50;

request! {
    /// The arguments of [`Cempala::list_messages`](crate::Cempala::list_messages).
    pub struct ListMessagesRequest {
        required {}
        optional {
            /// Whose mail, as an agent or a session id; by default the caller's.
            to_agent: String,
            /// Include what has been read and owes nothing.
            all: bool,
            /// Only this thread.
            thread_id: String,
            /// Instead, every recipient's copy of this message.
            message_id: String,
            /// Mark what is listed as read, so that its recipient is not given it. By default nothing is marked.
            mark_read: bool,
            /// At most this many; by default 50.
            limit: u32,
        }
    }
}

pub(in crate::ops) async fn list_messages(call: &Call<'_>, request: ListMessagesRequest) -> Result<Vec<Message>> {
    let me = call.me()?;
    let (agent, session) = match request.to_agent.as_deref().map(Address::parse).transpose()? {
        None => (me.agent.clone(), None),
        Some(Address::Everyone) => ("all".into(), None),
        Some(Address::One { agent, session }) => (agent, session),
    };
    let filter = MailFilter {
        to_agent: &agent,
        to_session: session.as_deref().unwrap_or_default(),
        is_open_only: !request.all.unwrap_or(false),
        thread_id: request.thread_id.as_deref(),
        limit: request.limit.unwrap_or(DEFAULT_LIMIT),
    };
    // The search can be long, so it does not hold the write lock.
    let mut letters = call.read(|db| {
        let Some(id) = &request.message_id else { return db.list_mail(&filter) };
        let (first, others) = copies_of(db, &db.message_id(&me, id)?)?;
        Ok([first].into_iter().chain(others).collect())
    })?;
    if request.mark_read.unwrap_or(false) {
        let is_theirs = |letter: &&mut Letter| {
            let Message { to_agent, to_session, .. } = &letter.message;
            *to_agent == agent && (session.is_none() || to_session.is_none() || *to_session == session)
        };
        call.announce(|db| {
            letters.iter_mut().filter(is_theirs).try_for_each(|letter| db.advance(letter, Receipt::Read))
        })
        .await?;
    }
    Ok(letters.into_iter().map(|letter| letter.message).collect())
}
