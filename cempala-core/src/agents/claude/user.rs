//! What the user relies on and `--restricted` drops: provider settings, deny rules and CLAUDE.md.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::{escape_pattern, extend};
use crate::Options;
use crate::agents::instructions::Instructions;
use crate::agents::{Draft, Unavailable, settings};
use crate::sandbox::variables;

/// The user's settings that grant nothing. Without `cleanupPeriodDays`, a run would delete their older transcripts.
const KEPT: &[&str] = &[
    "alwaysThinkingEnabled",
    "apiKeyHelper",
    "attribution",
    "availableModels",
    "awsAuthRefresh",
    "awsCredentialExport",
    "cleanupPeriodDays",
    "effortLevel",
    "fallbackModel",
    "forceLoginMethod",
    "forceLoginOrgUUID",
    "gcpAuthRefresh",
    "includeCoAuthoredBy",
    "language",
    "model",
    "modelOverrides",
    "skipWebFetchPreflight",
];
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
const INSTRUCTIONS_ROOM: usize = 256 << 10;

pub(super) fn folder(options: &Options) -> Utf8PathBuf {
    options.folder("CLAUDE_CONFIG_DIR", ".claude")
}

/// The start of the run's settings. The user's `env` goes to the process, so that no secret is written down.
pub(super) fn settings(draft: &mut Draft) -> Result<Value, Unavailable> {
    let folder = folder(draft.options);
    let user = settings::json(&folder.join("settings.json"))?;
    for (name, value) in settings::members(&user["env"]) {
        if !variables::matches(SET_BY_CEMPALA, name) {
            draft.env.set(name, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
    }
    draft.env.remove(LOOSENING);
    let mut kept = json!({});
    for (key, value) in settings::members(&user).filter(|(key, _)| KEPT.contains(&key.as_str())) {
        kept[key] = value.clone();
    }
    keep_denials(&mut kept, &user, &folder, draft.options);
    let projects = draft.boundary.folders_up().filter(|project| project.join(".claude") != folder);
    for project in projects.collect::<Vec<_>>().into_iter().rev() {
        for file in [".claude/settings.json", ".claude/settings.local.json"].map(|name| project.join(name)) {
            let Ok(layer) = settings::json(&file) else {
                draft.notes.push(format!("{file} is not valid JSON, so its deny rules were not applied."));
                continue;
            };
            keep_denials(&mut kept, &layer, project, draft.options);
            if layer["model"].is_string() {
                kept["model"] = layer["model"].clone();
            }
        }
    }
    Ok(kept)
}

/// Copies the rules that only tighten. Paths in them are relative to `base`.
fn keep_denials(kept: &mut Value, layer: &Value, base: &Utf8Path, options: &Options) {
    for list in ["deny", "ask"] {
        let rules = settings::strings(&layer["permissions"][list]).map(|rule| match rule.split_once("(/") {
            Some((tool @ ("Read" | "Edit" | "Write"), rest)) if !rest.starts_with('/') => {
                format!("{tool}({}/{rest}", absolute_pattern(base))
            }
            _ => rule.to_owned(),
        });
        extend(&mut kept["permissions"][list], rules);
    }
    let (from, to) = (&layer["sandbox"], &mut kept["sandbox"]);
    for list in ["denyRead", "denyWrite"] {
        let paths = settings::strings(&from["filesystem"][list]).map(|path| options.expand(path, base));
        extend(&mut to["filesystem"][list], paths);
    }
    extend(&mut to["network"]["deniedDomains"], settings::strings(&from["network"]["deniedDomains"]));
    let secrets = |list: &str, key: &'static str| {
        from["credentials"][list].as_array().into_iter().flatten().filter_map(move |entry| entry[key].as_str())
    };
    extend(&mut to["filesystem"]["denyRead"], secrets("files", "path").map(|path| options.expand(path, base)));
    let variables = secrets("envVars", "name").map(|name| json!({"name": name, "mode": "deny"}));
    extend(&mut to["credentials"]["envVars"], variables);
}

/// A path as permission rules spell it: `//home/sam`, or `//c/Users/sam`.
pub(super) fn absolute_pattern(path: &Utf8Path) -> String {
    match path.as_str().split_once(":\\").filter(|_| cfg!(windows)) {
        Some((drive, rest)) => format!("//{}/{}", drive.to_lowercase(), escape_pattern(&rest.replace('\\', "/"))),
        None => format!("/{}", escape_pattern(path.as_str())),
    }
}

pub(super) fn instructions(draft: &Draft) -> Option<String> {
    let (mut all, own) = (Instructions::new(draft, INSTRUCTIONS_ROOM), folder(draft.options));
    for file in [own.join("CLAUDE.md")].into_iter().chain(rule_files(&own.join("rules"), 3)) {
        all.add_own(&file);
    }
    for folder in draft.spec.cwd.ancestors().collect::<Vec<_>>().into_iter().rev() {
        let found = ["CLAUDE.md", ".claude/CLAUDE.md"].map(|name| all.add_found(&folder.join(name), true));
        if !found.contains(&true) {
            all.add_found(&folder.join("AGENTS.md"), true);
        }
        for file in rule_files(&folder.join(".claude/rules"), 3).into_iter().chain([folder.join("CLAUDE.local.md")]) {
            all.add_found(&file, true);
        }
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
