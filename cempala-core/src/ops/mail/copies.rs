//! Finding a message by its id. Each recipient has a copy of its own.

use crate::ops::call::Call;
use crate::store::{Db, Letter, Reader};
use crate::{Error, Result, text};

/// The id that `part` abbreviates. The search can be long, so it comes before the write.
pub(super) fn whole_id(call: &Call, part: &str) -> Result<String> {
    let me = call.me()?;
    call.read(|db| db.message_id(&me, part))
}

/// The first copy of a message, and the others.
pub(super) fn copies_of(db: &Db, id: &str) -> Result<(Letter, Vec<Letter>)> {
    let mut copies = db.copies(id)?.into_iter();
    let Some(first) = copies.next() else {
        let id = text::clip(id, 80);
        return Err(Error::not_found(format!("message {id:?} was not found; use an id that check_messages gave")));
    };
    Ok((first, copies.collect()))
}

pub(in crate::ops) fn first_copy(db: &Db, id: &str) -> Result<Letter> {
    let (first, _others) = copies_of(db, id)?;
    Ok(first)
}

/// The reader's copy. Named by its id, mail to an agent is any of its sessions' to deal with, except the sender's.
pub(in crate::ops) fn own_copy(db: &Db, reader: &Reader, id: &str) -> Result<Option<Letter>> {
    if let Some(copy) = db.copy_for(reader, id)? {
        return Ok(Some(copy));
    }
    if reader.is_worker {
        return Ok(None);
    }
    let is_to_agent = |Letter { message, .. }: &Letter| {
        message.to_agent == reader.agent
            && message.to_session.is_none()
            && message.from_session.as_ref() != Some(&reader.session)
    };
    Ok(db.copies(id)?.into_iter().find(is_to_agent))
}
