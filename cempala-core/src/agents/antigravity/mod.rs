//! Antigravity. This follows the vendor's changelog and others' reports: it has not met the real CLI.

mod hooks;
pub(super) mod profile;
pub(super) mod registration;

use serde::Deserialize;
use serde_json::json;

use super::output::{self, Lazy, Report, Text};
use super::{Draft, Parser, Signal, Verdict};
use crate::{Access, Failure, Usage};

pub(super) fn plan(draft: &mut Draft) {
    let spec = draft.spec;
    let mode = if spec.access == Access::Write { "accept-edits" } else { "plan" };
    draft.add(["--input-format", "stream-json", "--output-format", "stream-json", "--disable-slash-commands"]);
    // Without `--add-dir`, files land in its own scratch folder.
    draft.add(["--add-dir", spec.cwd.as_str(), "--mode", mode, "--sandbox"]);
    // Older releases stop after five minutes. Cempala's own deadline comes first.
    draft.add(["--print-timeout", &format!("{}s", spec.timeout.as_secs().saturating_add(60))]);
    draft.add_option("--conversation", spec.conversation);
    draft.add_option("--model", draft.model);
    // It takes no system text, so the briefing follows the prompt.
    let content = spec.briefing.map_or_else(|| spec.prompt.to_owned(), |text| format!("{}\n\n{text}", spec.prompt));
    draft.stdin = format!("{}\n", json!({"event": "user", "message": {"content": content}}));
}

pub(super) struct Output {
    report: Report,
}

/// An event, or the body that one holds under its own name.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    event: Text<'a>,
    conversation_id: Text<'a>,
    tool_name: Text<'a>,
    step_update: Lazy<'a>,
    result: Lazy<'a>,
    status: Text<'a>,
    response: Text<'a>,
    error: Lazy<'a>,
    finished_reason: Text<'a>,
    denied_actions: Lazy<'a>,
    usage: Option<Tokens>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
}

impl Output {
    pub fn new(report: Report) -> Self {
        Self { report }
    }

    fn take_result(&mut self, result: &Event) {
        let report = &mut self.report;
        report.conversation(&result.conversation_id);
        report.answer(&result.response);
        if let Some(Tokens { input_tokens, output_tokens }) = result.usage {
            report.set_running_totals(Usage { input_tokens, output_tokens, ..Usage::default() });
        }
        for action in output::read::<Vec<Lazy>>(result.denied_actions) {
            report.deny(output::brief(&words(action)));
        }
        match (&*result.status, &*result.finished_reason) {
            (_, "print_timeout") => report.fail(Failure::Timeout, "it reached its own time limit"),
            ("WAITING" | "RUNNING", _) => {}
            ("SUCCESS", reason) if !matches!(reason, "interrupted" | "error") => report.succeeded = true,
            (status, reason) => {
                let error = Some(words(result.error)).filter(|error| !error.is_empty());
                let error = error.unwrap_or_else(|| format!("it ended with status {status} {reason}"));
                report.fail(output::classify(None, &error), &error);
            }
        }
    }
}

/// A string's text, or any other value's JSON.
fn words(value: Lazy) -> String {
    let json = value.map(|value| value.get()).unwrap_or_default();
    if json.starts_with('"') { output::read::<Text>(value).to_string() } else { json.to_owned() }
}

impl Parser for Output {
    // Never `Final`: only its exit and standard error tell an empty answer from a silent refusal.
    fn line(&mut self, line: &[u8]) -> Signal {
        let line = String::from_utf8_lossy(line);
        let Some(event) = self.report.event::<Event>(&line) else { return Signal::Nothing };
        self.report.conversation(&event.conversation_id);
        match &*event.event {
            "step_update" if event.step_update.is_some() => {
                return output::activity(&output::read::<Event>(event.step_update).tool_name);
            }
            "step_update" => return output::activity(&event.tool_name),
            "result" => self.take_result(&output::read(event.result)),
            "" if !event.status.is_empty() => self.take_result(&event),
            _ => {}
        }
        Signal::Nothing
    }

    fn finish(mut self: Box<Self>, exit_code: Option<i32>, stderr_tail: &str) -> Verdict {
        let report = &mut self.report;
        let refusal = stderr_tail.lines().find(|line| line.contains("auto-denied"));
        if let Some(refusal) = refusal {
            report.deny(output::brief(refusal));
        }
        if report.succeeded && report.verdict.result.trim().is_empty() && !report.verdict.denied_actions.is_empty() {
            report.fail(Failure::Denied, refusal.unwrap_or("it was refused a tool, and gave no answer"));
        } else if exit_code == Some(2) && report.error.is_none() {
            report.verdict.notes.push("Antigravity refused its command line; Cempala needs 1.1.15 or later.".into());
        }
        self.report.finish(exit_code, stderr_tail)
    }
}
