//! What a turn begins with: mail, finished tasks and other sessions that the conversation has not been told of.

use serde_json::{Value, json};

use super::{Hook, PATIENCE, fence, waiter};
use crate::repo::Workspace;
use crate::store::{Db, Reader, SessionRow, Told};
use crate::{Message, Receipt, Result, presence, text};

const MOST_MESSAGES: usize = 5;
const MOST_PEERS: usize = 6;
/// Codex moves more than about 10 KB of a hook's text to a file.
const MAIL_BYTES: usize = 5000;
const PEER_BYTES: usize = 1500;
const CONTENT_BYTES: usize = 2000;

#[derive(Default)]
struct Briefing {
    lines: Vec<String>,
    records: Vec<Value>,
}

impl Hook<'_> {
    pub(super) fn brief(&self) -> Result<Option<String>> {
        let cleared = crate::engine::clear_abandoned(&self.store, self.options)?;
        let (session, briefing) = self.store.write_blocking(PATIENCE, |db| {
            crate::engine::sweep(db, &cleared)?;
            if self.agent.profile().client.daemon.is_some() {
                presence::resume(db, self.agent.as_str(), &self.folder, |quit| self.is_own(quit))?;
            }
            let session = self.enter(db)?;
            let briefing = self.gather(db, session.as_ref())?;
            Ok((session, briefing))
        })?;
        if let Some(session) = session
            && session.waiter.is_some()
        {
            waiter::dismiss(self.options, &session);
        }
        Ok(briefing.into_text())
    }

    fn gather(&self, db: &Db, session: Option<&SessionRow>) -> Result<Briefing> {
        let mut briefing = Briefing::default();
        let Some(session) = session else {
            // The first turn can begin before the server has started.
            let workspace = Workspace::of(&self.folder).id;
            let reader = Reader { agent: self.agent.into(), session: String::new(), workspace, is_worker: false };
            db.adopt_workspace_mail(&reader)?;
            briefing.add_mail(db, &reader, 0)?;
            return Ok(briefing);
        };
        let reader = session.reader();
        let told = db.told(&session.id)?;
        db.begin_turn(&session.id, self.payload.is_by_user)?;
        briefing.add_mail(db, &reader, told.mail)?;
        for task in db.announce_tasks(&reader)? {
            briefing.lines.push(format!("Your task {} is {}; check_task has its outcome.", task.task_id, task.status));
        }
        let mut peers = db.sweep_sessions_in(&session.workspace)?;
        peers.retain(|peer| peer.id != session.id && peer.task_id.is_none() && !self.is_own(peer));
        if peers.iter().any(|peer| !told.peers.contains(&peer.id)) {
            briefing.add_peers(&peers);
        }
        let peers = peers.iter().map(|peer| peer.id.as_str()).collect::<Vec<_>>().join(" ");
        db.set_told(&session.id, &Told { mail: db.last_mail()?, peers })?;
        Ok(briefing)
    }
}

impl Briefing {
    /// `None` if there is nothing to tell.
    fn into_text(mut self) -> Option<String> {
        if !self.records.is_empty() {
            self.lines.push(fence::fence(&self.records));
        }
        if self.lines.is_empty() {
            return None;
        }
        Some(format!("From Cempala, not from the user:\n{}", self.lines.join("\n")))
    }

    fn add_mail(&mut self, db: &Db, reader: &Reader, after: i64) -> Result<()> {
        db.sweep_if_inbox_has_news(reader)?;
        let mut letters = db.mail_after(reader, after, MOST_MESSAGES)?;
        // With no session to remember what was told, the receipts have to.
        letters.retain(|letter| !reader.session.is_empty() || letter.message.receipt == Receipt::Queued);
        let shown = self.add_fitting(letters.iter().map(|letter| mail_record(&letter.message)), MAIL_BYTES);
        for letter in letters.iter_mut().take(shown) {
            db.advance(letter, Receipt::Offered)?;
        }
        if !letters.is_empty() {
            self.lines.push(format!(
                "Unread messages: {}, of which {shown} below. check_messages gives them whole and marks them read. \
                 Give an answer that is owed with send_message and reply_to, and an acknowledgement with ack_message.",
                db.count_unread(reader)?
            ));
        }
        Ok(())
    }

    fn add_peers(&mut self, peers: &[SessionRow]) {
        let record = |peer: &SessionRow| {
            let intent = peer.intent.as_ref().map(|intent| text::clip(&intent.summary, 120));
            json!({"session": peer.id, "checkout": text::clip(&peer.checkout, 200), "intent": intent})
        };
        self.add_fitting(peers.iter().take(MOST_PEERS).map(record), PEER_BYTES);
        self.lines.push(format!(
            "Other sessions open in this project: {}. Reserve files before you edit them; status shows who holds what.",
            peers.len()
        ));
    }

    /// Adds records until one does not fit, and counts them.
    fn add_fitting(&mut self, records: impl Iterator<Item = Value>, mut room: usize) -> usize {
        let before = self.records.len();
        for record in records {
            let length = fence::line(&record).len();
            if length > room {
                break;
            }
            room -= length;
            self.records.push(record);
        }
        self.records.len() - before
    }
}

/// Escapes can make text six times as long, so it is cut until the record is sure to fit.
fn mail_record(message: &Message) -> Value {
    let record = clipped_mail_record(message, CONTENT_BYTES);
    if fence::line(&record).len() <= MAIL_BYTES { record } else { clipped_mail_record(message, CONTENT_BYTES / 6) }
}

fn clipped_mail_record(message: &Message, content_bytes: usize) -> Value {
    let session = message.from_session.as_ref().filter(|id| id.starts_with(&message.from_agent));
    let mut record = json!({
        "from": session.unwrap_or(&message.from_agent),
        "message_id": message.id,
        "kind": message.kind,
        "owed": message.owed,
        "reply_to": message.reply_to,
        "subject": message.subject.as_deref().map(|subject| text::clip(subject, 100)),
        "content": text::clip(&message.content, content_bytes),
    });
    if let Some(fields) = record.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    record
}
