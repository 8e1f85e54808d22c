//! Mail: who sees it, and each recipient's receipt.

use std::ops::ControlFlow;

use rusqlite::{Params, Row, ToSql};

use super::{Db, if_readable, signed};
use crate::{Error, Message, MessageKind, Owed, Receipt, Result, now, text};

/// Who is asking, and from where.
#[derive(Clone, Debug)]
pub(crate) struct Reader {
    pub agent: String,
    /// Empty for a caller with no session.
    pub session: String,
    pub workspace: String,
    pub is_worker: bool,
}

impl Reader {
    /// The name that peers see.
    pub fn name(&self) -> &str {
        if self.session.is_empty() { &self.agent } else { &self.session }
    }

    /// Whether it may be shown this copy of a message.
    pub fn may_see(&self, message: &Message) -> bool {
        let is_own = |session: &Option<String>| session.as_ref() == Some(&self.session);
        !self.is_worker || is_own(&message.from_session) || is_own(&message.to_session)
    }
}

pub(crate) struct NewMessage<'a> {
    pub id: &'a str,
    pub from: &'a Reader,
    pub thread_id: Option<&'a str>,
    pub kind: MessageKind,
    pub owed: Option<Owed>,
    pub subject: Option<&'a str>,
    pub content: &'a str,
    pub reply_to: Option<&'a str>,
    pub idempotency_key: Option<&'a str>,
}

/// Which idle session a message may wake.
pub(crate) enum MayWake {
    Nobody,
    AnySession,
    Only(String),
}

impl MayWake {
    pub fn allows(&self, session: &str) -> bool {
        match self {
            Self::Nobody => false,
            Self::AnySession => true,
            Self::Only(id) => id == session,
        }
    }

    fn as_column(&self) -> Option<&str> {
        match self {
            Self::Nobody => None,
            Self::AnySession => Some(""),
            Self::Only(id) => Some(id),
        }
    }
}

/// One recipient's copy, with what only the notebook needs to know of it.
pub(crate) struct Letter {
    pub seq: i64,
    pub workspace: String,
    pub message: Message,
}

#[derive(Clone, Copy)]
pub(crate) enum MailQuery {
    Unread,
    /// Unread, and past this place in the notebook.
    UnreadAfter(i64),
    /// Unread, or still owing something.
    Unresolved,
    /// Read or not, from this time on.
    Since(i64),
}

pub(crate) struct MailFilter<'a> {
    pub to_agent: &'a str,
    /// Empty for all of the agent's mail.
    pub to_session: &'a str,
    /// Unread, or still owing something.
    pub is_open_only: bool,
    pub thread_id: Option<&'a str>,
    pub limit: u32,
}

macro_rules! letters {
    ($($rest:expr),*) => {
        concat!(
            "SELECT seq, workspace, id, from_agent, nullif(from_session, ''), to_agent, nullif(to_session, ''), thread_id,
                    kind, owed, reply_to, superseded_by, created_at, offered_at, read_at, resolved_at, subject, content
             FROM messages AS m ",
            $($rest),*
        )
    };
}

/// Whether row `m` is for the reader ?1 (agent), ?2 (session), ?3 (workspace), ?4 (worker). Mail is kept for the open
/// session that it names, or else for the agent's other sessions in the sender's workspace; failing both, anyone's.
/// A worker gets only what names its session.
macro_rules! is_for_reader {
    () => {
        " m.to_agent = ?1 AND (m.to_session = ?2 AND ?2 <> ''
            OR NOT ?4 AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = m.to_session)
            AND (m.workspace = ?3 AND (m.from_session <> ?2 OR ?2 = '')
              OR NOT EXISTS (
                SELECT 1 FROM sessions WHERE agent = ?1 AND workspace = m.workspace AND id <> ?2 AND task_id IS NULL))) "
    };
}

/// The reader's mail that passes `$filter`, after the first ?6.
macro_rules! page {
    ($index:literal, $filter:literal, $order:literal) => {
        letters!(
            "INDEXED BY ",
            $index,
            " WHERE",
            is_for_reader!(),
            "AND ",
            $filter,
            " ORDER BY ",
            $order,
            " LIMIT -1 OFFSET ?6"
        )
    };
}

/// The mail of agent ?1, or of its session ?2.
macro_rules! listed {
    ($index:literal, $rest:literal) => {
        letters!("INDEXED BY ", $index, " WHERE to_agent = ?1 AND (?2 = '' OR to_session IN ('', ?2)) AND ", $rest)
    };
}

fn letter(row: &Row) -> rusqlite::Result<Letter> {
    let offered_at: Option<i64> = row.get(13)?;
    let read_at: Option<i64> = row.get(14)?;
    let resolved_at: Option<i64> = row.get(15)?;
    let receipt = if resolved_at.is_some() {
        Receipt::Resolved
    } else if read_at.is_some() {
        Receipt::Read
    } else if offered_at.is_some() {
        Receipt::Offered
    } else {
        Receipt::Queued
    };
    let message = Message {
        id: row.get(2)?,
        from_agent: row.get(3)?,
        from_session: row.get(4)?,
        to_agent: row.get(5)?,
        to_session: row.get(6)?,
        thread_id: row.get(7)?,
        // Mail of an unknown kind is handed out as a note. Left out, it would count as unread for ever.
        kind: if_readable(row.get(8))?.unwrap_or(MessageKind::Note),
        owed: if_readable(row.get(9))?.flatten(),
        reply_to: row.get(10)?,
        superseded_by: row.get(11)?,
        created_at: row.get(12)?,
        receipt,
        read_at,
        subject: row.get(16)?,
        content: row.get(17)?,
        next_offset: None,
    };
    Ok(Letter { seq: row.get(0)?, workspace: row.get(1)?, message })
}

/// The queries for ids that start with `part`, and for those that end with it. Each gives up to two. They take the part
/// as ?1, and as ?2 a session that must have sent or been sent the message, or null.
pub(super) fn id_queries(part: &str) -> [String; 2] {
    let by_start = "messages_by_id WHERE id >= ?1 AND id < ?1 || '~'";
    let mut by_end =
        "messages_by_id_ending WHERE substr(id, -length(?1)) = ?1 AND substr(id, -4) = substr(?1, -4)".to_owned();
    if part.chars().count() >= 8 {
        by_end += " AND substr(id, -8, 4) = substr(?1, -8, 4)";
    }
    [by_start, &by_end].map(|search| {
        format!(
            "SELECT DISTINCT id FROM messages INDEXED BY {search}
             AND (?2 IS NULL OR ?2 IN (from_session, to_session)) LIMIT 2"
        )
    })
}

fn several_match(part: &str) -> Error {
    Error::invalid_input(format!("several messages start or end with {part:?}; give more of the id"))
}

impl Db<'_> {
    /// Stores one recipient's copy. `to_session` is empty for mail to an agent.
    pub fn post(&self, message: &NewMessage, to_agent: &str, to_session: &str, may_wake: &MayWake) -> Result<()> {
        let NewMessage { id, from, thread_id, kind, owed, subject, content, reply_to, idempotency_key } = message;
        let Reader { agent, session, workspace, .. } = from;
        let sql =
            "INSERT INTO messages (id, from_agent, from_session, workspace, to_agent, to_session, thread_id, kind,
                                         owed, subject, content, reply_to, idempotency_key, created_at, may_wake)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let values = (
            id,
            agent,
            session,
            workspace,
            to_agent,
            to_session,
            thread_id,
            kind,
            owed,
            subject,
            content,
            reply_to,
            idempotency_key,
            now(),
            may_wake.as_column(),
        );
        self.run(sql, values).map(drop)
    }

    /// Gives a new session what was sent to `all` while nobody else was in its workspace.
    pub fn adopt_workspace_mail(&self, reader: &Reader) -> Result<()> {
        self.run(
            "UPDATE messages INDEXED BY messages_unread SET to_agent = ?, to_session = ?
             WHERE to_agent = 'all' AND read_at IS NULL AND workspace = ?",
            [&reader.agent, &reader.session, &reader.workspace],
        )
        .map(drop)
    }

    /// Leaves for the next session the handoffs to `all` that a closed one had, and that nobody has seen.
    pub(super) fn pass_on_handoffs(&self, agent: &str, session: &str) -> Result<()> {
        self.run(
            "UPDATE messages AS m INDEXED BY messages_unread SET to_agent = 'all', to_session = ''
             WHERE to_agent = ? AND read_at IS NULL AND to_session = ? AND kind = 'handoff' AND owed IS NULL
               AND NOT EXISTS (SELECT 1 FROM messages WHERE id = m.id
                               AND (to_agent = 'all' OR coalesce(offered_at, read_at) IS NOT NULL))",
            [agent, session],
        )
        .map(drop)
    }

    /// Whether mail past a place in the notebook may wake the reader. After this it may wake nobody.
    pub(super) fn take_waking_mail(&self, reader: &Reader, after: i64) -> Result<bool> {
        let Reader { agent, session, workspace, is_worker } = reader;
        let sql = concat!(
            "UPDATE messages AS m INDEXED BY messages_unread SET may_wake = NULL WHERE",
            is_for_reader!(),
            "AND read_at IS NULL AND seq > ?5 AND offered_at IS NULL AND may_wake IN ('', ?2)"
        );
        Ok(self.run(sql, (agent, session, workspace, is_worker, after))? > 0)
    }

    /// Mail that is kept for a session that has ended counts only after [`Self::sweep_for`].
    pub fn count_unread(&self, reader: &Reader) -> Result<u64> {
        let Reader { agent, session, workspace, is_worker } = reader;
        let sql = concat!("SELECT sum(messages) FROM unread AS m WHERE", is_for_reader!());
        self.value(sql, (agent, session, workspace, is_worker)).map(i64::unsigned_abs)
    }

    /// Hands the reader's mail to `take`, oldest first, until it breaks.
    pub fn scan_mail(
        &self,
        reader: &Reader,
        query: MailQuery,
        thread: Option<&str>,
        skip: u64,
        take: impl FnMut(Letter) -> ControlFlow<()>,
    ) -> Result<()> {
        let Reader { agent, session, workspace, is_worker } = reader;
        if matches!(query, MailQuery::Unread | MailQuery::UnreadAfter(_)) && self.count_unread(reader)? == 0 {
            return Ok(());
        }
        let sql = match (query, thread) {
            (MailQuery::Unread, _) => {
                page!("messages_unread", "read_at IS NULL AND (?5 IS NULL OR thread_id = ?5)", "seq")
            }
            (MailQuery::UnreadAfter(_), _) => {
                page!("messages_unread", "read_at IS NULL AND ?5 IS NULL AND seq > ?7", "seq")
            }
            (MailQuery::Since(_), None) => {
                page!("messages_by_time", "?5 IS NULL AND created_at >= ?7", "created_at, seq")
            }
            (MailQuery::Since(_), _) => {
                page!("messages_by_thread", "thread_id = ?5 AND created_at >= ?7", "created_at, seq")
            }
            (MailQuery::Unresolved, _) => concat!(
                letters!("INDEXED BY messages_owed WHERE", is_for_reader!()),
                "AND owed IS NOT NULL AND read_at IS NOT NULL AND (?5 IS NULL OR thread_id = ?5) UNION ALL ",
                page!("messages_unread", "read_at IS NULL AND (?5 IS NULL OR thread_id = ?5)", "seq")
            ),
        };
        let skip = signed(skip);
        let mut params: Vec<&dyn ToSql> = vec![agent, session, workspace, is_worker, &thread, &skip];
        if let MailQuery::Since(start) | MailQuery::UnreadAfter(start) = &query {
            params.push(start);
        }
        self.scan(sql, params.as_slice(), take)
    }

    /// Hands a workspace's standing decisions or its handoffs to `take`, newest first, until it breaks.
    pub fn scan_standing(
        &self,
        workspace: &str,
        kind: MessageKind,
        take: impl FnMut(Letter) -> ControlFlow<()>,
    ) -> Result<()> {
        let sql = letters!(
            "INDEXED BY messages_standing WHERE workspace = ? AND kind = ? AND (kind = 'decision' OR kind = 'handoff')
             AND superseded_by IS NULL AND seq = (SELECT min(seq) FROM messages WHERE id = m.id) ORDER BY seq DESC"
        );
        self.scan(sql, (workspace, kind), take)
    }

    fn scan(&self, sql: &str, params: impl Params, mut take: impl FnMut(Letter) -> ControlFlow<()>) -> Result<()> {
        self.explain(self.connection.prepare_cached(sql).and_then(|mut query| {
            let mut rows = query.query(params)?;
            while let Some(row) = rows.next()? {
                if let Some(letter) = if_readable(letter(row))?
                    && take(letter).is_break()
                {
                    break;
                }
            }
            Ok(())
        }))
    }

    /// Newest first, whichever session it is kept for.
    pub fn list_mail(&self, filter: &MailFilter) -> Result<Vec<Letter>> {
        let MailFilter { to_agent, to_session, is_open_only, thread_id, limit } = filter;
        let sql = match (is_open_only, thread_id) {
            (true, _) => concat!(
                listed!("messages_unread", "read_at IS NULL AND (?3 IS NULL OR thread_id = ?3) UNION ALL "),
                listed!("messages_owed", "owed IS NOT NULL AND read_at IS NOT NULL AND (?3 IS NULL OR thread_id = ?3)"),
                " ORDER BY seq DESC LIMIT ?4"
            ),
            (false, None) => listed!("messages_by_time", "?3 IS NULL ORDER BY created_at DESC, seq DESC LIMIT ?4"),
            (false, _) => listed!("messages_by_thread", "thread_id = ?3 ORDER BY created_at DESC, seq DESC LIMIT ?4"),
        };
        self.all(sql, (to_agent, to_session, thread_id, limit), letter)
    }

    /// Newest first. Found through the workspace's latest events, so that history costs nothing.
    pub fn recent_mail<T>(&self, workspace: &str, limit: u32, keep: impl Fn(Letter) -> T) -> Result<Vec<T>> {
        // The places are found first, so that no long text is sorted.
        let sql = letters!(
            "WHERE seq IN (SELECT seq FROM messages INDEXED BY messages_by_id WHERE id IN (
               SELECT about FROM (SELECT kind, about FROM events WHERE workspace = ?1 ORDER BY cursor DESC LIMIT 1000)
               WHERE kind IN ('note', 'question', 'request', 'decision', 'answer', 'handoff') LIMIT ?2))
             ORDER BY seq DESC LIMIT ?2"
        );
        self.all(sql, (workspace, limit), |row| letter(row).map(&keep))
    }

    /// The id of the one message that starts or ends with `part`, of four characters or more; failing that, `part`.
    /// Ids begin with the time, so it is their ends that differ. A worker finds only its own.
    pub fn message_id(&self, reader: &Reader, part: &str) -> Result<String> {
        let part = text::head(part.trim(), 80).to_ascii_lowercase();
        if reader.is_worker {
            return self.workers_message_id(reader, &part);
        }
        if !(4..uuid::fmt::Hyphenated::LENGTH).contains(&part.len()) {
            return Ok(part);
        }
        let mut ids = self.ids_by_part(&part, None)?;
        if ids.len() > 1 && self.copies(&part)?.is_empty() {
            return Err(several_match(&part));
        }
        Ok(if ids.len() == 1 { ids.remove(0) } else { part })
    }

    /// The answer is the same whether another's message has this id or none does.
    fn workers_message_id(&self, worker: &Reader, part: &str) -> Result<String> {
        let mut ids = if part.len() < 4 { Vec::new() } else { self.ids_by_part(part, Some(&worker.session))? };
        match ids.pop() {
            Some(id) if ids.is_empty() => Ok(id),
            Some(_) => Err(several_match(part)),
            None => Err(Error::forbidden(format!(
                "a worker sees only mail that it sent or was sent, and {part:?} is neither; use an id that \
                 check_messages gave"
            ))),
        }
    }

    fn ids_by_part(&self, part: &str, session: Option<&str>) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for sql in id_queries(part) {
            ids.extend(self.all(&sql, (part, session), |row| row.get::<_, String>(0))?);
        }
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// Every recipient's copy of a message.
    pub fn copies(&self, id: &str) -> Result<Vec<Letter>> {
        self.all_or_fail(letters!("WHERE id = ? ORDER BY seq"), [id], letter)
    }

    /// The copy that is for this reader, preferring one that names its session.
    pub fn copy_for(&self, reader: &Reader, id: &str) -> Result<Option<Letter>> {
        let Reader { agent, session, workspace, is_worker } = reader;
        let sql =
            letters!("INDEXED BY messages_by_id WHERE id = ?5 AND", is_for_reader!(), "ORDER BY to_session <> ?2");
        self.one(sql, (agent, session, workspace, is_worker, id), letter)
    }

    /// An answer can be sent to someone else than the asker, and a worker is not shown that.
    pub fn first_answer(&self, asker: &Reader, id: &str) -> Result<Option<Letter>> {
        let sql = letters!("WHERE reply_to = ?1 AND (NOT ?2 OR to_session = ?3) ORDER BY seq");
        self.one(sql, (id, asker.is_worker, &asker.session), letter)
    }

    /// The first copy of what this sender has sent under this key.
    pub fn sent_with_key(&self, from_agent: &str, key: &str) -> Result<Option<Letter>> {
        self.one(letters!("WHERE from_agent = ? AND idempotency_key = ? ORDER BY seq"), [from_agent, key], letter)
    }

    /// Moves a receipt forward, never back, in the notebook and in `letter`.
    pub fn advance(&self, letter: &mut Letter, to: Receipt) -> Result<()> {
        let message = &mut letter.message;
        let at = now();
        if to <= message.receipt {
            return Ok(());
        }
        let sql = match to {
            Receipt::Queued | Receipt::Offered => "UPDATE messages SET offered_at = ?2 WHERE seq = ?1",
            Receipt::Read => "UPDATE messages SET read_at = ?2 WHERE seq = ?1",
            Receipt::Resolved => {
                message.owed = None;
                "UPDATE messages SET read_at = coalesce(read_at, ?2), resolved_at = ?2, owed = NULL WHERE seq = ?1"
            }
        };
        message.receipt = to;
        if to >= Receipt::Read {
            message.read_at.get_or_insert(at);
        }
        self.run(sql, (letter.seq, at)).map(drop)
    }

    /// A decision that has been replaced no longer owes an acknowledgement.
    pub fn supersede(&self, old: &str, new: &str) -> Result<()> {
        self.run("UPDATE messages SET superseded_by = ?, owed = NULL WHERE id = ?", [new, old]).map(drop)
    }
}
