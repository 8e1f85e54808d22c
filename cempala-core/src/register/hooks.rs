//! Sets each agent up to run `cempala hook`, and takes that away. Trusting the hooks is left to the user.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::binary;
use super::clients::quote;
use super::editor::Editor;
use super::entry::{self, NAME};
use super::report::{SetupStep, StepStatus};
use crate::agents::hooks::{Commands, HookProfile, Inactive, Layout, Place, Trigger};
use crate::agents::registration::AddedBy;
use crate::settings_file::jsonc::{self, Jsonc};
use crate::{Agent, Error, HookEvent, Options, Result, files, settings_file};

const PLUGIN_MARK: &str =
    "// Cempala's plugin, written by `cempala install --hooks` and removed by `cempala uninstall`.";
const TIME_LIMIT_SECONDS: u32 = 10;
/// Just under the 2³¹ ms that a JavaScript timer can hold.
const WAITER_LIMIT_SECONDS: u32 = 2_000_000;

/// Hooks that are there are brought up to date even if they are not `wanted`, as they belong with the binary.
pub(super) fn install(editor: Editor, agent: Agent, wanted: bool) -> Option<SetupStep> {
    let options = editor.options;
    let profile = agent.profile().hooks?;
    let file = (profile.file)(options);
    if !wanted && !are_present(agent, profile, &file).unwrap_or_default() {
        return None;
    }
    let has_cli = super::find_cli(agent, options).is_some();
    let is_registered = agent.profile().registration.is_some_and(|registration| {
        registration.added_by == AddedBy::Cempala || !registration.find(options).unwrap_or_default().is_empty()
    });
    if !has_cli && !is_registered {
        let skipped = SetupStep::new(agent.as_str(), StepStatus::Skipped, "no hooks, as it was not found");
        return Some(skipped.or_by_hand("Once it is installed, run:\ncempala install --hooks"));
    }
    let edit = add(editor, agent, profile, &file);
    editor.note_moved_files(&record_name(agent), |options| vec![(profile.file)(options)]);
    let trust =
        if profile.needs_trust { format!("; {} will ask you to trust them", agent.title()) } else { String::new() };
    let step = SetupStep::of(agent.as_str(), edit, format!("add hooks to {file}{trust}"), "hooks are up to date");
    Some(step.or_by_hand("Put that right, and run:\ncempala install --hooks"))
}

/// A step for each file that had hooks.
pub(super) fn uninstall(editor: Editor, agent: Agent) -> Vec<SetupStep> {
    let Some(profile) = agent.profile().hooks else { return Vec::new() };
    let step = |file: Utf8PathBuf| {
        let edit = remove(editor, agent, profile, &file);
        SetupStep::of(agent.as_str(), edit, format!("remove the hooks from {file}"), "")
            .or_by_hand("Delete the hooks that run `cempala` from that file.")
    };
    let files = editor.files_ever_used(&record_name(agent), |options| vec![(profile.file)(options)]);
    files.into_iter().map(step).filter(|step| step.status != StepStatus::Unchanged).collect()
}

/// How an agent's hooks stand.
pub(super) enum Standing {
    Absent,
    Outdated,
    Inactive(Inactive),
    Ready,
}

pub(super) fn standing(agent: Agent, profile: &HookProfile, options: &Options) -> Result<Standing> {
    let file = (profile.file)(options);
    if !are_present(agent, profile, &file)? {
        return Ok(Standing::Absent);
    }
    // A dry run also fails for a read-only file, but only if it has to change.
    if add(Editor { options, dry_run: true }, agent, profile, &file).unwrap_or(true) {
        return Ok(Standing::Outdated);
    }
    let places = match profile.layout {
        Layout::SharedLists(_) => settings_file::read(&file, |text| Ok(places(&Jsonc::parse(text)?, agent)))?,
        Layout::Plugin(_) | Layout::OwnKey(_) => Vec::new(),
    };
    Ok((profile.why_inactive)(options, &file, &places)?.map_or(Standing::Ready, Standing::Inactive))
}

fn record_name(agent: Agent) -> String {
    format!("{agent} hooks")
}

fn are_present(agent: Agent, profile: &HookProfile, file: &Utf8Path) -> Result<bool> {
    // A broken file that never mentions Cempala is none of its business.
    if files::read_text(file).is_ok_and(|text| !text.to_lowercase().contains(NAME)) {
        return Ok(false);
    }
    settings_file::read(file, |text| match profile.layout {
        Layout::Plugin(_) => Ok(text.contains(PLUGIN_MARK)),
        Layout::OwnKey(_) => Ok(Jsonc::parse(text)?.get("/cempala").is_some()),
        Layout::SharedLists(_) => Ok(!places(&Jsonc::parse(text)?, agent).is_empty()),
    })
}

fn add(editor: Editor, agent: Agent, profile: &HookProfile, file: &Utf8Path) -> Result<bool> {
    match &profile.layout {
        Layout::Plugin(source) => write_plugin(editor, source, file),
        Layout::OwnKey(commands) => editor.json(file, |it| add_under_own_key(it, agent, commands, editor.options)),
        Layout::SharedLists(commands) => editor.json(file, |it| add_to_lists(it, agent, commands, editor.options)),
    }
}

fn write_plugin(editor: Editor, source: &str, file: &Utf8Path) -> Result<bool> {
    let options = editor.options;
    let terms = json!({"binary": binary::path(options), "stateFolder": Vec::from_iter(entry::moved_state(options))});
    editor.text(file, |old| {
        if !old.is_empty() && !old.contains(PLUGIN_MARK) {
            return Err(Error::conflict("it is a plugin of your own, which was left alone"));
        }
        Ok(format!("{PLUGIN_MARK}\nconst terms = {terms};\n\n{source}"))
    })
}

fn add_under_own_key(document: &mut Jsonc, agent: Agent, commands: &Commands, options: &Options) -> Result<()> {
    for &Trigger { name, matcher, event } in commands.triggers {
        let handler = handler(agent, commands, event, options);
        let item = if matcher.is_some() { group(matcher, &handler) } else { handler };
        document.set(&format!("/{NAME}/{name}"), &json!([item]))?;
    }
    Ok(())
}

/// An agent can trust a hook by its position, so ours go last, and stay where they are.
fn add_to_lists(document: &mut Jsonc, agent: Agent, commands: &Commands, options: &Options) -> Result<()> {
    for &Trigger { name, matcher, event } in commands.triggers {
        let handler = handler(agent, commands, event, options);
        match places(document, agent).into_iter().find(|place| place.event == name) {
            Some(place) if place.is_alone => document.set(&pointer(&place), &group(matcher, &handler))?,
            Some(place) => document.set(&pointer(&place), &handler)?,
            None => document.push(&format!("/hooks/{name}"), &group(matcher, &handler))?,
        }
    }
    Ok(())
}

fn remove(editor: Editor, agent: Agent, profile: &HookProfile, file: &Utf8Path) -> Result<bool> {
    if !are_present(agent, profile, file)? {
        return Ok(false);
    }
    match profile.layout {
        Layout::Plugin(_) => editor.text(file, |_| Ok(String::new())),
        Layout::OwnKey(_) => editor.json(file, |document| document.remove("/cempala")),
        Layout::SharedLists(_) => editor.json(file, |document| {
            while let Some(place) = places(document, agent).pop() {
                document.remove(&pointer(&place))?;
            }
            Ok(())
        }),
    }
}

fn group(matcher: Option<&str>, handler: &Value) -> Value {
    match matcher {
        Some(matcher) => json!({"matcher": matcher, "hooks": [handler]}),
        None => json!({"hooks": [handler]}),
    }
}

fn handler(agent: Agent, commands: &Commands, event: HookEvent, options: &Options) -> Value {
    let binary = binary::path(options);
    let mut arguments = vec!["hook", agent.as_str(), event.as_str()];
    arguments.extend(entry::moved_state(options));
    let mut handler = if commands.takes_arguments {
        json!({"type": "command", "command": binary, "args": arguments})
    } else {
        json!({"type": "command", "command": shell_line(&binary, &arguments)})
    };
    if event == HookEvent::Idle {
        handler["timeout"] = WAITER_LIMIT_SECONDS.into();
        handler[commands.background_key] = true.into();
    } else {
        handler["timeout"] = TIME_LIMIT_SECONDS.into();
    }
    handler
}

fn shell_line(program: &Utf8Path, arguments: &[&str]) -> String {
    // With forward slashes, a usual Windows path needs no quotes, on which its shells disagree.
    let spell = |word: &str| if cfg!(windows) { quote(&word.replace('\\', "/")) } else { quote(word) };
    let mut words = vec![spell(program.as_str())];
    words.extend(arguments.iter().map(|word| spell(word)));
    let line = words.join(" ");
    // PowerShell runs a quoted program only after `&`.
    if cfg!(windows) && line.starts_with('\'') { format!("& {line}") } else { line }
}

/// The JSON pointer to the hook, or to its group if that is all Cempala's.
fn pointer(place: &Place) -> String {
    let group = format!("/hooks/{}/{}", jsonc::escape(&place.event), place.group);
    if place.is_alone { group } else { format!("{group}/hooks/{}", place.handler) }
}

/// Where Cempala's hooks are.
fn places(document: &Jsonc, agent: Agent) -> Vec<Place> {
    let Some(Value::Object(events)) = document.get("/hooks") else { return Vec::new() };
    let mut places = Vec::new();
    for (event, groups) in &events {
        for (group, members) in items(groups).iter().enumerate() {
            let handlers = items(&members["hooks"]);
            for (handler, settings) in handlers.iter().enumerate() {
                if runs_our_hook(settings, agent) {
                    places.push(Place { event: event.clone(), group, handler, is_alone: handlers.len() == 1 });
                }
            }
        }
    }
    places
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn runs_our_hook(handler: &Value, agent: Agent) -> bool {
    let line = entry::command_line(handler).join(" ");
    let Some((program, _)) = line.split_once(&format!(" hook {agent} ")) else { return false };
    Utf8Path::new(program.trim_end_matches('\'')).file_stem() == Some(NAME)
}
