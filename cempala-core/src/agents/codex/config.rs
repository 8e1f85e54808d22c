//! Codex reads the user's config itself. A project's can start programs, so Codex is told to distrust the project,
//! and is then given those of its settings that start nothing.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::{folder, set};
use crate::agents::instructions::Instructions;
use crate::agents::{Draft, Unavailable, settings};
use crate::{Options, files};

const SYSTEM_FOLDER: &str = "/etc/codex";
/// A project's settings that are passed on as they are.
const PASSED: &[&str] = &[
    "background_terminal_max_timeout",
    "compact_prompt",
    "include_collaboration_mode_instructions",
    "include_environment_context",
    "include_permissions_instructions",
    "instructions",
    "model",
    "model_auto_compact_token_limit",
    "model_auto_compact_token_limit_scope",
    "model_context_window",
    "model_post_turn_compact_threshold_percent",
    "model_reasoning_effort",
    "model_reasoning_summary",
    "model_verbosity",
    "personality",
    "service_tier",
    "tool_output_token_limit",
];
/// Those that name a file. Codex sends it to the model, so it must be the project's.
const NAMING_A_FILE: &[&str] = &["experimental_compact_prompt_file", "model_catalog_json", "model_instructions_file"];
/// Those that Cempala applies together with the user's.
const APPLIED: &[&str] =
    &["developer_instructions", "project_doc_fallback_filenames", "project_doc_max_bytes", "shell_environment_policy"];
/// Those that a run's own terms replace, or that mean nothing to a run. Leaving them out needs no note.
const NOT_MISSED: &[&str] = &[
    "approval_policy",
    "approvals_reviewer",
    "default_permissions",
    "file_opener",
    "hide_agent_reasoning",
    "notice",
    "permissions",
    "plan_mode_reasoning_effort",
    "review_model",
    "sandbox_mode",
    "sandbox_workspace_write",
    "show_raw_agent_reasoning",
    "tui",
    "web_search",
];
/// Codex's own limit on AGENTS.md, unless the config sets another.
const USUAL_INSTRUCTIONS_ROOM: u64 = 32 << 10;
/// The text goes in one argument. Linux takes 128 KiB for one, and cmd.exe 8 KiB for all.
const MOST_INSTRUCTIONS_ROOM: u64 = if cfg!(windows) { 3 << 10 } else { 80 << 10 };

/// The files by which an administrator overrules every other setting.
pub(super) fn managed_files() -> Vec<Utf8PathBuf> {
    vec![requirements_file(), Utf8Path::new(SYSTEM_FOLDER).join("managed_config.toml")]
}

pub(super) fn requirements_file() -> Utf8PathBuf {
    Utf8Path::new(SYSTEM_FOLDER).join("requirements.toml")
}

/// The system's config, with the user's over it.
pub(super) fn of_user(options: &Options) -> Result<Value, Unavailable> {
    let mut config = settings::toml(&Utf8Path::new(SYSTEM_FOLDER).join("config.toml"))?;
    settings::merge(&mut config, settings::toml(&folder(options).join("config.toml"))?);
    Ok(config)
}

/// Lays what is kept of each trusted project's config over `config`. `projects` are `.codex` folders, innermost first.
pub(super) fn add_projects(draft: &mut Draft, config: &mut Value, projects: &[Utf8PathBuf]) {
    let mut kept = json!({});
    for project in projects.iter().rev() {
        if trust_level(draft, config, project.parent().unwrap_or(project)) != Some("trusted") {
            continue;
        }
        let file = project.join("config.toml");
        match settings::toml(&file) {
            Ok(layer) if draft.run_paths.may_read(&file) => {
                settings::merge(&mut kept, harmless_settings(draft, layer, project))
            }
            _ => draft.notes.push(format!("{file} could not be read as TOML, so none of it was applied.")),
        }
        let hooks = project.join("hooks.json");
        if hooks.exists() {
            draft.left_out.push(hooks.into());
        }
    }
    for (key, value) in settings::members(&kept).filter(|(key, _)| !APPLIED.contains(&key.as_str())) {
        set(draft, key, value.clone());
    }
    settings::merge(config, kept);
}

fn harmless_settings(draft: &mut Draft, mut layer: Value, project: &Utf8Path) -> Value {
    let mut kept = json!({});
    let mut dropped = Vec::new();
    // Codex's own sandbox is started with these variables, and one of them could load the project's code into it.
    if !draft.is_in_cempalas_sandbox()
        && let Some(policy) = layer.get_mut("shell_environment_policy").and_then(Value::as_object_mut)
        && policy.remove("set").is_some()
    {
        dropped.push("shell_environment_policy.set");
    }
    for (key, value) in settings::members(&layer) {
        let key = key.as_str();
        let file = value.as_str().map(|path| files::resolve(&draft.options.expand(path, project)));
        if PASSED.contains(&key) || APPLIED.contains(&key) {
            kept[key] = value.clone();
        } else if NAMING_A_FILE.contains(&key)
            && file.as_ref().is_some_and(|it| it.starts_with(draft.run_paths.project()))
        {
            kept[key] = json!(file);
        } else if !NOT_MISSED.contains(&key) {
            dropped.push(key);
        }
    }
    draft.leave_out(dropped, &project.join("config.toml"));
    kept
}

/// What the user's config says of a folder, or else of its checkout, or else of the checkout that one was made from.
fn trust_level<'a>(draft: &Draft, config: &'a Value, folder: &Utf8Path) -> Option<&'a str> {
    let mut folders = vec![folder];
    if let Some(checkout) = draft.run_paths.checkout() {
        folders.push(&checkout.root);
        folders.extend(checkout.common_dir.parent());
    }
    folders.into_iter().find_map(|folder| {
        let mut entries = settings::members(&config["projects"]);
        let (_, entry) =
            entries.find(|(path, _)| Utf8Path::new(path) == folder || files::resolve(path.as_ref()) == folder)?;
        entry["trust_level"].as_str()
    })
}

/// Distrusts a project that has a `.codex`. Codex then skips its AGENTS.md too, so that goes with the briefing.
pub(super) fn brief(draft: &mut Draft, config: &Value, has_project_config: bool) {
    let folders: Vec<_> = draft.run_paths.folders_up().map(Utf8Path::to_owned).collect();
    let wanted_room = config["project_doc_max_bytes"].as_u64().unwrap_or(USUAL_INSTRUCTIONS_ROOM);
    let mut instructions = Instructions::new(draft, wanted_room.min(MOST_INSTRUCTIONS_ROOM) as usize);
    if has_project_config && trust_level(draft, config, draft.spec.cwd) != Some("untrusted") {
        let fallbacks = settings::strings(&config["project_doc_fallback_filenames"]);
        let fallbacks = fallbacks.filter(|name| Utf8Path::new(name).file_name() == Some(name));
        let names: Vec<_> = ["AGENTS.override.md", "AGENTS.md"].into_iter().chain(fallbacks).collect();
        for folder in folders.iter().rev().filter(|folder| folder.starts_with(draft.run_paths.project())) {
            instructions.add_first_found(folder, &names);
        }
    }
    let was_cut = instructions.is_full() && wanted_room > MOST_INSTRUCTIONS_ROOM;
    let own = config["developer_instructions"].as_str().unwrap_or_default();
    let text = format!("{own}\n\n{}", instructions.finish().unwrap_or_default());
    if !text.trim().is_empty() {
        set(draft, "developer_instructions", json!(text.trim()));
    }
    if was_cut {
        draft
            .notes
            .push(format!("AGENTS.md was cut to {MOST_INSTRUCTIONS_ROOM} bytes, all that a command line takes."));
    }
    if has_project_config {
        let untrusted = folders.iter().map(|folder| (folder.as_str(), json!({"trust_level": "untrusted"})));
        set(draft, "projects", untrusted.collect());
    }
}
