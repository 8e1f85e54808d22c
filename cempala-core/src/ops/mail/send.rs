//! Sending mail, and waiting for an answer.

use super::steer;
use crate::bell::Bell;
use crate::config::Config;
use crate::ops::call::notebook::agent_of_session;
use crate::ops::call::waiter::Waiter;
use crate::ops::call::{Call, arguments, paging};
use crate::store::{Db, Hooks, Letter, NewMessage, Reader, SessionRow, TaskRow};
use crate::{Agent, Error, Message, MessageKind, Owed, Receipt, Result, presence, text};

const MOST_RECIPIENTS: usize = 32;

request! {
    /// The arguments of [`Cempala::send_message`](crate::Cempala::send_message).
    pub struct SendMessageRequest {
        required {
            /// The text.
            #[schemars(description = "")]
            content: String,
        }
        optional {
            /// An agent, a session id, `all` in this project, or a running task's id to steer it.
            to_agent: String,
            /// A question or request owes an answer.
            #[schemars(extend("enum" = ["note", "question", "request", "decision"]))]
            kind: MessageKind,
            /// A line that says what it is about.
            #[schemars(description = "")]
            subject: String,
            /// The message id to answer; needs no to_agent.
            reply_to: String,
            /// A decision's id.
            supersedes: String,
            /// Wait this long for the answer.
            wait_seconds: f64,
            /// Any name that groups messages.
            #[schemars(description = "")]
            thread_id: String,
            /// A retry with the same key sends nothing more.
            #[schemars(description = "")]
            idempotency_key: String,
            /// Who sends; by default the caller.
            #[schemars(description = "")]
            from_agent: String,
        }
    }
}

words! {
    /// When a recipient will learn of a message.
    pub enum Notice {
        /// It is idle, and is being woken.
        Wake = "wake",
        /// Its hooks put the message into its next turn.
        NextTurn = "next_turn",
        /// It is open, and sees `inbox` on its next call to Cempala.
        NextCall = "next_call",
        /// Nobody is there; the mail waits for a session.
        NextSession = "next_session",
    }
}

record! {
    /// Someone that a message can reach.
    pub struct Recipient {
        /// The agent.
        pub agent: String,
        /// Its open session.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub session_id: Option<String>,
        /// When it will learn of the message.
        pub learns: Notice,
    }
}

record! {
    /// A message that has been stored.
    pub struct SentMessage {
        /// Its id.
        pub message_id: String,
        /// Who it can reach. Of one agent's sessions, the first to ask gets it.
        pub recipients: Vec<Recipient>,
        /// It had been sent before under this `idempotency_key`.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub duplicate: bool,
        /// The answer, if one came during the wait.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub answer: Option<Message>,
        /// What to do if nobody is there.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub note: Option<String>,
        /// The ids in use, if nobody has used the recipient's.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub known_agents: Option<Vec<String>>,
    }
}

pub(in crate::ops) enum Address {
    Everyone,
    /// `session` is empty for any of the agent's sessions.
    One {
        agent: String,
        session: String,
    },
}

impl Address {
    pub fn parse(to_agent: &str) -> Result<Self> {
        let id = arguments::identity("to_agent", to_agent)?;
        Ok(match agent_of_session(&id) {
            Some(agent) => Self::One { agent: agent.into(), session: id.clone() },
            None if id == "all" => Self::Everyone,
            None => Self::One { agent: id, session: String::new() },
        })
    }

    fn of_sender(message: &Message) -> Self {
        let own_session = message.from_session.clone().filter(|id| agent_of_session(id) == Some(&message.from_agent));
        Self::One { agent: message.from_agent.clone(), session: own_session.unwrap_or_default() }
    }

    pub fn owed(&self, kind: MessageKind) -> Option<Owed> {
        match (kind, self) {
            (MessageKind::Question | MessageKind::Request, _) => Some(Owed::Answer),
            (MessageKind::Decision | MessageKind::Handoff, Self::One { .. }) => Some(Owed::Acknowledgement),
            _ => None,
        }
    }

    /// The open sessions that mail from `from` is kept for, or else those that might ask for it.
    fn sessions(&self, db: &Db, from: &Reader) -> Result<Vec<SessionRow>> {
        let Self::One { agent, session } = self else {
            let mut here = db.sweep_sessions_in(&from.workspace)?;
            here.retain(|open| open.id != from.session && open.task_id.is_none());
            return Ok(here);
        };
        let mut open = db.sweep_sessions_of(agent, &from.session)?;
        if let Some(named) = open.iter().find(|open| open.id == *session) {
            return Ok(vec![named.clone()]);
        }
        // A worker gets only what names it.
        open.retain(|open| open.task_id.is_none());
        if open.iter().any(|open| open.workspace == from.workspace) {
            open.retain(|open| open.workspace == from.workspace);
        }
        Ok(open)
    }
}

/// Where a message goes.
struct Route<'a> {
    agent: &'a str,
    /// The session that it is kept for, or the task of a worker that has yet to open one. Empty for any session.
    kept_for: String,
    /// The open sessions that it can reach.
    sessions: Vec<SessionRow>,
    is_for_starting_worker: bool,
}

impl<'a> Route<'a> {
    fn of(db: &Db, message: &NewMessage, to: &'a Address) -> Result<Self> {
        let (agent, kept_for) = match to {
            Address::Everyone => ("all", String::new()),
            Address::One { agent, session } => (agent.as_str(), session.clone()),
        };
        let sessions = to.sessions(db, message.from)?;
        let mut route = Self { agent, kept_for, sessions, is_for_starting_worker: false };
        // With none of an agent's own sessions open, someone who has started one worker of it means that worker.
        // A handoff is for whoever comes next.
        let may_mean_worker =
            route.sessions.is_empty() && route.kept_for.is_empty() && message.kind != MessageKind::Handoff;
        if may_mean_worker && let Some(task_id) = db.only_running_task(message.from, agent)? {
            let workers = db.sessions_of(agent, "")?.into_iter().filter(|open| open.task_id.as_ref() == Some(&task_id));
            let worker = workers.min_by_key(|worker| worker.opened_at);
            route.is_for_starting_worker = worker.is_none();
            route.kept_for = worker.as_ref().map_or(task_id, |worker| worker.id.clone());
            route.sessions.extend(worker);
        }
        Ok(route)
    }
}

/// Stores a message, unless it is a `duplicate`, and says who it can reach.
pub(in crate::ops) fn post(db: &Db, message: &NewMessage, to: &Address, duplicate: bool) -> Result<SentMessage> {
    let Route { agent, kept_for, sessions, is_for_starting_worker } = Route::of(db, message, to)?;
    let may_wake = if duplicate { None } else { may_wake(db, message)? };
    if !duplicate {
        match to {
            Address::Everyone if !sessions.is_empty() => {
                sessions.iter().try_for_each(|open| db.post(message, &open.agent, &open.id, may_wake.as_deref()))?
            }
            _ => db.post(message, agent, &kept_for, may_wake.as_deref())?,
        }
        db.record_event(&message.from.workspace, message.kind.as_str(), message.from.name(), message.id)?;
    }
    let mut sent = SentMessage {
        message_id: message.id.into(),
        recipients: Vec::new(),
        duplicate,
        answer: None,
        note: None,
        known_agents: None,
    };
    if is_for_starting_worker {
        sent.recipients.push(Recipient { agent: agent.into(), session_id: None, learns: Notice::NextCall });
    } else if sessions.is_empty() {
        sent.recipients.push(Recipient { agent: agent.into(), session_id: None, learns: Notice::NextSession });
    }
    let mut may_wake = may_wake;
    for open in sessions {
        let is_woken = open.waiter.is_some()
            && may_wake.as_ref().is_some_and(|only| only.is_empty() || *only == open.id)
            && presence::can_be_woken(
                &open,
                &if open.terminals.is_empty() { Vec::new() } else { db.sessions_of(&open.agent, "")? },
            );
        // An agent's sessions share one copy, so one of them is enough.
        may_wake.take_if(|_| is_woken && matches!(to, Address::One { .. }));
        let learns = match open.hooks {
            _ if is_woken => Notice::Wake,
            Some(Hooks::Attended) => Notice::NextTurn,
            _ => Notice::NextCall,
        };
        if is_woken || sent.recipients.len() < MOST_RECIPIENTS {
            sent.recipients.push(Recipient { agent: open.agent, session_id: Some(open.id), learns });
        }
    }
    Ok(sent)
}

/// The session that a message may wake, or empty for any. A worker wakes only the session that started it.
fn may_wake(db: &Db, message: &NewMessage) -> Result<Option<String>> {
    match message.kind {
        MessageKind::Note | MessageKind::Decision | MessageKind::Handoff => Ok(None),
        _ if message.from.is_worker => db.starter_of(&message.from.session),
        _ => Ok(Some(String::new())),
    }
}

fn wake(call: &Call, recipients: &mut [Recipient]) {
    for to in recipients.iter_mut().filter(|to| to.learns == Notice::Wake) {
        to.session_id.iter().for_each(|session| Bell::of_session(call.options(), session).ring());
        // A waiter from before waking was switched off leaves when it hears the bell.
        if !call.notebook.config.wake {
            to.learns = Notice::NextTurn;
        }
    }
}

pub(in crate::ops) fn new_message_id() -> String {
    // Ids in order of time keep the index of ids appending, however large it is.
    uuid::Uuid::now_v7().to_string()
}

/// The id that `part` abbreviates. The search can be long, so it comes before the write.
pub(super) fn whole_id(call: &Call, part: &str) -> Result<String> {
    let me = call.me()?;
    call.read(|db| db.message_id(&me, part))
}

/// Every copy of a message, of which there is at least one.
pub(in crate::ops) fn copies_of(db: &Db, id: &str) -> Result<(Letter, Vec<Letter>)> {
    let mut copies = db.copies(id)?.into_iter();
    let missing = || {
        Error::not_found(format!("message {:?} was not found; use an id that check_messages gave", text::clip(id, 80)))
    };
    Ok((copies.next().ok_or_else(missing)?, copies.collect()))
}

pub(in crate::ops) async fn send_message(call: &Call<'_>, mut request: SendMessageRequest) -> Result<SentMessage> {
    let from = call.act_as("from_agent", request.from_agent.as_deref())?;
    arguments::check_text("content", &request.content)?;
    for (name, label) in [
        ("subject", &request.subject),
        ("thread_id", &request.thread_id),
        ("idempotency_key", &request.idempotency_key),
    ] {
        arguments::check_label(name, label.as_deref())?;
    }
    for id in request.reply_to.iter_mut().chain(&mut request.supersedes) {
        *id = whole_id(call, id)?;
    }
    if let (Some(task_id), Some(key)) = (&call.participant()?.worker_of, &mut request.idempotency_key) {
        // Keys belong to an agent, and a worker's must not meet those of the agent's other sessions.
        *key = format!("{task_id}/{key}");
    }
    let mut waiter = Waiter::new(call, call.deadline(request.wait_seconds, 0.0));
    let send = |db: &Db| {
        let task = request.to_agent.as_deref().map(|to| steer::addressed_task(db, &from, to)).transpose()?.flatten();
        let steers = task.is_some() && request.reply_to.is_none();
        if let Some(task) = task.as_ref().filter(|_| steers) {
            let subject = request.subject.as_deref().unwrap_or_default();
            steer::judge(call, &from, task, &format!("{subject}\n{}", request.content))?;
        }
        let mut sent = store(db, &from, &request, task.as_ref())?;
        advise_if_absent(db, &from, &mut sent, &call.notebook.config)?;
        let will_wait = !steers && !waiter.is_over() && (sent.duplicate || could_be_answered(db, &sent)?);
        Ok((sent, will_wait))
    };
    let (mut sent, will_wait) = call.transact(send, |(_, will_wait)| !will_wait).await?;
    call.notebook.bell.ring();
    wake(call, &mut sent.recipients);
    if !will_wait {
        return Ok(sent);
    }

    call.cempala.report_progress(None, "waiting for an answer");
    let id = sent.message_id.clone();
    let is_settled = |db: &Db| {
        Ok(db.first_answer(&from, &id)?.is_some()
            || db.copies(&id)?.iter().all(|copy| copy.message.receipt == Receipt::Resolved))
    };
    while !call.read(is_settled)? && waiter.sleep(None).await {}
    let room = call.room().saturating_sub(text::json(&sent).len());
    let collect = call.finish(|db| {
        let Some(mut answer) = db.first_answer(&from, &id)? else { return Ok(None) };
        if answer.message.to_agent == from.agent {
            db.advance(&mut answer, Receipt::Read)?;
        }
        paging::fit_message(&mut answer.message, 0, room).map(|()| Some(answer.message))
    });
    // The message is sent whatever happens now, and an answer that cannot be collected stays unread.
    sent.answer = collect.await.unwrap_or_default();
    Ok(sent)
}

/// Says what else the sender can do, where the message waits for a session to open.
fn advise_if_absent(db: &Db, from: &Reader, sent: &mut SentMessage, config: &Config) -> Result<()> {
    let [Recipient { agent, learns: Notice::NextSession, .. }] = sent.recipients.as_slice() else { return Ok(()) };
    let can_be_started = agent == "all" || config.agents.named(agent).is_some();
    let advice = if db.sessions_of(agent, &from.session)?.iter().any(|open| open.task_id.is_some()) {
        " To reach a worker, send to its task's id."
    } else if !from.is_worker && can_be_started {
        " To have it done now, use dispatch."
    } else {
        ""
    };
    let who = if agent == "all" { "other" } else { agent };
    sent.note = Some(format!("No {who} session is open, so this waits for the next one.{advice}"));
    if !can_be_started && !db.is_known_identity(agent)? {
        sent.known_agents = Some(db.known_identities(config.agents.all())?);
    }
    Ok(())
}

/// Waiting is pointless only when it is certain that the recipient is not there. A client that Cempala does not know
/// may go by any name, and a person or a script needs no session to answer.
fn could_be_answered(db: &Db, sent: &SentMessage) -> Result<bool> {
    let is_absent =
        |to: &Recipient| to.learns == Notice::NextSession && (to.agent == "all" || Agent::named(&to.agent).is_some());
    Ok(!sent.recipients.iter().all(is_absent)
        || db.all_sessions()?.iter().any(|open| Agent::named(&open.agent).is_none()))
}

/// `task` is the one that `to_agent` names.
fn store(db: &Db, from: &Reader, request: &SendMessageRequest, task: Option<&TaskRow>) -> Result<SentMessage> {
    let original = request.reply_to.as_deref().map(|id| copies_of(db, id)).transpose()?.map(|(first, _)| first);
    let to = match (&request.to_agent, &original) {
        (None, None) => return Err(Error::invalid_input("send_message needs to_agent, or reply_to")),
        (Some(to), Some(asked)) if task.is_some() || crate::agents::agent_id(to) == asked.message.from_agent => {
            Address::of_sender(&asked.message)
        }
        (Some(to), _) => Address::parse(to)?,
        (None, Some(asked)) => Address::of_sender(&asked.message),
    };
    let kind = match (request.kind, &original, &request.supersedes) {
        (None | Some(MessageKind::Decision), _, Some(_)) => MessageKind::Decision,
        (Some(_), _, Some(_)) => return Err(Error::invalid_input("only a decision can supersede; leave out kind")),
        (None | Some(MessageKind::Answer | MessageKind::Note), Some(_), None) => MessageKind::Answer,
        (Some(MessageKind::Answer | MessageKind::Handoff), ..) => {
            return Err(Error::invalid_input("write an answer with reply_to, and a handoff with hand_off"));
        }
        (kind, ..) => kind.unwrap_or(MessageKind::Note),
    };
    let earlier =
        request.idempotency_key.as_deref().map(|key| db.sent_with_key(&from.agent, key)).transpose()?.flatten();
    let id = earlier.as_ref().map_or_else(new_message_id, |sent| sent.message.id.clone());
    // An answer belongs where its question was asked.
    let moved = original.as_ref().map(|asked| Reader { workspace: asked.workspace.clone(), ..from.clone() });
    let asked = original.as_ref().map(|asked| &asked.message);
    let message = NewMessage {
        id: &id,
        from: moved.as_ref().unwrap_or(from),
        thread_id: request.thread_id.as_deref().or(asked.and_then(|asked| asked.thread_id.as_deref())),
        kind,
        owed: to.owed(kind),
        subject: request.subject.as_deref(),
        content: &request.content,
        reply_to: asked.map(|asked| asked.id.as_str()),
        idempotency_key: request.idempotency_key.as_deref(),
    };
    let steered = task.filter(|_| asked.is_none());
    let deliver = |duplicate| match steered {
        Some(task) => steer::post(db, &message, task, duplicate),
        None => post(db, &message, &to, duplicate),
    };
    if let Some(Letter { message: earlier, .. }) = &earlier {
        let is_elsewhere = match steered {
            Some(row) => earlier.to_session.as_ref() != Some(&row.task.task_id),
            None => matches!(&to, Address::One { agent, .. } if *agent != earlier.to_agent),
        };
        if is_elsewhere || earlier.content != request.content {
            return Err(Error::conflict(format!(
                "this idempotency_key was used for another message, {id}; use a new key"
            )));
        }
        return deliver(true);
    }
    if let Some(asked) = asked {
        resolve(db, from, asked)?;
    }
    if let Some(old) = &request.supersedes {
        supersede(db, from, &copies_of(db, old)?.0.message, &id)?;
    }
    deliver(false)
}

fn resolve(db: &Db, replier: &Reader, asked: &Message) -> Result<()> {
    db.sweep_for(replier)?;
    match super::read::own_copy(db, replier, &asked.id)? {
        Some(mut copy) => db.advance(&mut copy, Receipt::Resolved),
        None if asked.from_agent == replier.agent
            && asked.from_session.as_deref().unwrap_or_default() == replier.session =>
        {
            Err(Error::invalid_input(
                "reply_to names your own message; to add to it, send another with the same thread_id",
            ))
        }
        None => Ok(()),
    }
}

fn supersede(db: &Db, by: &Reader, old: &Message, new_id: &str) -> Result<()> {
    if by.is_worker && old.from_session.as_ref() != Some(&by.session) {
        return Err(Error::forbidden("a worker may supersede only its own decision; tell its sender with reply_to"));
    }
    match (old.kind, &old.superseded_by) {
        (MessageKind::Decision, None) => db.supersede(&old.id, new_id),
        (MessageKind::Decision, Some(newer)) => {
            Err(Error::invalid_state(format!("decision {} was superseded by {newer}; supersede that one", old.id)))
        }
        (kind, _) => {
            Err(Error::invalid_input(format!("message {} is a {kind}, and only a decision can be superseded", old.id)))
        }
    }
}
