//! Leaving work for the next session.

use super::reserve;
use crate::ops::CreateTaskRequest;
use crate::ops::call::{Call, arguments};
use crate::ops::mail::post::{Address, Recipient, Sending, new_message_id, post};
use crate::ops::tasks::dispatch;
use crate::store::{Db, NewMessage, Reader};
use crate::{Delivery, Error, MessageKind, Receipt, Result, Task};

run_request! {
    /// The arguments of [`Cempala::hand_off`](crate::Cempala::hand_off). Those after `start` are for its run.
    pub struct HandOffRequest {
        required {
            /// What the work is for.
            #[schemars(description = "")]
            goal: String,
        }
        optional {
            /// Such as partial or blocked.
            status: String,
            /// What is done.
            #[schemars(description = "")]
            completed: Vec<String>,
            /// What was decided.
            #[schemars(description = "")]
            decisions: Vec<String>,
            /// What is left.
            #[schemars(description = "")]
            remaining: Vec<String>,
            /// What is in the way.
            #[schemars(description = "")]
            blockers: Vec<String>,
            /// Default: whoever comes next.
            to_agent: String,
            /// Start to_agent on it now.
            start: bool,
        }
        work_options { #[schemars(description = "")] }
    }
}

record! {
    /// A handoff that has been recorded.
    pub struct HandedOff {
        /// The message that holds it.
        pub message_id: String,
        /// Who it can reach.
        pub recipients: Vec<Recipient>,
        /// The reservations that the caller gave up.
        pub released: Vec<String>,
        /// With `start`: the task, as `create_task` reports it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub task: Option<Task>,
    }
}

impl HandOffRequest {
    fn as_text(&self) -> String {
        let mut lines = vec![format!("Goal: {}", self.goal.trim())];
        if let Some(status) = &self.status {
            lines.push(format!("Status: {}", status.trim()));
        }
        let sections = [
            ("Remaining", &self.remaining),
            ("Blockers", &self.blockers),
            ("Decisions", &self.decisions),
            ("Completed", &self.completed),
        ];
        for (title, items) in sections {
            let items = items.as_deref().unwrap_or_default();
            if items.is_empty() {
                continue;
            }
            lines.push(format!("{title}:"));
            lines.extend(items.iter().map(|item| format!("- {}", item.trim())));
        }
        lines.join("\n")
    }
}

pub(in crate::ops) async fn hand_off(call: &Call<'_>, mut request: HandOffRequest) -> Result<HandedOff> {
    let run_options = request.take_run_options();
    let me = call.me()?;
    let content = request.as_text();
    arguments::check_text("goal", &request.goal)?;
    arguments::check_text("the handoff", &content)?;
    let to = request.to_agent.as_deref().map_or(Ok(Address::Everyone), Address::parse)?;
    let subject = crate::text::clip(request.goal.trim(), 200);
    let handoff = Handoff { call, from: &me, to: &to, subject: &subject, content: &content };

    if !request.start.unwrap_or(false) {
        if let Some(option) = run_options.first_given() {
            return Err(Error::invalid_input(format!("{option} is for a run; pass start too")));
        }
        return call.announce(|db| handoff.record(db, None)).await;
    }
    let Address::One { agent, .. } = &to else {
        return Err(Error::invalid_input("start needs to_agent: the agent that is to carry on"));
    };
    let prompt = format!("Carry on this work, which {} has handed to you.\n\n{content}", me.agent);
    let new_task = CreateTaskRequest::new(prompt).assigned_to(agent);
    // One transaction: a refusal leaves the caller's reservations as they were, and no run starts without its reply.
    let (task, handed_off) =
        dispatch::create(call, &me, new_task, run_options, |db, task| handoff.record(db, Some(task))).await?;
    Ok(HandedOff { task: Some(task), ..handed_off })
}

struct Handoff<'a> {
    call: &'a Call<'a>,
    from: &'a Reader,
    to: &'a Address,
    subject: &'a str,
    content: &'a str,
}

impl Handoff<'_> {
    /// Posts the message and releases the sender's reservations.
    fn record(&self, db: &Db, task: Option<&Task>) -> Result<HandedOff> {
        let started = task.filter(|task| task.delivery == Some(Delivery::Dispatched));
        let mut content = self.content.to_owned();
        if let Some(task) = started {
            content += &format!("\nTask {} was started to carry this on.", task.task_id);
        }
        let id = new_message_id();
        let message = NewMessage {
            id: &id,
            from: self.from,
            thread_id: None,
            kind: MessageKind::Handoff,
            owed: self.to.owed(MessageKind::Handoff),
            subject: Some(self.subject),
            content: &content,
            reply_to: None,
            idempotency_key: None,
        };
        let mut recipients = post(db, &message, self.to, Sending::New)?.recipients;
        if started.is_some() {
            // Work that a run has taken on must not also wait in that agent's mail.
            for mut copy in db.copies(&id)? {
                db.advance(&mut copy, Receipt::Resolved)?;
            }
            recipients.clear();
        }
        let released = reserve::release_where(db, self.from, |held| held.session_id == self.from.session)?;
        let released = reserve::names_within(released, self.call.room() / 4);
        Ok(HandedOff { message_id: id, recipients, released, task: None })
    }
}
