//! The lines of a transcript. Only a label starts in the first column, so no text can pass for another entry.

use super::CommandEnd;
use crate::text;

const MARGIN: usize = 8;
const LONGEST_MESSAGE: usize = 20_000;
const LONGEST_COMMAND: usize = 2000;
const LONGEST_LINE: usize = 300;
/// Of a long output, the start says what ran and the end how it went.
const FIRST_OUTPUT_LINES: usize = 5;
const LAST_OUTPUT_LINES: usize = 15;

/// Control characters, and those that break a line or change the direction of what follows.
fn drives_terminal(c: char) -> bool {
    c.is_control() && c != '\t' || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn line(label: &str, mark: &str, words: &str) -> String {
    let mut line = format!("{label:MARGIN$}{mark}");
    for c in words.chars() {
        if drives_terminal(c) { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line.truncate(line.trim_end().len());
    line + "\n"
}

/// `mark` stands before each line but the first.
fn paragraph(label: &str, mark: &str, words: &str) -> String {
    let mut lines = words.lines();
    let mut paragraph = line(label, "", lines.next().unwrap_or_default());
    for next in lines {
        paragraph += &line("", mark, next);
    }
    paragraph
}

pub(super) fn heading(number: usize, what: &str) -> String {
    format!("\nattempt {number}: {what}\n")
}

/// Text that takes one line, whatever it holds.
pub(super) fn fact(label: &str, words: &str) -> String {
    line(label, "", &text::clip(words, LONGEST_LINE))
}

/// Nothing, for a blank one.
pub(super) fn message(label: &str, words: &str) -> String {
    match words.trim() {
        "" => String::new(),
        words => paragraph(label, "", &text::clip(words, LONGEST_MESSAGE)),
    }
}

/// Whether more words would still be shown.
pub(super) fn message_has_room(words: &str) -> bool {
    words.len() <= LONGEST_MESSAGE
}

pub(super) fn command(label: &str, command: &str) -> String {
    paragraph(label, "> ", &text::clip(command.trim(), LONGEST_COMMAND))
}

pub(super) fn output(printed: &str) -> String {
    let printed = printed.trim_end().trim_start_matches(['\r', '\n']);
    let quote = |words| line("", "│ ", &text::clip(&text::without_colours(words), LONGEST_LINE));
    let left_out = printed.lines().count().saturating_sub(FIRST_OUTPUT_LINES + LAST_OUTPUT_LINES);
    if left_out <= 1 {
        return printed.lines().map(quote).collect();
    }
    let first = printed.lines().take(FIRST_OUTPUT_LINES).map(quote);
    let last = printed.lines().skip(FIRST_OUTPUT_LINES + left_out).map(quote);
    first.chain([fact("", &format!("… {left_out} more lines"))]).chain(last).collect()
}

pub(super) fn command_end(end: CommandEnd) -> String {
    match end {
        CommandEnd::Exited(code) => fact("", &format!("exit {code}")),
        CommandEnd::InBackground => fact("", "left running in the background"),
        CommandEnd::Failed => fact("", "failed, with no exit code"),
        CommandEnd::Unknown => fact("", "ended, with no exit code"),
    }
}
