//! Reads `codex exec --json`.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime, civil};
use serde::Deserialize;

use crate::agents::answer::Joint;
use crate::agents::observed::{Observed, Retry};
use crate::agents::output::{self, Lazy, Text};
use crate::agents::{Parser, Position, Signal, Verdict};
use crate::transcript::{CommandEnd, Entry};
use crate::{Failure, Usage, now};

/// `codex exec` gives an error no type, but each type has its own opening words. A provider's own come only after them.
const OPENINGS: [(&str, Failure); 10] = [
    ("You've hit your usage limit", Failure::Quota),
    ("You hit your spend cap", Failure::Quota),
    ("Your workspace is out of credits", Failure::Quota),
    ("Quota exceeded.", Failure::Quota),
    ("To use Codex with your ChatGPT plan", Failure::Quota),
    ("rate limit exceeded", Failure::Quota),
    ("stream disconnected before completion: Rate limit reached", Failure::Quota),
    ("Your access token could not be refreshed", Failure::Auth),
    ("Your authentication session could not be refreshed", Failure::Auth),
    ("Missing environment variable", Failure::Auth),
];
/// Codex does not say when it will retry. This is longer than its usual wait.
const RETRY_DELAY_MS: i64 = 60_000;
/// Calls that begin this close together are taken to run side by side.
const SAME_STEP_MS: i64 = 5000;
const PROFILE_REPLACED: &str = "`permission_profile` is disallowed by requirements";
const STATUS_OPENINGS: [&str; 2] = ["unexpected status ", "exceeded retry limit, last status: "];

pub(in crate::agents) struct Output {
    observed: Observed,
    /// Whether the last event was a retry after a 401. One refusal can be cured by a token refresh.
    was_refused: bool,
    /// Whether a tool has ended since the last message. Waiting for a command has no event of its own, so this may be
    /// the only sign that the message was a remark.
    has_worked_on: bool,
    /// The calls of its latest step that have not ended.
    open_calls: usize,
    latest_call_at: i64,
    /// Whether its own sandbox is what holds its commands.
    expects_sandbox: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: Text<'a>,
    thread_id: Text<'a>,
    message: Text<'a>,
    error: Lazy<'a>,
    item: Item<'a>,
    usage: Option<Tokens>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Item<'a> {
    id: Text<'a>,
    r#type: Text<'a>,
    status: Text<'a>,
    text: Text<'a>,
    message: Text<'a>,
    command: Text<'a>,
    aggregated_output: Lazy<'a>,
    exit_code: Lazy<'a>,
    changes: Lazy<'a>,
    tool: Text<'a>,
    query: Text<'a>,
    error: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Change<'a> {
    path: Text<'a>,
    kind: Lazy<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    cached_input_tokens: u64,
    output_tokens: u64,
}

impl Change<'_> {
    fn entry(&self) -> Entry {
        match &*output::read::<Text>(self.kind) {
            "delete" => Entry::Deleted(self.path.to_string()),
            _ => Entry::Edited(self.path.to_string()),
        }
    }
}

impl Item<'_> {
    fn is_tool_call(&self) -> bool {
        !matches!(&*self.r#type, "agent_message" | "reasoning" | "error")
    }

    /// The command, without the shell that Codex runs it in.
    fn script(&self) -> String {
        match shlex::split(&self.command).unwrap_or_default().as_slice() {
            [_shell, flag, script] if flag == "-lc" || flag == "-c" => script.clone(),
            _ => self.command.to_string(),
        }
    }

    fn entry_at_start(&self) -> Option<Entry> {
        match &*self.r#type {
            "command_execution" => Some(Entry::CommandStarted { id: self.id.to_string(), command: self.script() }),
            "mcp_tool_call" => Some(Entry::Used(self.describe())),
            _ => None,
        }
    }

    fn entries_at_end(&self) -> Vec<Entry> {
        let has_failed = matches!(&*self.status, "failed" | "declined");
        match &*self.r#type {
            "agent_message" => vec![Entry::Said(self.text.to_string())],
            "command_execution" => {
                let end = match output::read(self.exit_code) {
                    None if has_failed => CommandEnd::Failed,
                    exit_code => CommandEnd::of(exit_code),
                };
                let output = output::read::<Text>(self.aggregated_output).to_string();
                vec![Entry::CommandEnded { id: self.id.to_string(), command: self.script(), output, end }]
            }
            "file_change" | "mcp_tool_call" if has_failed => {
                let error = output::read::<Event>(self.error).message.to_string();
                vec![Entry::ToolFailed { call: self.describe(), error }]
            }
            "file_change" => output::read::<Vec<Change>>(self.changes).iter().map(Change::entry).collect(),
            "web_search" => vec![Entry::Used(self.describe())],
            _ => Vec::new(),
        }
    }

    fn describe(&self) -> String {
        output::brief(&match &*self.r#type {
            "command_execution" => format!("shell: {}", output::brief(&self.script())),
            "file_change" => {
                format!("edit: {}", output::read::<Vec<Change>>(self.changes).first().map_or("", |it| &it.path))
            }
            "mcp_tool_call" => output::brief(&self.tool),
            "web_search" => format!("search: {}", output::brief(&self.query)),
            _ => output::brief(&self.text),
        })
    }
}

impl Output {
    pub fn new(observed: Observed, expects_sandbox: bool) -> Self {
        Self { observed, expects_sandbox, was_refused: false, has_worked_on: false, open_calls: 0, latest_call_at: 0 }
    }

    fn take_started(&mut self) {
        self.observed.answer.tool_called();
        if now() - self.latest_call_at > SAME_STEP_MS {
            // What still runs from an earlier step, such as a server, has been left in the background.
            self.open_calls = 0;
        }
        self.latest_call_at = now();
        self.open_calls += 1;
    }

    fn take_message(&mut self, text: &str) {
        if std::mem::take(&mut self.has_worked_on) {
            self.observed.answer.tool_called();
        }
        self.observed.answer.say(text);
    }

    fn take_completed(&mut self, item: &Item) {
        if item.is_tool_call() {
            self.has_worked_on = true;
            self.open_calls = self.open_calls.saturating_sub(1);
        }
        self.observed.entries.extend(item.entries_at_end());
        match (&*item.r#type, &*item.status) {
            ("agent_message", _) => self.take_message(&item.text),
            ("error", _) if item.message.starts_with("model rerouted") => self.observed.model_changed(&item.message),
            // Requirements that come with the account are not there to be seen by a proof.
            ("error", _) if self.expects_sandbox && item.message.contains(PROFILE_REPLACED) => {
                self.observed.verdict.unconfined = true;
                let message =
                    format!("it replaced its sandbox, so Cempala stopped it. {}", output::brief(&item.message));
                self.observed.fail(Failure::SandboxUnavailable, &message);
            }
            (_, "declined") => self.observed.deny(item.describe()),
            ("command_execution", _) => {
                if &*item.status == "completed" {
                    self.observed.command_ran();
                }
                let printed: Text = output::read(item.aggregated_output);
                self.observed.tool_finished(&item.describe(), &item.script(), &printed);
            }
            // Codex tells only the model why an edit failed.
            ("file_change", "failed") => {
                for change in output::read::<Vec<Change>>(item.changes) {
                    self.observed.tool_finished(&item.describe(), &change.path, "Failed to write file");
                }
            }
            ("mcp_tool_call", "failed") if output::read::<Event>(item.error).message.contains("approval") => {
                self.observed.deny(item.describe());
            }
            _ => {}
        }
    }

    /// An `error` event is a notice of a retry, or comes again in `turn.failed`.
    fn take_notice(&mut self, notice: &str, was_refused: bool) -> Signal {
        let reason = notice.strip_prefix("Reconnecting...").and_then(|rest| rest.split_once('('));
        let cause = reason.map_or(notice, |(_, cause)| cause.strip_suffix(')').unwrap_or(cause));
        let failure = failure_of(cause);
        self.was_refused = failure == Failure::Auth;
        if was_refused && self.was_refused {
            self.observed.fail(failure, cause);
            return Signal::Hopeless;
        }
        self.observed.answer.expect(Joint::Retry);
        self.observed.retrying(Retry { failure, cause: cause.to_owned(), at: now().saturating_add(RETRY_DELAY_MS) })
    }
}

fn failure_of(error: &str) -> Failure {
    if let Some(rest) = STATUS_OPENINGS.iter().find_map(|opening| error.strip_prefix(opening)) {
        return output::failure_of_status(rest.get(..3).and_then(|status| status.parse().ok()));
    }
    let error = error.replace('’', "'");
    OPENINGS.iter().find(|(opening, _)| error.starts_with(opening)).map_or(Failure::AgentError, |(_, failure)| *failure)
}

/// Reads "try again at Jan 5th, 2027 12:29 AM." or, for today, "try again at 12:29 AM.", which are in local time.
fn reset_time(error: &str, now: &ZonedDateTime) -> Option<i64> {
    let (_, written) = error.rsplit_once("ry again at ")?;
    let written = written.trim_end_matches('.');
    let (date, time) = match written.split_once(", ") {
        Some((day, rest)) => {
            let (year, time) = rest.split_once(' ')?;
            let day = day.trim_end_matches(char::is_alphabetic);
            (civil::Date::strptime("%b %d %Y", format!("{day} {year}")).ok()?, time)
        }
        None => (now.date(), written),
    };
    let time = civil::Time::strptime("%I:%M %p", time).ok()?;
    let minute = now.time_zone().to_timestamp(date.to_datetime(time)).ok()?;
    // The seconds are left out, and too early is worse than too late.
    Some(minute.as_millisecond() + 59_000)
}

impl Parser for Output {
    fn line(&mut self, line: &[u8]) -> Signal {
        if self.observed.verdict.unconfined {
            return Signal::Hopeless;
        }
        let line = String::from_utf8_lossy(line);
        let Some(event) = self.observed.event::<Event>(&line) else { return Signal::Nothing };
        let was_refused = std::mem::take(&mut self.was_refused);
        self.observed.retry = None;
        match &*event.r#type {
            "thread.started" => self.observed.conversation(&event.thread_id),
            "item.started" => {
                self.observed.entries.extend(event.item.entry_at_start());
                if event.item.is_tool_call() {
                    self.take_started();
                }
                return output::activity(&event.item.describe());
            }
            "item.completed" => {
                self.take_completed(&event.item);
                return output::activity(&event.item.describe());
            }
            "error" => return self.take_notice(&event.message, was_refused),
            "turn.completed" => {
                self.observed.succeeded = true;
                self.observed.error = None;
                if let Some(Tokens { input_tokens, cached_input_tokens, output_tokens }) = event.usage {
                    let totals = Usage { input_tokens, cached_input_tokens, output_tokens, cost_usd: None };
                    self.observed.set_running_totals(totals);
                }
                return Signal::Final;
            }
            "turn.failed" => {
                let message = output::read::<Event>(event.error).message;
                self.observed.fail(failure_of(&message), &message);
                self.observed.verdict.resets_at =
                    reset_time(&message, &Timestamp::now().to_zoned_datetime(TimeZone::system()));
                return Signal::Final;
            }
            _ => {}
        }
        Signal::Nothing
    }

    fn take_entries(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.observed.entries)
    }

    fn position(&self) -> Position {
        Position { is_between_steps: self.has_worked_on && self.open_calls == 0, ..Position::default() }
    }

    fn finish(mut self: Box<Self>, exit_code: Option<i32>, stderr_tail: &str) -> Verdict {
        // A call that is refused before it starts has no event, only a line in the log.
        for (_, error) in stderr_tail.lines().filter_map(|line| line.split_once("tools::router: error=")) {
            if error.contains("rejected") {
                let words = error.split_once("Rejected(").map_or(error, |(_, words)| words).replace("\\\"", "");
                self.observed.deny(output::brief(words.trim_end_matches([')', '"', ' ', '}'])));
            }
        }
        self.observed.finish(exit_code, stderr_tail)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_time_is_read_in_the_local_zone() {
        let zone = TimeZone::fixed(jiff::tz::offset(7));
        let now = "2027-01-02T20:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(zone);
        let read = |error| reset_time(error, &now).map(|at| Timestamp::from_millisecond(at).unwrap().to_string());
        assert_eq!(read("Try again at 9:05 PM.").unwrap(), "2027-01-03T14:05:59Z");
        assert_eq!(read("Buy credits or try again at Feb 1st, 2027 12:29 AM.").unwrap(), "2027-01-31T17:29:59Z");
        assert_eq!(read("Try again later."), None);
    }
}
