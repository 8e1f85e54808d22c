//! Reading and acknowledging mail.

use std::ops::ControlFlow;

use super::copies::{copies_of, first_copy, own_copy, whole_id};
use crate::ops::call::waiter::Waiter;
use crate::ops::call::{Call, paging};
use crate::store::{Db, MailQuery, Reader};
use crate::{Error, Message, Owed, Receipt, Result, text};

/// How much of each message `peek` shows.
pub(in crate::ops) const PREVIEW_BYTES: usize = 200;
/// What marking a message read adds to its JSON.
const READ_MARK_BYTES: usize = 16;

request! {
    /// The arguments of [`Cempala::check_messages`](crate::Cempala::check_messages).
    pub struct CheckMessagesRequest {
        required {}
        optional {
            /// Wait this long for mail.
            wait_seconds: f64,
            /// Preview what is unresolved; marks nothing.
            peek: bool,
            /// Unix ms; includes read mail.
            since: f64,
            /// Only this thread.
            #[schemars(description = "")]
            thread_id: String,
            /// Fetch this one.
            ///
            /// Its sender gets each recipient's copy, with that recipient's receipt.
            message_id: String,
            /// The last reply's next_offset.
            ///
            /// With `message_id` it counts bytes of the content; with `since` or `peek`, messages.
            offset: u64,
            /// At most this many messages.
            #[schemars(description = "")]
            limit: u32,
            /// Whose mail; by default the caller's.
            #[schemars(description = "")]
            agent_id: String,
        }
    }
}

request! {
    /// The arguments of [`Cempala::ack_message`](crate::Cempala::ack_message).
    pub struct AckMessageRequest {
        required {
            /// A message sent to the caller that owes no answer.
            #[schemars(description = "")]
            message_id: String,
        }
        optional {
            /// Whose mail; by default the caller's.
            #[schemars(description = "")]
            agent_id: String,
        }
    }
}

record! {
    /// A message that needs nothing more.
    pub struct Acknowledged {
        /// Its id.
        pub message_id: String,
        /// Always `resolved`.
        pub receipt: Receipt,
    }
}

pub(in crate::ops) async fn check_messages(call: &Call<'_>, request: CheckMessagesRequest) -> Result<Vec<Message>> {
    let reader = call.act_as("agent_id", request.agent_id.as_deref())?;
    let is_peek = request.peek.unwrap_or(false);
    let offset = request.offset.unwrap_or(0);
    if let Some(id) = &request.message_id {
        let id = whole_id(call, id)?;
        return call.finish(|db| one_message(call, db, &reader, &id, offset, is_peek)).await;
    }
    let query = match request.since {
        Some(since) => MailQuery::Since(since.ceil() as i64),
        None if is_peek => MailQuery::Unresolved,
        None if offset == 0 => MailQuery::Unread,
        None => {
            let advice = "pass message_id too for the rest of a message, or no offset for more unread mail";
            return Err(Error::invalid_input(format!("offset alone pages nothing; {advice}")));
        }
    };
    if request.limit == Some(0) {
        return Err(Error::invalid_input("limit must be 1 or more"));
    }
    let mut waiter = Waiter::new(call, call.deadline(request.wait_seconds, 0.0));
    if !waiter.is_over() {
        call.cempala.report_progress(None, "waiting for mail");
    }
    loop {
        let is_last_try = waiter.is_over();
        let is_last = |page: &Vec<Message>| is_last_try || !page.is_empty();
        let page = call.transact(|db| page(call, db, &reader, query, &request), is_last).await?;
        if is_last(&page) {
            return Ok(page);
        }
        waiter.sleep(None).await;
    }
}

/// As many messages as fit, or the start of the first. Only those are marked read.
fn page(
    call: &Call,
    db: &Db,
    reader: &Reader,
    query: MailQuery,
    request: &CheckMessagesRequest,
) -> Result<Vec<Message>> {
    let is_peek = request.peek.unwrap_or(false);
    let skip = request.offset.unwrap_or(0);
    let limit = request.limit.map_or(usize::MAX, |limit| limit as usize);
    if matches!(query, MailQuery::Unread) {
        db.sweep_if_inbox_has_news(reader)?;
    } else {
        db.sweep_for(reader)?;
    }

    let mut letters = Vec::new();
    let mut room = call.room();
    let mut has_more = false;
    db.scan_mail(reader, query, request.thread_id.as_deref(), skip, |mut letter| {
        if is_peek {
            letter.message = paging::preview(letter.message, PREVIEW_BYTES);
        }
        let size = if call.room() == usize::MAX { 0 } else { size_in_reply(&letter.message, room) };
        let is_too_large = size > room && !letters.is_empty();
        has_more = letters.len() >= limit || is_too_large;
        if has_more {
            return ControlFlow::Break(());
        }
        room = room.saturating_sub(size);
        letters.push(letter);
        ControlFlow::Continue(())
    })?;
    if has_more && !matches!(query, MailQuery::Unread) {
        call.set_next_offset(Some(skip + letters.len() as u64));
    }
    if room == 0
        && let [only] = letters.as_mut_slice()
    {
        paging::fit_message(&mut only.message, 0, call.room())?;
    }
    if !is_peek {
        for letter in &mut letters {
            db.advance(letter, Receipt::Read)?;
        }
    }
    Ok(letters.into_iter().map(|letter| letter.message).collect())
}

/// One whose text alone is past `room` is not written out to be measured.
fn size_in_reply(message: &Message, room: usize) -> usize {
    if message.content.len() > room { message.content.len() } else { text::json(message).len() + READ_MARK_BYTES }
}

/// The reader's copy if it has one. Its sender gets every recipient's.
fn one_message(call: &Call, db: &Db, reader: &Reader, id: &str, offset: u64, is_peek: bool) -> Result<Vec<Message>> {
    let (mut first, mut others) = copies_of(db, id)?;
    db.sweep_for(reader)?;
    if let Some(own) = own_copy(db, reader, &first.message.id)? {
        first = own;
        others.clear();
        if !is_peek {
            db.advance(&mut first, Receipt::Read)?;
        }
    }
    let is_sender = first.message.from_agent == reader.agent;
    if !is_sender {
        others.clear();
    }
    // The other copies are there for their receipts, so the text is given once.
    let mut receipts: Vec<_> = others.into_iter().map(|copy| paging::preview(copy.message, 0)).collect();
    let mut for_receipts = call.room() / 2;
    paging::keep_fitting(&mut receipts, &mut for_receipts);
    paging::fit_message(&mut first.message, offset, call.room() / 2 + for_receipts)?;
    call.set_next_offset(first.message.next_offset);
    Ok([first.message].into_iter().chain(receipts).collect())
}

pub(in crate::ops) async fn ack_message(call: &Call<'_>, request: AckMessageRequest) -> Result<Acknowledged> {
    let reader = call.act_as("agent_id", request.agent_id.as_deref())?;
    let id = whole_id(call, &request.message_id)?;
    call.announce(|db| {
        let _exists = first_copy(db, &id)?;
        db.sweep_for(&reader)?;
        let Some(mut copy) = own_copy(db, &reader, &id)? else {
            return Err(Error::forbidden(format!("message {id} was not sent to you, so it needs nothing from you")));
        };
        if copy.message.owed == Some(Owed::Answer) {
            return Err(Error::invalid_state(format!("message {id} owes an answer; call send_message with reply_to")));
        }
        if copy.message.receipt < Receipt::Resolved {
            db.advance(&mut copy, Receipt::Resolved)?;
            db.record_event(&copy.workspace, "acknowledged", reader.name(), &id)?;
        }
        Ok(Acknowledged { message_id: copy.message.id, receipt: Receipt::Resolved })
    })
    .await
}
