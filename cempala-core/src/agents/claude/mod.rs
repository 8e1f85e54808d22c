//! Claude Code, with every settings file but Cempala's ignored.

mod check;
mod confine;
pub(super) mod hooks;
mod managed;
mod output;
mod own_sandbox;
mod probes;
pub(super) mod profile;
mod registration;
mod rules;
mod user;

use camino::Utf8Path;
use serde_json::{Value, json};

use output::Output;

use super::cache::Cache;
use super::locate::version_numbers;
use super::staging::RunFile;
use super::{Draft, Unavailable, denials, version};
use crate::sandbox::Sandbox;
use crate::schema::Form;
use crate::{Access, files};

/// The oldest release known to take `--restricted` and the flags that go with it.
const OLDEST_RESTRICTED: &str = "2.1.345";

pub(super) fn plan(draft: &mut Draft, mut sandbox: Option<&mut Sandbox>) -> Result<(), Unavailable> {
    let spec = draft.spec;
    let user::Kept { mut settings, denials } = user::read(draft)?;
    draft.add(["-p", "--output-format", "stream-json", "--verbose"]);
    // An administrator's list of servers already excludes all others, and Claude Code refuses the flag beside it.
    if !managed::servers_file().exists() {
        draft.add(["--strict-mcp-config"]);
    }
    if let Some(file) = managed::forbids_other_servers()
        && draft.server.take().is_some()
    {
        draft.notes.push(format!("The worker had none of Cempala's tools, as {file} allows no other MCP server."));
    }
    let is_recent = |version: String| version_numbers(&version) >= version_numbers(OLDEST_RESTRICTED);
    if draft.is_sandboxed() || version::of(draft.cli, draft.options, Cache::Use).is_none_or(is_recent) {
        draft.add(["--restricted", "--permission-prompts", "none", "--system-prompt-snapshot", "off"]);
        draft.add(["--input-format", "stream-json", "--replay-user-messages"]);
        draft.stdin = output::input_line(spec.prompt, draft.take_images());
        draft.reads_messages = true;
        add_schema(draft);
    } else {
        draft.add(["--setting-sources", ""]);
        if spec.prompt.starts_with('/') {
            draft.stdin.insert(0, ' ');
        }
    }
    draft.add(["--permission-mode", if spec.access == Access::Write { "acceptEdits" } else { "dontAsk" }]);
    choose_tools(draft, &mut settings);
    match &mut sandbox {
        Some(sandbox) => confine::confine(draft, sandbox, &mut settings),
        None => {
            if draft.is_sandboxed() {
                own_sandbox::confine(draft, &mut settings);
            }
            deny_reading_keys(draft, &mut settings);
        }
    }
    if draft.is_sandboxed() {
        denials::apply(&denials, draft, sandbox);
    }
    if let Some(server) = &draft.server {
        let entry = json!({"command": server, "env": draft.worker_variables()});
        // A file, as quotes may not survive npm's `claude.cmd` on Windows.
        let file = draft.staging.add("mcp.json", RunFile::Text(json!({"mcpServers": {"cempala": entry}}).to_string()));
        draft.add(["--mcp-config", file.as_str()]);
        extend(&mut settings["permissions"]["allow"], ["mcp__cempala"]);
    }
    let text = format!("{}\n\n{}", user::instructions(draft).unwrap_or_default(), output::BACKGROUND_RULE);
    let file = draft.staging.add("instructions.md", RunFile::Text(text));
    draft.add(["--append-system-prompt-file", file.as_str()]);
    let file = draft.staging.add("settings.json", RunFile::Text(settings.to_string()));
    draft.add(["--settings", file.as_str()]);
    draft.add_model("--model");
    let effort = draft.take_effort();
    draft.add_option("--effort", effort.as_deref());
    draft.add_option("--resume", spec.conversation);
    Ok(())
}

/// The flag takes no file. On Windows its quotes may not survive npm's `claude.cmd`, so there the prompt alone asks.
fn add_schema(draft: &mut Draft) {
    let schema = draft.spec.choices.output_schema.as_ref().and_then(|schema| schema.in_form(Form::Plain));
    if !cfg!(windows) {
        draft.add_option("--json-schema", schema.as_deref());
    }
}

/// Offers the tools that the terms allow, less any that `allowed_tools` leaves out.
fn choose_tools(draft: &mut Draft, settings: &mut Value) {
    let baseline = tools_for_terms(draft);
    let asked: Vec<&str> = match &draft.spec.choices.allowed_tools {
        Some(entries) => entries.iter().map(|entry| entry.trim()).collect(),
        None => baseline.clone(),
    };
    let mut tools = Vec::new();
    let mut rules = Vec::new();
    for entry in asked {
        // `Bash(git *)` has the scope `(git *)`. Only a rule can hold a tool to one.
        let (name, scope) = entry.split_at(entry.find('(').unwrap_or(entry.len()));
        let named = baseline.iter().copied().find(|tool| tool.eq_ignore_ascii_case(name));
        let Some(tool) = named.filter(|tool| scope.is_empty() || needs_rule(tool)) else {
            draft.notes.push(format!("allowed_tools can only narrow, so {entry:.60?} was left out."));
            continue;
        };
        if needs_rule(tool) {
            rules.push(format!("{tool}{scope}"));
        }
        if !tools.contains(&tool) {
            tools.push(tool);
        }
    }
    settings["sandbox"]["autoAllowBashIfSandboxed"] = rules.iter().any(|rule| rule == "Bash").into();
    extend(&mut settings["permissions"]["allow"], rules);
    draft.add(["--tools".into(), tools.join(",")]);
}

fn tools_for_terms(draft: &Draft) -> Vec<&'static str> {
    let mut tools = Vec::new();
    if draft.is_sandboxed() {
        tools.push("Bash");
    }
    tools.extend(["Read", "Glob", "Grep"]);
    if draft.spec.access == Access::Write {
        tools.extend(["Edit", "Write", "NotebookEdit"]);
    }
    if draft.spec.allow_network {
        tools.extend(["WebFetch", "WebSearch"]);
    }
    tools
}

/// The file tools need no rule inside the folder, and a rule would approve them outside it.
fn needs_rule(tool: &str) -> bool {
    matches!(tool, "Bash" | "WebFetch" | "WebSearch")
}

/// For its file tools, which only Cempala's sandbox holds.
fn deny_reading_keys(draft: &Draft, settings: &mut Value) {
    // A rule has no exceptions, and Claude Code reads a long tool result back from its own folder.
    let needed = [draft.spec.cwd.to_owned(), files::resolve(&user::folder(draft.options))];
    let roots = draft.run_paths.hidden().iter().filter(|root| !needed.iter().any(|path| path.starts_with(root)));
    extend(&mut settings["permissions"]["deny"], roots.map(|root| read_rule(root)));
}

fn read_rule(root: &Utf8Path) -> String {
    format!("Read({}{})", rules::absolute_pattern(root), if root.is_dir() { "/**" } else { "" })
}

fn escape_pattern(path: &str) -> String {
    let mut escaped = String::new();
    for character in path.chars() {
        if "\\*?[]".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Adds to a list, making it if need be.
fn extend<T: serde::Serialize>(list: &mut Value, items: impl IntoIterator<Item = T>) {
    let mut all = if let Value::Array(all) = list.take() { all } else { Vec::new() };
    all.extend(items.into_iter().map(|item| json!(item)));
    *list = all.into();
}
