//! `cempala log`.

use cempala_core::{AuditEntry, AuditLogRequest, Cempala, OPERATIONS, Result};
use serde_json::{Map, Value};

use super::offer::Offer;
use super::task_view::{self, short_task_id};
use crate::terminal::{Column, Exit, Format, Page, Span, time};

#[derive(clap::Args)]
pub struct Log {
    /// Only calls made as this agent; you are `user`
    #[arg(short, long, value_parser = Offer::agents(), hide_possible_values = true)]
    agent: Option<String>,
    /// Only calls of this tool, such as dispatch
    #[arg(long, value_parser = Offer::of(OPERATIONS.iter().map(|known| known.name())), hide_possible_values = true)]
    tool: Option<String>,
    /// Only calls about this task
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Only calls since then, such as 2h or 2027-01-31
    #[arg(long, value_name = "WHEN", value_parser = time::parse_moment)]
    since: Option<i64>,
    /// Only calls that were refused
    #[arg(short, long)]
    errors: bool,
    /// Only entries before the one with this number, for paging
    #[arg(long, value_name = "NUMBER")]
    before: Option<i64>,
    /// At most this many, the latest
    #[arg(short = 'n', long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Show each entry whole, with its number, session and arguments
    #[arg(short, long)]
    long: bool,
    #[command(flatten)]
    format: Format,
}

impl Log {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let mut request = AuditLogRequest::new().limit(self.limit);
        request.agent = self.agent;
        request.tool = self.tool;
        request.task_id = self.task;
        request.since = self.since;
        request.before = self.before;
        request.errors_only = self.errors.then_some(true);
        let entries = cempala.audit_log(request).await?;
        self.format.show(&entries, |page, entries| {
            if entries.is_empty() {
                page.say("No calls to show.");
            } else if self.long {
                for entry in entries.iter().rev() {
                    whole_entry(page, entry);
                }
            } else {
                entry_table(page, entries);
            }
        })?;
        Ok(Exit::Done)
    }
}

fn arguments(entry: &AuditEntry) -> Option<Map<String, Value>> {
    serde_json::from_str(&entry.args_json).ok()
}

/// The text in an argument, leaving out numbers and switches.
fn words(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => Some(items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ")),
        _ => None,
    }
}

fn result(entry: &AuditEntry) -> Span {
    let summary = entry.result_summary.as_str();
    if let Some(error) = summary.strip_prefix("error: ") {
        return Span::bad(error);
    }
    if let Some(status) = summary.strip_prefix("status=")
        && let Ok(status) = status.parse()
    {
        return task_view::status(status);
    }
    // Where a call simply worked, what it was given says more.
    if summary == "ok"
        && let Some(given) = arguments(entry)
    {
        let gist = given.values().filter_map(words).collect::<Vec<_>>().join(" · ");
        if !gist.is_empty() {
            return Span::plain(format!("ok: {gist}"));
        }
    }
    Span::plain(summary)
}

/// Oldest first, so that the latest is beside the shell's prompt. A date is shown where it is not the last row's.
fn entry_table(page: &mut Page, entries: &[AuditEntry]) {
    let mut last_date = time::date(time::now());
    let row = |entry: &AuditEntry| {
        let date = time::date(entry.timestamp);
        let is_new_day = date != last_date;
        last_date = date.clone();
        [
            Span::dim(if is_new_day { &date } else { "" }),
            Span::dim(time::clock(entry.timestamp)),
            Span::plain(entry.agent_id.as_deref().unwrap_or("-")),
            Span::plain(&entry.tool),
            Span::dim(entry.task_id.as_deref().map_or("", short_task_id)),
            Span::dim(time::duration(entry.duration_ms)),
            result(entry),
        ]
    };
    let columns = [
        Column::whole("DATE"),
        Column::whole("TIME"),
        Column::text("AGENT", 11),
        Column::text("TOOL", 15),
        Column::whole("TASK"),
        Column::number("TOOK"),
        Column::text("RESULT", 9),
    ];
    page.table(columns, entries.iter().rev().map(row));
}

fn whole_entry(page: &mut Page, entry: &AuditEntry) {
    page.gap();
    page.line([
        Span::dim(format!("#{} {} ", entry.id, time::moment(entry.timestamp))),
        Span::bold(&entry.tool),
        Span::plain(format!(" by {}", entry.agent_id.as_deref().unwrap_or("-"))),
        Span::dim(format!(" in {}", time::duration(entry.duration_ms))),
    ]);
    let mut field = |label, text: &str| page.field(Span::dim(label), 11, text);
    if let Some(session) = &entry.session_id {
        field("  session", session);
    }
    if let Some(task) = &entry.task_id {
        field("  task", task);
    }
    let given = argument_lines(entry);
    if !given.is_empty() {
        field("  given", &given);
    }
    field("  result", &entry.result_summary);
}

/// A line for each argument, or else what was stored, if that is not a JSON object.
fn argument_lines(entry: &AuditEntry) -> String {
    let Some(arguments) = arguments(entry) else { return entry.args_json.clone() };
    let lines: Vec<_> = arguments.iter().map(|(name, value)| format!("{}: {value}", name.escape_debug())).collect();
    lines.join("\n")
}
