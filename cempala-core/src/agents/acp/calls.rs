//! An agent's tool calls. Each is told of in several updates, and each update has only what is new.

use std::collections::VecDeque;

use serde::Deserialize;

use super::Dialect;
use super::message::Update;
use crate::agents::observed::Observed;
use crate::agents::output::{self, Lazy, Text};
use crate::text;
use crate::transcript::{CommandEnd, Entry};

const MOST_OPEN_CALLS: usize = 64;
const LONGEST_ID: usize = 200;
const LONGEST_COMMAND: usize = 16 << 10;
/// No system takes a longer path, and a call that names more of them is refused.
const LONGEST_PATH: usize = 4096;
const MOST_PATHS: usize = 32;
/// How the CLIs name a tool of the server `cempala`, before the tool's own name or after it.
const OWN_TOOL_PREFIXES: [&str; 5] = ["cempala-", "cempala_", "cempala: ", "mcp_cempala_", "mcp__cempala__"];
const OWN_TOOL_MARK: &str = " (cempala MCP Server)";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Kind {
    Execute,
    Read,
    Search,
    Edit,
    Delete,
    Fetch,
    Think,
    #[default]
    Other,
}

impl Kind {
    fn named(name: &str) -> Self {
        match name {
            "execute" => Self::Execute,
            "read" => Self::Read,
            "search" => Self::Search,
            "edit" | "move" => Self::Edit,
            "delete" => Self::Delete,
            "fetch" => Self::Fetch,
            "think" => Self::Think,
            _ => Self::Other,
        }
    }
}

#[derive(Default)]
pub(super) struct Call {
    id: String,
    pub kind: Kind,
    title: String,
    command: String,
    /// Every file and folder that it names.
    pub paths: Vec<String>,
    pub names_too_much: bool,
    pub is_cempalas: bool,
    /// Its refusal has been recorded, so its end need not be.
    is_refused: bool,
}

/// The arguments that matter here, under the names that the CLIs give them.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Arguments<'a> {
    command: Lazy<'a>,
    path: Lazy<'a>,
    paths: Lazy<'a>,
    file_path: Lazy<'a>,
    notebook_path: Lazy<'a>,
    dir_path: Lazy<'a>,
}

impl<'a> Arguments<'a> {
    fn paths(&self) -> impl Iterator<Item = Text<'a>> {
        let single =
            [self.path, self.paths, self.file_path, self.notebook_path, self.dir_path].map(output::read::<Text>);
        single.into_iter().chain(output::read::<Vec<Text>>(self.paths))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
struct Meta<'a> {
    tool_name: Text<'a>,
}

fn is_cempalas(title: &str) -> bool {
    let after_first_word = title.find(' ').map_or("", |end| &title[end..]);
    OWN_TOOL_PREFIXES.iter().any(|prefix| title.starts_with(prefix)) || after_first_word.starts_with(OWN_TOOL_MARK)
}

impl Call {
    fn take(&mut self, update: &Update) {
        // A command that names a file or an address may be asked about as if it were a read or a fetch.
        let kind = Kind::named(&update.kind);
        if self.kind != Kind::Execute && kind != Kind::Other {
            self.kind = kind;
        }
        // Where a CLI gives the tool's name, its title for an MCP tool is only the arguments.
        let name = output::read::<Meta>(update.meta).tool_name;
        let title = if is_cempalas(&name) { &name } else { &update.title };
        if !title.is_empty() {
            self.title = text::clip(title, LONGEST_COMMAND);
            self.is_cempalas |= is_cempalas(if name.is_empty() { title } else { &name });
        }
        let arguments: Arguments = output::read(update.raw_input);
        let command: Text = output::read(arguments.command);
        if !command.is_empty() {
            self.command = text::clip(&command, LONGEST_COMMAND);
        } else if self.kind == Kind::Execute && self.command.is_empty() && update.raw_input.is_none() {
            self.command.clone_from(&self.title);
        }
        let locations: Vec<Arguments> = output::read(update.locations);
        for path in locations.iter().flat_map(Arguments::paths).chain(arguments.paths()) {
            if path.is_empty() || self.paths.iter().any(|known| *known == *path) {
                continue;
            }
            if self.paths.len() == MOST_PATHS || path.len() > LONGEST_PATH {
                self.names_too_much = true;
                break;
            }
            self.paths.push(path.to_string());
        }
    }

    /// In one short line.
    pub fn describe(&self) -> String {
        let (verb, subject) = match self.kind {
            Kind::Execute => ("Shell", Some(&self.command)),
            Kind::Read => ("Read", self.paths.first()),
            Kind::Search => ("Search", self.paths.first()),
            Kind::Edit => ("Edit", self.paths.first()),
            Kind::Delete => ("Delete", self.paths.first()),
            Kind::Fetch | Kind::Think | Kind::Other => ("", None),
        };
        match subject.filter(|subject| !subject.is_empty()) {
            Some(subject) => output::brief(&format!("{verb}: {subject}")),
            None if !self.title.is_empty() => output::brief(&self.title),
            None if !verb.is_empty() => verb.into(),
            None => "a tool".into(),
        }
    }

    pub fn refuse(&mut self, reason: &str, observed: &mut Observed) {
        self.is_refused = true;
        observed.deny(format!("{} ({reason})", self.describe()));
        self.record_failure(format!("Cempala refused it: {reason}."), observed);
    }

    fn record_failure(&self, error: String, observed: &mut Observed) {
        observed.entries.push(match self.kind {
            Kind::Execute => self.command_ended(error, CommandEnd::Failed),
            _ => Entry::ToolFailed { call: self.describe(), error },
        });
    }

    fn command_ended(&self, output: String, end: CommandEnd) -> Entry {
        Entry::CommandEnded { id: self.id.clone(), command: self.command.clone(), output, end }
    }

    fn record_end(&self, update: &Update, dialect: &Dialect, observed: &mut Observed) {
        let mut text = update.shown_text();
        let has_failed = &*update.status == "failed";
        if self.kind == Kind::Execute {
            let (printed, end) = (dialect.command_result)(update.raw_output, &text);
            if !has_failed || end != CommandEnd::Unknown {
                if end == CommandEnd::Exited(0) || end == CommandEnd::Unknown {
                    observed.command_ran();
                }
                observed.tool_finished(&self.describe(), &self.command, &printed);
                return observed.entries.push(self.command_ended(printed, end));
            }
        }
        if has_failed {
            if text.is_empty() {
                text = output::read::<RawError>(update.raw_output).message.to_string();
            }
            if dialect.refusals.iter().any(|words| text.contains(words)) {
                observed.deny(format!("{} ({})", self.describe(), output::brief(&text)));
            } else if let Some(path) = self.paths.first() {
                observed.tool_finished(&self.describe(), path, &text);
            }
            return self.record_failure(text, observed);
        }
        match (self.kind, self.paths.first()) {
            (Kind::Edit, Some(path)) => observed.entries.push(Entry::Edited(path.clone())),
            (Kind::Delete, Some(path)) => observed.entries.push(Entry::Deleted(path.clone())),
            _ => observed.entries.push(Entry::Used(self.describe())),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct RawError<'a> {
    message: Text<'a>,
}

/// Those that have begun and not ended, the newest first.
#[derive(Default)]
pub(super) struct Calls(VecDeque<Call>);

impl Calls {
    /// Adds what an update says to its call, and gives that.
    pub fn update(&mut self, update: &Update, observed: &mut Observed) -> &mut Call {
        let id = text::head(&update.tool_call_id, LONGEST_ID);
        let known = self.0.iter().position(|call| call.id == id).and_then(|index| self.0.remove(index));
        let mut call = known.unwrap_or_else(|| {
            observed.answer.tool_called();
            Call { id: id.to_owned(), ..Call::default() }
        });
        let had_command = !call.command.is_empty();
        call.take(update);
        if call.kind == Kind::Execute && !had_command && !call.command.is_empty() {
            observed.entries.push(Entry::CommandStarted { id: call.id.clone(), command: call.command.clone() });
        }
        self.0.truncate(MOST_OPEN_CALLS - 1);
        self.0.push_front(call);
        &mut self.0[0]
    }

    /// Ends the call that was updated last.
    pub fn end(&mut self, update: &Update, dialect: &Dialect, observed: &mut Observed) {
        if let Some(call) = self.0.pop_front().filter(|call| !call.is_refused) {
            call.record_end(update, dialect, observed);
        }
    }

    pub fn is_any_running(&self) -> bool {
        self.0.iter().any(|call| !call.is_refused)
    }

    pub fn forget_all(&mut self) {
        self.0.clear();
    }
}
