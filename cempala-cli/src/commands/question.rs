//! A worker's question, put to the person who waits for its task.

use std::io::{self, IsTerminal};

use cempala_core::{Cempala, Question, SendMessageRequest};
use tokio::io::{AsyncBufReadExt, BufReader, Split, Stdin};

use super::mail_view::how_to_answer;
use crate::terminal::{Page, Span, is_in_foreground};

/// Shows each question once, and reads its answer where there is a keyboard.
pub struct Questions {
    /// `None` if the person only looks on, or has ended the input.
    keyboard: Option<Split<BufReader<Stdin>>>,
    /// The ids of those that have been shown.
    shown: Vec<String>,
    /// The id of the one whose answer is being typed.
    asking: Option<String>,
}

impl Questions {
    /// For a person who only looks on, and answers with `cempala send`.
    pub fn shown_only() -> Self {
        Self { keyboard: None, shown: Vec::new(), asking: None }
    }

    /// Reads the answers too, if this is a terminal.
    pub fn interactive() -> Self {
        let mut questions = Self::shown_only();
        if io::stdin().is_terminal() && io::stderr().is_terminal() {
            questions.keyboard = Some(BufReader::new(tokio::io::stdin()).split(b'\n'));
        }
        questions
    }

    /// Whether the last line of the terminal is the person's to type on.
    pub fn is_asking(&self) -> bool {
        self.asking.is_some()
    }

    pub fn show(&mut self, who: &str, question: &Question) {
        let id = &question.message_id;
        if self.shown.contains(id) {
            return;
        }
        self.shown.push(id.clone());
        if let Some(earlier) = self.stop_asking() {
            Page::remark(&how_to_answer(&earlier));
        }
        let mut page = Page::stderr();
        page.line([Span::warning(format!("{who} asks:"))]);
        page.quote(&question.content);
        if self.keyboard.is_some() && is_in_foreground() {
            discard_what_was_typed();
            page.say("Type your answer, or press Enter to leave it open:");
            self.asking = Some(id.clone());
        } else {
            page.verbatim(&how_to_answer(id));
        }
        page.print();
    }

    /// Resolves with the next line that is typed for a question, or `None` at the end of input. Nothing is lost if
    /// this is dropped.
    pub async fn typed(&mut self) -> Option<String> {
        if self.is_asking()
            && let Some(keyboard) = &mut self.keyboard
        {
            let line = keyboard.next_segment().await.ok().flatten()?;
            return Some(String::from_utf8_lossy(&line).trim().to_owned());
        }
        std::future::pending().await
    }

    /// Sends what [`Self::typed`] gave. A failure must not end the wait for the task.
    pub async fn answer(&mut self, cempala: &Cempala, typed: Option<String>) {
        let Some(id) = self.asking.take() else { return };
        if typed.is_none() {
            self.keyboard = None;
        }
        let Some(answer) = typed.filter(|answer| !answer.is_empty()) else {
            return Page::remark(&how_to_answer(&id));
        };
        if let Err(error) = cempala.send_message(SendMessageRequest::new(answer).reply_to(&id)).await {
            Page::remark(&format!("The answer was not sent: {error}.\n{}", how_to_answer(&id)));
        }
    }

    /// Gives the id of the question that was being asked. Half an answer must not reach the next one, or the shell.
    pub fn stop_asking(&mut self) -> Option<String> {
        let id = self.asking.take()?;
        discard_what_was_typed();
        Page::remark("");
        Some(id)
    }
}

/// What was typed before a question was shown, such as the next shell command, is not its answer.
fn discard_what_was_typed() {
    #[cfg(unix)]
    let _terminal_is_gone = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
}
