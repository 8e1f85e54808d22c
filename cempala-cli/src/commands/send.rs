//! `cempala send`.

use cempala_core::{Agent, Cempala, Error, MessageKind, Notice, Result, SendMessageRequest, SentMessage};

use super::input::text_and_stdin;
use super::mail_view::{sender, short_message_id};
use super::offer::Offer;
use crate::host;
use crate::terminal::{Exit, Format, LiveLine, Page, print_answer, print_json, time};

#[derive(clap::Args)]
#[command(override_usage = "cempala send [OPTIONS] <TO> [TEXT]\n       cempala send [OPTIONS] --reply <ID> [TEXT]")]
pub struct Send {
    /// An agent, a session's id, `all` in this workspace, or a running task's id to steer it
    #[arg(required_unless_present = "reply", allow_hyphen_values = true)]
    #[arg(value_parser = Offer::agents(), hide_possible_values = true)]
    to: Option<String>,
    /// The message; what is piped in is added, or is the message if this is left out
    #[arg(allow_hyphen_values = true)]
    text: Option<String>,
    /// A note, or with --wait a question, by default
    #[arg(short, long, value_parser = Offer::of(["note", "question", "request", "decision"]).parsed::<MessageKind>())]
    kind: Option<MessageKind>,
    /// A line that says what it is about
    #[arg(short, long)]
    subject: Option<String>,
    /// Answer this message; its sender is the recipient
    #[arg(short, long, value_name = "ID", alias = "reply-to")]
    reply: Option<String>,
    /// Replace this decision
    #[arg(long, value_name = "ID")]
    supersedes: Option<String>,
    /// Any name that groups messages
    #[arg(long, value_name = "NAME")]
    thread: Option<String>,
    /// Wait this long, such as 90s and at most 10m, and print the answer
    #[arg(short, long, value_name = "TIME", value_parser = time::parse_seconds)]
    wait: Option<f64>,
    /// A retry with the same key sends nothing more
    #[arg(long)]
    key: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Send {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        // A reply needs no recipient, so its only word is the text.
        let (to, text) =
            if self.reply.is_some() && self.text.is_none() { (None, self.to) } else { (self.to, self.text) };
        if let Some(option) = &to
            && option.starts_with('-')
        {
            return Err(Error::invalid_input(format!(
                "{option} is neither an option nor a recipient; see `cempala send --help`"
            )));
        }
        let wait = self.wait.filter(|seconds| *seconds > 0.0);
        let mut request = SendMessageRequest::new(text_and_stdin(text, "message").await?);
        request.kind = self.kind;
        if self.kind.is_none() && wait.is_some() && self.supersedes.is_none() {
            request.kind = Some(MessageKind::Question);
        }
        request.to_agent = to.clone();
        request.subject = self.subject;
        request.thread_id = self.thread;
        request.reply_to = self.reply;
        request.supersedes = self.supersedes;
        request.wait_seconds = wait;
        request.idempotency_key = self.key;

        if wait.is_none() {
            let sent = cempala.send_message(request).await?;
            self.format.show(&sent, |page, sent| describe(page, sent, &cempala.agents()))?;
            return Ok(Exit::Done);
        }
        let Some(sent) = await_answer(cempala, request, to.as_deref().unwrap_or("sender")).await? else {
            return Ok(Exit::Interrupted);
        };
        if self.format.json {
            print_json(&sent)?;
        } else if let Some(answer) = &sent.answer {
            print_answer(&answer.content)?;
            Page::remark(&format!("Answered by {} in message {}.", sender(answer), short_message_id(&answer.id)));
        } else {
            let mut page = Page::stderr();
            describe(&mut page, &sent, &cempala.agents());
            page.say("No answer yet. `cempala inbox` will show one that comes later.");
            page.print();
        }
        Ok(if sent.answer.is_some() { Exit::Done } else { Exit::Unanswered })
    }
}

/// `None` if the person left first.
async fn await_answer(cempala: &Cempala, request: SendMessageRequest, who: &str) -> Result<Option<SentMessage>> {
    let (reporting, mut progress) = cempala.with_progress();
    let line = LiveLine::new();
    tokio::select! {
        biased;
        () = host::stop_signal() => {}
        sent = reporting.send_message(request) => return sent.map(Some),
        () = line.show(who, "waiting for an answer") => {}
    }
    drop(line);
    // This ends the reports. There is one only if the wait began, by when the message was stored.
    drop(reporting);
    Page::remark(match progress.next().await {
        Some(_) => "Stopped waiting. The message was sent, and `cempala inbox` will show its answer.",
        None => "Interrupted before the message was sent.",
    });
    Ok(None)
}

fn describe(page: &mut Page, sent: &SentMessage, agents: &[Agent]) {
    let names: Vec<_> = sent.recipients.iter().map(|to| to.session_id.as_deref().unwrap_or(&to.agent)).collect();
    let verb = if sent.duplicate { "Already sent" } else { "Sent" };
    page.say(&format!("{verb} message {} to {}.", short_message_id(&sent.message_id), names.join(", ")));
    for absent in sent.recipients.iter().filter(|to| to.learns == Notice::NextSession) {
        let who = if absent.agent == "all" { "No session is open here" } else { "It has no open session" };
        let advice = agents
            .iter()
            .find(|agent| agent.goes_by(&absent.agent))
            .map(|agent| format!(" `cempala run {agent}` starts it now."));
        page.say(&format!("{who}, so the message waits.{}", advice.unwrap_or_default()));
    }
    if let Some(known) = &sent.known_agents {
        page.say(&format!("Nobody has used that name yet. The names in use: {}.", known.join(", ")));
    }
}
