//! Puts an agent's answer together from the pieces in which its CLI prints it.
//!
//! The answer is what the agent said at the end of each turn. What it said on the way to a tool call is a remark on its
//! work, and is left out, unless it says more than the ending does: a review, a last tool call, and then "Done."

use std::collections::VecDeque;

use crate::{TEXT_LIMIT, text};

/// Enough that an answer which is too long to keep still looks it.
const ROOM: usize = TEXT_LIMIT + 8;
const MOST_PASSAGES: usize = 1000;
/// A remark on the work is a sentence or two.
const LONGEST_REMARK: usize = 400;
const PARAGRAPH_BREAK: &str = "\n\n";

#[derive(Default)]
pub(super) struct Answer {
    passages: VecDeque<Passage>,
    /// What has been said since the last tool call or the last turn's end.
    current: String,
    next_piece: Joint,
    has_used_a_tool: bool,
}

struct Passage {
    text: String,
    ends_a_turn: bool,
}

/// How a piece of text relates to the one before it.
#[derive(Default)]
pub(super) enum Joint {
    #[default]
    NewParagraph,
    /// The last piece was cut off, perhaps in the middle of a word.
    Continuation,
    /// The request was made again, so the model may say the same again.
    Retry,
    /// The last piece broke off, and the model may go on from there or begin again.
    ContinuationOrRetry,
}

impl Answer {
    pub fn expect(&mut self, joint: Joint) {
        self.next_piece = joint;
    }

    pub fn say(&mut self, piece: &str) {
        let joint = std::mem::take(&mut self.next_piece);
        if matches!(joint, Joint::Retry | Joint::ContinuationOrRetry) && piece.starts_with(&self.current) {
            self.current.clear();
        }
        let starts_a_paragraph = matches!(joint, Joint::NewParagraph | Joint::Retry);
        if starts_a_paragraph && piece.trim().is_empty() {
            return;
        }
        if starts_a_paragraph && !self.current.is_empty() {
            self.append(PARAGRAPH_BREAK);
        }
        self.append(piece);
    }

    fn append(&mut self, piece: &str) {
        self.current.push_str(text::head(piece, ROOM.saturating_sub(self.current.len())));
    }

    /// For a CLI that repeats the turn's last message in its final event.
    pub fn end_turn_with(&mut self, last_message: &str) {
        if self.current.len() < TEXT_LIMIT && !self.current.contains(last_message.trim()) {
            self.close_passage(false);
            self.say(last_message);
        }
        self.end_turn();
    }

    pub fn end_turn(&mut self) {
        self.close_passage(true);
    }

    pub fn tool_called(&mut self) {
        self.has_used_a_tool = true;
        self.close_passage(false);
    }

    fn close_passage(&mut self, ends_a_turn: bool) {
        self.next_piece = Joint::NewParagraph;
        if self.current.is_empty() {
            return;
        }
        self.passages.push_back(Passage { text: std::mem::take(&mut self.current), ends_a_turn });
        // The oldest remarks make room first, and then the latest endings, which a result would be cut before anyway.
        while self.passages.len() > MOST_PASSAGES || self.length() > 2 * ROOM {
            match self.passages.iter().position(|passage| !passage.ends_a_turn) {
                Some(remark) => self.passages.remove(remark),
                None => self.passages.pop_back(),
            };
        }
    }

    fn length(&self) -> usize {
        self.passages.iter().map(|passage| passage.text.len()).sum()
    }

    /// Whether no turn has ended with any words.
    pub fn is_missing(&self) -> bool {
        self.current.is_empty() && self.passages.iter().all(|passage| !passage.ends_a_turn)
    }

    /// Whether the agent has neither said nor done anything.
    pub fn is_blank(&self) -> bool {
        self.current.is_empty() && self.passages.is_empty() && !self.has_used_a_tool
    }

    /// The answer of a run that ended well.
    pub fn whole(mut self) -> String {
        self.end_turn();
        let endings = self.passages.iter().filter(|passage| passage.ends_a_turn);
        if let Some(longest_ending) = endings.map(|passage| passage.text.len()).max() {
            let longest_left_out = longest_ending.max(LONGEST_REMARK);
            self.passages.retain(|passage| passage.ends_a_turn || passage.text.len() > longest_left_out);
        }
        self.all_said()
    }

    /// Remarks too, as they are all that a run which was cut short has to show.
    pub fn all_said(mut self) -> String {
        self.end_turn();
        let passages: Vec<String> = self.passages.into_iter().map(|passage| passage.text).collect();
        passages.join(PARAGRAPH_BREAK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer_after(remark: &str, ending: &str) -> String {
        let mut answer = Answer::default();
        answer.say(remark);
        answer.tool_called();
        answer.say(ending);
        answer.whole()
    }

    #[test]
    fn words_before_a_tool_call_are_kept_only_where_they_say_more_than_the_ending() {
        let review = "A fault. ".repeat(50);
        assert_eq!(answer_after("Let me look at the file.", "Done."), "Done.");
        assert_eq!(answer_after(&review, "Done."), format!("{review}\n\nDone."));
        assert_eq!(answer_after(&review, &review.repeat(2)), review.repeat(2));
        assert_eq!(answer_after("It is 42.", " \n"), "It is 42.");
    }

    #[test]
    fn endless_talk_takes_bounded_room_and_never_displaces_the_first_answer() {
        let mut answer = Answer::default();
        answer.say("the review");
        answer.end_turn();
        for close in [Answer::tool_called, Answer::end_turn] {
            for _ in 0..10 {
                answer.say(&"é".repeat(TEXT_LIMIT));
                close(&mut answer);
                assert!(answer.length() <= 2 * ROOM);
            }
        }
        let whole = answer.whole();
        assert!(whole.starts_with("the review\n\né") && whole.len() > TEXT_LIMIT);
    }
}
