//! Sending mail, and waiting for an answer.

use super::copies::{first_copy, own_copy, whole_id};
use super::post::{Address, Notice, Recipient, Sending, SentMessage, new_message_id, post};
use super::steer;
use crate::agents::agent_id;
use crate::bell::Bell;
use crate::config::Config;
use crate::ops::call::waiter::Waiter;
use crate::ops::call::{Call, arguments, paging};
use crate::store::{Db, Letter, NewMessage, Reader, TaskRow};
use crate::{Agent, Error, Message, MessageKind, Receipt, Result, text};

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

pub(in crate::ops) async fn send_message(call: &Call<'_>, mut request: SendMessageRequest) -> Result<SentMessage> {
    let from = call.act_as("from_agent", request.from_agent.as_deref())?;
    arguments::check_text("content", &request.content)?;
    arguments::check_label("subject", request.subject.as_deref())?;
    arguments::check_label("thread_id", request.thread_id.as_deref())?;
    arguments::check_label("idempotency_key", request.idempotency_key.as_deref())?;
    for id in request.reply_to.iter_mut().chain(&mut request.supersedes) {
        *id = whole_id(call, id)?;
    }
    if let Some(task_id) = &call.participant()?.worker_of
        && let Some(key) = &mut request.idempotency_key
    {
        // Keys belong to an agent, and a worker's must not meet those of the agent's other sessions.
        *key = format!("{task_id}/{key}");
    }
    let waiter = Waiter::new(call, call.deadline(request.wait_seconds, 0.0));
    let send = |db: &Db| {
        let task = match &request.to_agent {
            Some(to) => steer::addressed_task(db, &from, to)?,
            None => None,
        };
        let steers = task.is_some() && request.reply_to.is_none();
        if steers && let Some(task) = &task {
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
    if will_wait {
        sent.answer = await_answer(call, &from, &sent, waiter).await?;
    }
    Ok(sent)
}

/// Waits until the message is answered, every recipient has dealt with it otherwise, or the time is up.
async fn await_answer(
    call: &Call<'_>,
    from: &Reader,
    sent: &SentMessage,
    mut waiter: Waiter<'_>,
) -> Result<Option<Message>> {
    call.cempala.report_progress(None, "waiting for an answer");
    let id = &sent.message_id;
    let is_settled = |db: &Db| {
        Ok(db.first_answer(from, id)?.is_some()
            || db.copies(id)?.iter().all(|copy| copy.message.receipt == Receipt::Resolved))
    };
    while !call.read(is_settled)? && waiter.sleep(None).await {}

    let room = call.room().saturating_sub(text::json(sent).len());
    let collect = call.finish(|db| {
        let Some(mut answer) = db.first_answer(from, id)? else { return Ok(None) };
        if answer.message.to_agent == from.agent {
            db.advance(&mut answer, Receipt::Read)?;
        }
        paging::fit_message(&mut answer.message, 0, room)?;
        Ok(Some(answer.message))
    });
    // The message is sent whatever happens now, and an answer that cannot be collected stays unread.
    Ok(collect.await.unwrap_or_default())
}

fn wake(call: &Call, recipients: &mut [Recipient]) {
    for to in recipients.iter_mut().filter(|to| to.learns == Notice::Wake) {
        if let Some(session) = &to.session_id {
            Bell::of_session(call.options(), session).ring();
        }
        // A waiter from before waking was switched off leaves when it hears the bell.
        if !call.notebook.config.wake {
            to.learns = Notice::NextTurn;
        }
    }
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
    let original = request.reply_to.as_deref().map(|id| first_copy(db, id)).transpose()?;
    let asked = original.as_ref().map(|asked| &asked.message);
    let to = address_of(request, asked, task)?;
    let kind = kind_of(request)?;
    let earlier = match &request.idempotency_key {
        Some(key) => db.sent_with_key(&from.agent, key)?,
        None => None,
    };
    let id = earlier.as_ref().map_or_else(new_message_id, |sent| sent.message.id.clone());
    // An answer belongs where its question was asked.
    let moved = original.as_ref().map(|asked| Reader { workspace: asked.workspace.clone(), ..from.clone() });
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
    let steered = if asked.is_none() { task } else { None };
    let deliver = |sending| match steered {
        Some(task) => steer::post(db, &message, task, sending),
        None => post(db, &message, &to, sending),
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
        return deliver(Sending::Duplicate);
    }
    if let Some(asked) = asked {
        resolve(db, from, asked)?;
    }
    if let Some(old) = &request.supersedes {
        supersede(db, from, &first_copy(db, old)?.message, &id)?;
    }
    deliver(Sending::New)
}

/// `asked` is the message that it answers. An answer goes to the session that asked, unless `to_agent` names another.
fn address_of(request: &SendMessageRequest, asked: Option<&Message>, task: Option<&TaskRow>) -> Result<Address> {
    let Some(to) = &request.to_agent else {
        let asked = asked.ok_or_else(|| Error::invalid_input("send_message needs to_agent, or reply_to"))?;
        return Ok(Address::of_sender(asked));
    };
    match asked {
        Some(asked) if task.is_some() || agent_id(to) == asked.from_agent => Ok(Address::of_sender(asked)),
        _ => Address::parse(to),
    }
}

fn kind_of(request: &SendMessageRequest) -> Result<MessageKind> {
    if request.supersedes.is_some() {
        return match request.kind {
            None | Some(MessageKind::Decision) => Ok(MessageKind::Decision),
            Some(_) => Err(Error::invalid_input("only a decision can supersede; leave out kind")),
        };
    }
    match request.kind.unwrap_or(MessageKind::Note) {
        MessageKind::Note | MessageKind::Answer if request.reply_to.is_some() => Ok(MessageKind::Answer),
        MessageKind::Answer | MessageKind::Handoff => {
            Err(Error::invalid_input("write an answer with reply_to, and a handoff with hand_off"))
        }
        kind => Ok(kind),
    }
}

/// Marks the replier's copy of `asked` as answered.
fn resolve(db: &Db, replier: &Reader, asked: &Message) -> Result<()> {
    db.sweep_for(replier)?;
    if let Some(mut copy) = own_copy(db, replier, &asked.id)? {
        return db.advance(&mut copy, Receipt::Resolved);
    }
    if asked.from_agent == replier.agent && asked.from_session.as_deref().unwrap_or_default() == replier.session {
        return Err(Error::invalid_input(
            "reply_to names your own message; to add to it, send another with the same thread_id",
        ));
    }
    Ok(())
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
