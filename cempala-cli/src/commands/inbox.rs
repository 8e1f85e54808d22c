//! `cempala inbox`.

use cempala_core::{AckMessageRequest, Cempala, ListMessagesRequest, Message, Result};

use super::mail_view::{self, short_message_id};
use super::offer::Offer;
use crate::terminal::{Exit, Format, Page, Span};

#[derive(clap::Args)]
pub struct Inbox {
    /// Look at this agent's or session's mail, which stays unread
    #[arg(value_parser = Offer::agents(), hide_possible_values = true)]
    agent: Option<String>,
    /// Include mail that has been read and owes nothing
    #[arg(short, long)]
    all: bool,
    /// Only this thread
    #[arg(long, value_name = "NAME")]
    thread: Option<String>,
    /// Show this message, whoever has it, with each recipient's receipt
    #[arg(short, long, value_name = "ID", conflicts_with_all = ["all", "thread", "limit"])]
    message: Option<String>,
    /// At most this many, the latest
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Leave your own mail unread too
    #[arg(long)]
    peek: bool,
    /// Mark the agent's mail as read, so that it will not get it
    #[arg(long, conflicts_with = "peek")]
    mark_read: bool,
    /// Acknowledge this decision or handoff that was sent to you
    #[arg(long, value_name = "ID", conflicts_with_all = ["agent", "all", "thread", "message", "limit", "peek"])]
    ack: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Inbox {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        if let Some(id) = self.ack {
            let done = cempala.ack_message(AckMessageRequest::new(id)).await?;
            let id = short_message_id(&done.message_id);
            self.format.show(&done, |page, _| page.say(&format!("Acknowledged message {id}.")))?;
            return Ok(Exit::Done);
        }
        let is_own_mail = self.agent.is_none();
        let mark_read = self.mark_read || (is_own_mail && !self.peek);
        let mut request = ListMessagesRequest::new().all(self.all).mark_read(mark_read).limit(self.limit);
        request.to_agent = self.agent.clone();
        request.thread_id = self.thread.clone();
        request.message_id = self.message.clone();
        let mail = cempala.list_messages(request).await?;

        let me = &cempala.caller().agent;
        self.format.show(&mail, |page, mail| {
            if self.message.is_some() {
                mail_view::whole(page, mail, me);
            } else {
                self.list(page, mail, me);
            }
        })?;
        Ok(Exit::Done)
    }

    /// Oldest first, so that the latest is beside the shell's prompt.
    fn list(&self, page: &mut Page, mail: &[Message], me: &str) {
        if mail.is_empty() {
            let no_mail = if self.all { "No mail" } else { "No mail is waiting" };
            page.say(&format!("{no_mail} for {}.", self.agent.as_deref().unwrap_or("you")));
        }
        for message in mail.iter().rev() {
            mail_view::whole(page, std::slice::from_ref(message), me);
        }
        if mail.len() >= self.limit as usize {
            page.gap();
            page.line([Span::dim("There may be older mail: raise --limit to see it.")]);
        }
    }
}
