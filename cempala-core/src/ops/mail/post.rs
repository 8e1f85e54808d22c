//! Who a message is for, and when each recipient will learn of it.

use crate::ops::call::{agent_of_session, arguments};
use crate::store::{Db, Hooks, MayWake, NewMessage, Reader, SessionRow};
use crate::{Message, MessageKind, Owed, Result, presence};

const MOST_RECIPIENTS: usize = 32;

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

#[derive(Clone, Copy, PartialEq)]
pub(in crate::ops) enum Sending {
    New,
    /// It was sent before under its `idempotency_key`, so nothing is stored.
    Duplicate,
}

impl SentMessage {
    pub(super) fn new(message: &NewMessage, recipients: Vec<Recipient>, sending: Sending) -> Self {
        Self {
            message_id: message.id.into(),
            recipients,
            duplicate: sending == Sending::Duplicate,
            answer: None,
            note: None,
            known_agents: None,
        }
    }
}

pub(in crate::ops) enum Address {
    Everyone,
    /// `session` is `None` for any of the agent's sessions.
    One {
        agent: String,
        session: Option<String>,
    },
}

impl Address {
    pub fn parse(to_agent: &str) -> Result<Self> {
        let id = arguments::identity("to_agent", to_agent)?;
        Ok(match agent_of_session(&id) {
            Some(agent) => Self::One { agent: agent.into(), session: Some(id.clone()) },
            None if id == "all" => Self::Everyone,
            None => Self::One { agent: id, session: None },
        })
    }

    pub fn of_sender(message: &Message) -> Self {
        let own_session = message.from_session.clone().filter(|id| agent_of_session(id) == Some(&message.from_agent));
        Self::One { agent: message.from_agent.clone(), session: own_session }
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
        if let Some(named) = open.iter().find(|open| Some(&open.id) == session.as_ref()) {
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
    /// The session that it is kept for, or the task of a worker that has yet to open one. `None` for any session.
    kept_for: Option<String>,
    /// The open sessions that it can reach.
    sessions: Vec<SessionRow>,
    is_for_everyone: bool,
    is_for_starting_worker: bool,
}

impl<'a> Route<'a> {
    fn of(db: &Db, message: &NewMessage, to: &'a Address) -> Result<Self> {
        let (agent, kept_for) = match to {
            Address::Everyone => ("all", None),
            Address::One { agent, session } => (agent.as_str(), session.clone()),
        };
        let sessions = to.sessions(db, message.from)?;
        let is_for_everyone = matches!(to, Address::Everyone);
        let mut route = Self { agent, kept_for, sessions, is_for_everyone, is_for_starting_worker: false };
        // With none of an agent's own sessions open, someone who has started one worker of it means that worker.
        // A handoff is for whoever comes next.
        let may_mean_worker =
            route.sessions.is_empty() && route.kept_for.is_none() && message.kind != MessageKind::Handoff;
        if may_mean_worker && let Some(task_id) = db.only_running_task(message.from, agent)? {
            let workers = db.sessions_of(agent, "")?.into_iter().filter(|open| open.task_id.as_ref() == Some(&task_id));
            let worker = workers.min_by_key(|worker| worker.opened_at);
            route.is_for_starting_worker = worker.is_none();
            route.kept_for = Some(worker.as_ref().map_or(task_id, |worker| worker.id.clone()));
            route.sessions.extend(worker);
        }
        Ok(route)
    }

    /// Mail to everyone gets a copy for each open session. Any other has one copy.
    fn store_copies(&self, db: &Db, message: &NewMessage, may_wake: &MayWake) -> Result<()> {
        if !self.is_for_everyone || self.sessions.is_empty() {
            return db.post(message, self.agent, self.kept_for.as_deref().unwrap_or_default(), may_wake);
        }
        for open in &self.sessions {
            db.post(message, &open.agent, &open.id, may_wake)?;
        }
        Ok(())
    }

    fn into_recipients(self, db: &Db, mut may_wake: MayWake) -> Result<Vec<Recipient>> {
        if self.sessions.is_empty() {
            let learns = if self.is_for_starting_worker { Notice::NextCall } else { Notice::NextSession };
            return Ok(vec![Recipient { agent: self.agent.into(), session_id: None, learns }]);
        }
        let mut recipients = Vec::new();
        for open in self.sessions {
            let is_woken = may_wake.allows(&open.id) && can_be_woken(db, &open)?;
            if is_woken && !self.is_for_everyone {
                // An agent's sessions share one copy, so one of them is enough.
                may_wake = MayWake::Nobody;
            }
            let learns = if is_woken {
                Notice::Wake
            } else if open.hooks == Some(Hooks::Attended) {
                Notice::NextTurn
            } else {
                Notice::NextCall
            };
            if is_woken || recipients.len() < MOST_RECIPIENTS {
                recipients.push(Recipient { agent: open.agent, session_id: Some(open.id), learns });
            }
        }
        Ok(recipients)
    }
}

/// Stores a new message, and says who it can reach.
pub(in crate::ops) fn post(db: &Db, message: &NewMessage, to: &Address, sending: Sending) -> Result<SentMessage> {
    let route = Route::of(db, message, to)?;
    let mut may_wake = MayWake::Nobody;
    if sending == Sending::New {
        may_wake = who_may_be_woken(db, message)?;
        route.store_copies(db, message, &may_wake)?;
        record_event(db, message)?;
    }
    Ok(SentMessage::new(message, route.into_recipients(db, may_wake)?, sending))
}

pub(super) fn record_event(db: &Db, message: &NewMessage) -> Result<()> {
    db.record_event(&message.from.workspace, message.kind.as_str(), message.from.name(), message.id)
}

fn who_may_be_woken(db: &Db, message: &NewMessage) -> Result<MayWake> {
    if matches!(message.kind, MessageKind::Note | MessageKind::Decision | MessageKind::Handoff) {
        return Ok(MayWake::Nobody);
    }
    if !message.from.is_worker {
        return Ok(MayWake::AnySession);
    }
    // A worker wakes only the session that started it.
    Ok(db.starter_of(&message.from.session)?.map_or(MayWake::Nobody, MayWake::Only))
}

fn can_be_woken(db: &Db, session: &SessionRow) -> Result<bool> {
    if session.waiter.is_none() {
        return Ok(false);
    }
    // Only a session that has a terminal of its own can have lost it to another.
    let others = if session.terminals.is_empty() { Vec::new() } else { db.sessions_of(&session.agent, "")? };
    Ok(presence::can_be_woken(session, &others))
}

pub(in crate::ops) fn new_message_id() -> String {
    // Ids in order of time keep the index of ids appending, however large it is.
    uuid::Uuid::now_v7().to_string()
}
