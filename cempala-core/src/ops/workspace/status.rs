//! An agent's view of its workspace: who is here, what they are doing, and what waits for it.

use std::ops::ControlFlow;

use serde::Serialize;

use crate::config::Config;
use crate::engine::Limit;
use crate::ops::call::{Call, paging};
use crate::ops::mail::read::PREVIEW_BYTES;
use crate::repo::Checkout;
use crate::store::{Db, Letter, MailQuery, Reader, SessionRow};
use crate::{Agent, Event, Message, MessageKind, Reservation, Result, Session, TaskSummary, agents, text};

const MOST_SESSIONS: usize = 50;
const MOST_RESERVATIONS: usize = 500;
const MOST_EVENTS: u32 = 50;
const RECENT_EVENTS: u64 = 10;
const MOST_TASKS: usize = 20;
const MOST_MESSAGES: usize = 10;
const MOST_HANDOFFS: usize = 3;
const HANDOFF_PREVIEW_BYTES: usize = 1000;
/// What each list that is still to come can count on.
const LIST_BYTES: usize = 400;

request! {
    /// The arguments of [`Cempala::status`](crate::Cempala::status).
    pub struct StatusRequest {
        required {}
        optional {
            /// The last reply's, for newer events.
            cursor: u64,
        }
    }
}

words! {
    /// What stands between a session and a file that another has reserved.
    pub enum Protection {
        /// Hooks refuse the edit tools of every open session.
        Guarded = "guarded",
        /// At least one session is only told.
        Advisory = "advisory",
    }
}

record! {
    /// The caller, as others see it.
    pub struct You {
        /// Its session, if it has one.
        pub session_id: Option<String>,
        /// Its agent.
        pub agent: String,
    }
}

record! {
    /// An agent that Cempala knows how to start.
    pub struct AgentPresence {
        /// The agent.
        pub agent: Agent,
        /// Whether its CLI was found.
        pub installed: bool,
        /// When its provider's limit ends, in Unix milliseconds. Until then a task with a fallback skips it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub limited_until: Option<i64>,
    }
}

record! {
    /// A bounded view of the caller's workspace.
    pub struct Status {
        /// The caller.
        pub you: You,
        /// The open sessions, the caller's included.
        pub sessions: Vec<Session>,
        /// The reservations in force.
        pub reservations: Vec<Reservation>,
        /// Pending, claimed and running tasks, newest first.
        pub tasks: Vec<TaskSummary>,
        /// The caller's mail that is unread or still owes something.
        pub attention: Vec<Message>,
        /// The latest handoffs, newest first.
        pub handoffs: Vec<Message>,
        /// The decisions that stand, newest first.
        pub decisions: Vec<Message>,
        /// The agents that work can be dispatched to.
        pub agents: Vec<AgentPresence>,
        /// Whether reservations are enforced.
        pub protection: Protection,
        /// What happened after `cursor`, oldest first; with no cursor, the last few events.
        pub events: Vec<Event>,
        /// Pass this next time.
        pub cursor: u64,
        /// The lists that have more than is shown.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub clipped: Vec<String>,
    }
}

pub(in crate::ops) async fn status(call: &Call<'_>, request: StatusRequest) -> Result<Status> {
    let me = call.me()?;
    let config = Config::load(call.options()).unwrap_or_else(|_| call.notebook.config.clone());
    let presence = |agent| AgentPresence {
        agent,
        installed: agents::locate(agent, call.options(), &config.agents).is_some(),
        limited_until: Limit::of(agent, call.options()).map(|limit| limit.resets_at),
    };
    let agents: Vec<_> = config.agents.all().map(presence).collect();
    let status = call
        .finish(|db| {
            let sessions = db.sweep_sessions_in(&me.workspace)?;
            db.sweep_for(&me)?;
            gather(db, &me, sessions, request.cursor)
        })
        .await?;
    Ok(fit(Status { agents, ..status }, call.room()))
}

/// Each list is read with one more item than is shown, to know that there are more.
pub(super) fn gather(db: &Db, me: &Reader, sessions: Vec<SessionRow>, cursor: Option<u64>) -> Result<Status> {
    let last = db.last_cursor(&me.workspace)?;
    let cursor = cursor.map_or(last.saturating_sub(RECENT_EVENTS), |cursor| cursor.min(last));
    let mut attention = Vec::new();
    db.scan_mail(me, MailQuery::Unresolved, None, 0, previews(me, &mut attention, MOST_MESSAGES, PREVIEW_BYTES))?;
    let mut handoffs = Vec::new();
    let take_handoff = previews(me, &mut handoffs, MOST_HANDOFFS, HANDOFF_PREVIEW_BYTES);
    db.scan_standing(&me.workspace, MessageKind::Handoff, take_handoff)?;
    let mut decisions = Vec::new();
    let take_decision = previews(me, &mut decisions, MOST_MESSAGES, PREVIEW_BYTES);
    db.scan_standing(&me.workspace, MessageKind::Decision, take_decision)?;

    let most_tasks = MOST_TASKS as u32 + 1;
    let most_events = MOST_EVENTS + 1;
    let (tasks, events) = if me.is_worker {
        (db.workers_tasks_in_flight(me, most_tasks)?, db.workers_events_after(me, cursor, most_events)?)
    } else {
        (db.tasks_in_flight(&me.workspace, most_tasks)?, db.events_after(&me.workspace, cursor, most_events)?)
    };
    Ok(Status {
        you: You { session_id: Some(me.session.clone()).filter(|id| !id.is_empty()), agent: me.agent.clone() },
        protection: if !sessions.is_empty() && sessions.iter().all(is_guarded) {
            Protection::Guarded
        } else {
            Protection::Advisory
        },
        sessions: sessions.into_iter().map(|row| session(row, me)).collect(),
        reservations: db.reservations(&me.workspace)?,
        tasks,
        attention,
        handoffs,
        decisions,
        agents: Vec::new(),
        events,
        cursor,
        clipped: Vec::new(),
    })
}

fn is_guarded(session: &SessionRow) -> bool {
    let hooks = Agent::named(&session.agent).and_then(|agent| agent.profile().hooks);
    session.hooks.is_some() && hooks.is_some_and(|hooks| hooks.refusals_hold)
}

/// For a scan: puts the start of each message into `found`, and stops at one more than `most`.
fn previews(me: &Reader, found: &mut Vec<Message>, most: usize, bytes: usize) -> impl FnMut(Letter) -> ControlFlow<()> {
    move |letter| {
        if me.may_see(&letter.message) {
            found.push(paging::preview(letter.message, bytes));
        }
        if found.len() > most { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

fn session(row: SessionRow, me: &Reader) -> Session {
    let SessionRow { id, agent, checkout, intent, mut task_id, opened_at, .. } = row;
    if me.is_worker && id != me.session {
        task_id = None;
    }
    let branch = Checkout::find(checkout.as_ref()).and_then(|checkout| checkout.branch());
    Session { session_id: id, agent, checkout, branch, intent, task_id, opened_at }
}

/// Shares the room out in order of importance.
struct Fitter {
    room: usize,
    lists_to_come: usize,
    clipped: Vec<String>,
}

impl Fitter {
    fn fit(&mut self, name: &str, list: &mut Vec<impl Serialize>, most: usize) {
        self.lists_to_come -= 1;
        let kept_back = self.room.min(self.lists_to_come * LIST_BYTES);
        let mut room = self.room - kept_back;
        let all = list.len();
        list.truncate(most);
        paging::keep_fitting(list, &mut room);
        self.room = room + kept_back;
        if list.len() < all {
            self.clipped.push(name.to_owned());
        }
    }
}

fn fit(mut status: Status, room: usize) -> Status {
    let frame = text::json(&(&status.you, &status.agents)).len() + LIST_BYTES;
    let mut fitter = Fitter { room: room.saturating_sub(frame), lists_to_come: 7, clipped: Vec::new() };
    fitter.fit("sessions", &mut status.sessions, MOST_SESSIONS);
    fitter.fit("handoffs", &mut status.handoffs, MOST_HANDOFFS);
    fitter.fit("attention", &mut status.attention, MOST_MESSAGES);
    fitter.fit("reservations", &mut status.reservations, MOST_RESERVATIONS);
    fitter.fit("decisions", &mut status.decisions, MOST_MESSAGES);
    fitter.fit("tasks", &mut status.tasks, MOST_TASKS);
    fitter.fit("events", &mut status.events, MOST_EVENTS as usize);
    Status {
        cursor: status.events.last().map_or(status.cursor, |event| event.cursor),
        clipped: fitter.clipped,
        ..status
    }
}
