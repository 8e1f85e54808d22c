//! Sets each agent up to run `cempala hook`, and takes that away. Trusting the hooks is left to the user.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Map, Value, json};

use super::clients::quote;
use super::editor::{self, Editor};
use super::entry::{self, NAME};
use super::jsonc::{self, Jsonc};
use super::report::{SetupStep, StepStatus};
use super::{binary, toml_text};
use crate::{Agent, Error, HookEvent, Options, Result, agents, files};

const PLUGIN: &str = include_str!("plugin.js");
const PLUGIN_MARK: &str =
    "// Cempala's plugin, written by `cempala install --hooks` and removed by `cempala uninstall`.";
const TIME_LIMIT_SECONDS: u32 = 10;
/// Just under the 2³¹ ms that a JavaScript timer can hold.
const WAITER_LIMIT_SECONDS: u32 = 2_000_000;

/// The agent's event, which occurrences of it are meant, and what it is to Cempala.
type Trigger = (&'static str, Option<&'static str>, HookEvent);

fn triggers(agent: Agent) -> &'static [Trigger] {
    use HookEvent::{Edit, Idle, Turn};
    match agent {
        Agent::Claude => &[
            ("UserPromptSubmit", None, Turn),
            ("PreToolUse", Some("Edit|MultiEdit|NotebookEdit|Write"), Edit),
            ("SessionStart", Some("startup|resume|clear"), Idle),
            ("Stop", None, Idle),
        ],
        Agent::Codex => {
            &[("UserPromptSubmit", None, Turn), ("PreToolUse", Some("apply_patch"), Edit), ("Stop", None, Idle)]
        }
        Agent::Antigravity => &[
            ("PreInvocation", None, Turn),
            ("PreToolUse", Some("write_to_file|replace_file_content|multi_replace_file_content"), Edit),
        ],
        Agent::Opencode => &[],
    }
}

pub(super) fn file(agent: Agent, options: &Options) -> Utf8PathBuf {
    match agent {
        Agent::Claude => options.folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"),
        Agent::Codex | Agent::Antigravity => entry::files(agent, options)[0].with_file_name("hooks.json"),
        Agent::Opencode => entry::files(agent, options)[0].with_file_name("plugins").join("cempala.js"),
    }
}

/// Hooks that are there are brought up to date even if they are not `wanted`, as they belong with the binary.
pub(super) fn install(editor: Editor, agent: Agent, wanted: bool) -> Option<SetupStep> {
    let (options, file) = (editor.options, file(agent, editor.options));
    if !wanted && !are_present(agent, &file).unwrap_or_default() {
        return None;
    }
    let has_cli = agents::locate(agent, options, &super::config_or_defaults(options)).is_some();
    if !has_cli && entry::find(agent, options).unwrap_or_default().is_empty() && agent != Agent::Antigravity {
        let skipped = SetupStep::new(agent.as_str(), StepStatus::Skipped, "no hooks, as it was not found");
        return Some(skipped.or_by_hand("Once it is installed, run:\ncempala install --hooks"));
    }
    let edit = add(editor, agent, &file);
    editor.remember(&record_name(agent), |options| vec![self::file(agent, options)]);
    let trust = if agent == Agent::Codex { "; Codex will ask you to trust them" } else { "" };
    let step = SetupStep::of(agent.as_str(), edit, format!("add hooks to {file}{trust}"), "hooks are up to date");
    Some(step.or_by_hand("Put that right, and run:\ncempala install --hooks"))
}

/// A step for each file that had hooks.
pub(super) fn uninstall(editor: Editor, agent: Agent) -> Vec<SetupStep> {
    let step = |file: Utf8PathBuf| {
        SetupStep::of(agent.as_str(), remove(editor, agent, &file), format!("remove the hooks from {file}"), "")
            .or_by_hand("Delete the hooks that run `cempala` from that file.")
    };
    let files = editor.everywhere(&record_name(agent), |options| vec![file(agent, options)]);
    files.into_iter().map(step).filter(|step| step.status != StepStatus::Unchanged).collect()
}

/// How an agent's hooks stand.
pub(super) enum Standing {
    Absent,
    Outdated,
    /// Why the agent does not run them, and the cure.
    Idle(&'static str, &'static str),
    Ready,
}

pub(super) fn standing(agent: Agent, options: &Options) -> Result<Standing> {
    let file = file(agent, options);
    if !are_present(agent, &file)? {
        return Ok(Standing::Absent);
    }
    // A dry run also fails for a read-only file, but only if it has to change.
    if add(Editor { options, dry_run: true }, agent, &file).unwrap_or(true) {
        return Ok(Standing::Outdated);
    }
    let is_set =
        |pointer, to: bool| editor::read(&file, |text| Ok(Jsonc::parse(text)?.get(pointer) == Some(to.into())));
    Ok(match agent {
        Agent::Claude if is_set("/disableAllHooks", true)? => Standing::Idle("switched off", "Remove disableAllHooks."),
        Agent::Antigravity if is_set("/cempala/enabled", false)? => {
            Standing::Idle("switched off", "Enable them there.")
        }
        Agent::Codex if !codex_has_trusted(options, &file)? => {
            Standing::Idle("not trusted, or switched off", "Start Codex, and review them with /hooks.")
        }
        _ => Standing::Ready,
    })
}

/// Codex notes its trust under each hook's position. Whether the hash there still fits, only Codex can tell.
fn codex_has_trusted(options: &Options, file: &Utf8Path) -> Result<bool> {
    let config = editor::read(&entry::files(Agent::Codex, options)[0], |text| Ok(json!(toml_text::parse(text)?)))?;
    let states = config["hooks"]["state"].as_object().cloned().unwrap_or_default();
    let places = editor::read(file, |text| Ok(places(&Jsonc::parse(text)?, Agent::Codex)))?;
    let is_trusted = |place: &Place| {
        let position = format!("hooks.json:{}:{}:{}", place.event.to_lowercase(), place.group, place.handler);
        let is_places = |key: &String| key.replace('_', "").ends_with(&position) && key.starts_with(file.as_str());
        states
            .iter()
            .any(|(key, state)| is_places(key) && state["trusted_hash"].is_string() && state["enabled"] != false)
    };
    Ok(places.iter().all(is_trusted))
}

fn record_name(agent: Agent) -> String {
    format!("{agent} hooks")
}

fn are_present(agent: Agent, file: &Utf8Path) -> Result<bool> {
    // A broken file that never mentions Cempala is none of its business.
    if files::read_text(file).is_ok_and(|text| !text.to_lowercase().contains(NAME)) {
        return Ok(false);
    }
    editor::read(file, |text| match agent {
        Agent::Opencode => Ok(text.contains(PLUGIN_MARK)),
        Agent::Antigravity => Ok(Jsonc::parse(text)?.get("/cempala").is_some()),
        Agent::Claude | Agent::Codex => Ok(!places(&Jsonc::parse(text)?, agent).is_empty()),
    })
}

fn add(editor: Editor, agent: Agent, file: &Utf8Path) -> Result<bool> {
    let options = editor.options;
    if agent == Agent::Opencode {
        let terms =
            json!({"binary": binary::path(options), "stateFolder": Vec::from_iter(entry::moved_state(options))});
        return editor.text(file, |old| match old.is_empty() || old.contains(PLUGIN_MARK) {
            true => Ok(format!("{PLUGIN_MARK}\nconst terms = {terms};\n\n{PLUGIN}")),
            false => Err(Error::conflict("it is a plugin of your own, which was left alone")),
        });
    }
    editor.json(file, |document| {
        for &(name, matcher, event) in triggers(agent) {
            let handler = handler(agent, event, options);
            let mut group = Map::from_iter(matcher.map(|matcher| ("matcher".into(), matcher.into())));
            group.insert("hooks".into(), json!([handler]));
            if agent == Agent::Antigravity {
                // Only its tool events take groups.
                let item = if matcher.is_some() { group.into() } else { handler };
                document.set(&format!("/{NAME}/{name}"), &json!([item]))?;
                continue;
            }
            // Codex trusts a hook by its position, so ours go last, and stay where they are.
            match places(document, agent).into_iter().find(|place| place.event == name) {
                Some(place) if place.is_alone => document.set(&place.pointer(), &group.into())?,
                Some(place) => document.set(&place.pointer(), &handler)?,
                None => document.push(&format!("/hooks/{name}"), &group.into())?,
            }
        }
        Ok(())
    })
}

fn remove(editor: Editor, agent: Agent, file: &Utf8Path) -> Result<bool> {
    if !are_present(agent, file)? {
        return Ok(false);
    }
    match agent {
        Agent::Opencode => editor.text(file, |_| Ok(String::new())),
        Agent::Antigravity => editor.json(file, |document| document.remove("/cempala")),
        Agent::Claude | Agent::Codex => editor.json(file, |document| {
            while let Some(place) = places(document, agent).pop() {
                document.remove(&place.pointer())?;
            }
            Ok(())
        }),
    }
}

fn handler(agent: Agent, event: HookEvent, options: &Options) -> Value {
    let binary = binary::path(options);
    let mut words = vec!["hook", agent.as_str(), event.as_str()];
    words.extend(entry::moved_state(options));
    let mut handler = if agent == Agent::Claude {
        json!({"type": "command", "command": binary, "args": words})
    } else {
        // With forward slashes, a usual Windows path needs no quotes, on which its shells disagree.
        let word = |word: &str| quote(&if cfg!(windows) { word.replace('\\', "/") } else { word.into() });
        let line = [binary.as_str()].into_iter().chain(words).map(word).collect::<Vec<_>>().join(" ");
        let call = if cfg!(windows) && line.starts_with('\'') { "& " } else { "" };
        json!({"type": "command", "command": format!("{call}{line}")})
    };
    handler["timeout"] = if event == HookEvent::Idle { WAITER_LIMIT_SECONDS } else { TIME_LIMIT_SECONDS }.into();
    if event == HookEvent::Idle {
        handler[if agent == Agent::Claude { "asyncRewake" } else { "async" }] = true.into();
    }
    handler
}

/// One of Cempala's hooks in a file of Claude Code's or Codex's.
struct Place {
    event: String,
    group: usize,
    handler: usize,
    /// The user has put no other hook in its group.
    is_alone: bool,
}

impl Place {
    /// To the hook, or to the group if that is all Cempala's.
    fn pointer(&self) -> String {
        let group = format!("/hooks/{}/{}", jsonc::escape(&self.event), self.group);
        if self.is_alone { group } else { format!("{group}/hooks/{}", self.handler) }
    }
}

fn places(document: &Jsonc, agent: Agent) -> Vec<Place> {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let is_ours = |handler: &Value| {
        let words = [handler["command"].clone()].into_iter().chain(items(&handler["args"]));
        let line = words.filter_map(|word| word.as_str().map(str::to_owned)).collect::<Vec<_>>().join(" ");
        let program = line.split_once(&format!(" hook {agent} ")).map(|(program, _)| program.trim_end_matches('\''));
        program.is_some_and(|program| Utf8Path::new(program).file_stem() == Some(NAME))
    };
    let mut places = Vec::new();
    for (event, groups) in document.get("/hooks").as_ref().and_then(Value::as_object).into_iter().flatten() {
        for (group, handlers) in items(groups).iter().map(|group| items(&group["hooks"])).enumerate() {
            for (handler, _) in handlers.iter().enumerate().filter(|(_, handler)| is_ours(handler)) {
                places.push(Place { event: event.clone(), group, handler, is_alone: handlers.len() == 1 });
            }
        }
    }
    places
}
