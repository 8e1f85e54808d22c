//! What the user relies on and `--restricted` drops: provider settings, deny rules and CLAUDE.md.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::managed;
use super::rules::Layer;
use crate::agents::denials::Denial;
use crate::agents::instructions::{Imports, Instructions};
use crate::agents::{Draft, Unavailable, denials, settings};
use crate::{Options, text};

/// The settings that grant nothing, which a project may set too.
const PREFERENCES: &[&str] = &[
    "advisorModel",
    "alwaysThinkingEnabled",
    "attribution",
    "autoCompactEnabled",
    "autoCompactWindow",
    "availableModels",
    "bashOutputMaxChars",
    "effortLevel",
    "enforceAvailableModels",
    "fallbackModel",
    "includeCoAuthoredBy",
    "includeGitInstructions",
    "language",
    "maxEffortLevel",
    "model",
    "modelSettings",
    "outputStyle",
    "promptCacheTtl",
    "respectGitignore",
    "showThinkingSummaries",
    "switchModelsOnFlag",
];
/// The settings that name a command of the user's, by which Claude Code signs in.
pub(super) const HELPERS: &[&str] = &[
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "otelHeadersHelper",
    "proxyAuthHelper",
];
/// Others that only the user may set. Without `cleanupPeriodDays`, a run would delete their older transcripts.
const USERS_OWN: &[&str] = &[
    "cleanupPeriodDays",
    "fastMode",
    "forceLoginMethod",
    "forceLoginOrgUUID",
    "modelOverrides",
    "modelPricing",
    "skipWebFetchPreflight",
];
/// The settings that start programs, or add to what the agent can do.
const EXTENSIONS: &[&str] = &["agent", "enabledPlugins", "hooks"];
/// Variables that change how commands are wrapped, or that load code.
const LOOSENING: &[&str] = &[
    "CLAUDE_CODE_BUBBLEWRAP",
    "CLAUDE_CODE_PLUGIN_*",
    "CLAUDE_CODE_SANDBOXED",
    "CLAUDE_CODE_SHELL_PREFIX",
    "CLAUDE_CODE_USE_POWERSHELL_TOOL",
    "CLAUDE_ENV_FILE",
];
const SET_BY_CEMPALA: &[&str] = &["CEMPALA_*", "CLAUDE_CONFIG_DIR", "GIT_CONFIG_*", "HOME", "PWD"];
const DEEPEST_RULE_FOLDER: u8 = 3;
const INSTRUCTIONS_ROOM: usize = 256 << 10;

pub(super) fn folder(options: &Options) -> Utf8PathBuf {
    options.folder("CLAUDE_CONFIG_DIR", ".claude")
}

/// What a run keeps of the user's, the project's and an administrator's settings.
pub(super) struct Kept {
    /// The start of the run's settings.
    pub settings: Value,
    pub denials: Vec<Denial>,
}

/// The user's `env` goes to the process, so that no secret is written down.
pub(super) fn read(draft: &mut Draft) -> Result<Kept, Unavailable> {
    let folder = folder(draft.options);
    let file = folder.join("settings.json");
    let user = settings::json(&file)?;
    for (name, value) in settings::members(&user["env"]) {
        if !text::fits_any(SET_BY_CEMPALA, name) {
            draft.env.set(name, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
    }
    let loosening = settings::members(&user["env"]).map(|(name, _)| name);
    draft.leave_out(loosening.filter(|name| text::fits_any(LOOSENING, name)), &file);
    draft.env.remove(LOOSENING);
    let mut kept = Kept { settings: json!({}), denials: Vec::new() };
    kept.take(
        draft,
        &Layer { file: &file, base: &folder, settings: &user },
        &[PREFERENCES, HELPERS, USERS_OWN].concat(),
    );
    leave_out(draft, &user, &file, EXTENSIONS);

    for project in draft.run_paths.folders_down() {
        if project.join(".claude") == folder {
            continue;
        }
        for file in [".claude/settings.json", ".claude/settings.local.json"].map(|name| project.join(name)) {
            let Ok(settings) = settings::json(&file) else {
                draft.notes.push(format!("{file} is not valid JSON, so its deny rules were not applied."));
                continue;
            };
            kept.take(draft, &Layer { file: &file, base: &project, settings: &settings }, PREFERENCES);
            leave_out(draft, &settings, &file, &[EXTENSIONS, HELPERS, &["env"]].concat());
        }
        leave_out_servers(draft, &project.join(".mcp.json"));
    }
    leave_out_servers(draft, &draft.options.folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"));

    // Claude Code reads these itself, but only Cempala can hold their rules in its sandbox.
    for file in managed::settings_files() {
        let settings = settings::json(&file).unwrap_or_default();
        kept.take(draft, &Layer { file: &file, base: file.parent().unwrap_or(&file), settings: &settings }, &[]);
    }
    Ok(kept)
}

impl Kept {
    /// Takes a file's rules, and those of its other settings that `keys` names.
    fn take(&mut self, draft: &mut Draft, layer: &Layer, keys: &[&str]) {
        for (key, value) in settings::members(layer.settings).filter(|(key, _)| keys.contains(&key.as_str())) {
            settings::merge(&mut self.settings[key], value.clone());
        }
        layer.copy_into(&mut self.settings, draft);
        self.denials.extend(layer.denials(draft));
        if layer.denies_domains() && draft.is_in_cempalas_sandbox() {
            denials::note_open_network(draft, &format!("The denied domains in {}", layer.file));
        }
    }
}

fn leave_out(draft: &mut Draft, settings: &Value, file: &Utf8Path, keys: &[&str]) {
    draft.leave_out(keys.iter().filter(|key| is_in_use(settings, key)), file);
}

fn is_in_use(settings: &Value, key: &str) -> bool {
    match &settings[key] {
        hooks if key == "hooks" => settings::has_users_hooks(hooks),
        Value::Object(table) => table.values().any(|value| *value != false),
        other => !other.is_null(),
    }
}

fn leave_out_servers(draft: &mut Draft, file: &Utf8Path) {
    let all = settings::json(file).unwrap_or_default();
    let of_project = &all["projects"][draft.run_paths.project().as_str()]["mcpServers"];
    let names = settings::members(&all["mcpServers"]).chain(settings::members(of_project)).map(|(name, _)| name);
    draft.leave_out(names.filter(|name| *name != "cempala").map(|name| format!("mcpServers.{name}")), file);
}

pub(super) fn instructions(draft: &Draft) -> Option<String> {
    let mut all = Instructions::new(draft, INSTRUCTIONS_ROOM);
    let own = folder(draft.options);
    all.add_own(&own.join("CLAUDE.md"));
    for file in rule_files(&own.join("rules"), DEEPEST_RULE_FOLDER) {
        all.add_own(&file);
    }
    for folder in draft.spec.cwd.ancestors().collect::<Vec<_>>().into_iter().rev() {
        let found = ["CLAUDE.md", ".claude/CLAUDE.md"].map(|name| all.add_found(&folder.join(name), Imports::Follow));
        if !found.contains(&true) {
            all.add_found(&folder.join("AGENTS.md"), Imports::Follow);
        }
        for file in rule_files(&folder.join(".claude/rules"), DEEPEST_RULE_FOLDER) {
            all.add_found(&file, Imports::Follow);
        }
        all.add_found(&folder.join("CLAUDE.local.md"), Imports::Follow);
    }
    all.finish()
}

fn rule_files(folder: &Utf8Path, depth: u8) -> Vec<Utf8PathBuf> {
    let expand = |entry: Utf8PathBuf| match entry.extension() {
        Some("md") => vec![entry],
        _ if depth > 0 && !entry.is_symlink() => rule_files(&entry, depth - 1),
        _ => Vec::new(),
    };
    settings::entries(folder).into_iter().flat_map(expand).collect()
}
