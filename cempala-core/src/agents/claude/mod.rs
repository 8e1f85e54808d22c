//! Claude Code, in its own sandbox and with every settings file but Cempala's ignored.

pub(super) mod hooks;
mod output;
pub(super) mod profile;
mod registration;
mod user;

use camino::Utf8Path;
use serde_json::{Value, json};

use output::Output;

use super::probe::Prober;
use super::staging::Entry;
use super::{Draft, Unavailable, quote, settings};
use crate::{Access, files};

/// What the sandbox mounts in the project, so that no command can create these.
const PLACEHOLDERS: &[&str] = &[
    ".bash_profile",
    ".bashrc",
    ".gitconfig",
    ".gitmodules",
    ".idea",
    ".mcp.json",
    ".profile",
    ".ripgreprc",
    ".vscode",
    ".zprofile",
    ".zshrc",
    ".claude",
    ".claude/.cc-writes",
    ".claude/agents",
    ".claude/commands",
    ".claude/hooks",
    ".claude/launch.json",
    ".claude/loop.md",
    ".claude/output-styles",
    ".claude/routines",
    ".claude/scheduled_tasks.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills",
    ".claude/workflows",
];
/// The same, in the repository's own folder.
const GIT_PLACEHOLDERS: &[&str] = &[
    "NOTES_MERGE_WORKTREE",
    "config.lock",
    "config.worktree",
    "glab-cli",
    "info/.claude-sandbox-noreplace",
    "lfs",
    "lfs/.claude-sandbox-noreplace",
    "lfs/tmp",
    "lfs/tmp/.claude-sandbox-noreplace",
    "objects/info/.claude-sandbox-noreplace",
    "objects/info/alternates",
    "objects/info/commit-graphs",
    "objects/info/commit-graphs/.claude-sandbox-noreplace",
    "remotes",
    "worktrees",
];

pub(super) fn plan(draft: &mut Draft) -> Result<(), Unavailable> {
    let spec = draft.spec;
    let mut settings = user::settings(draft)?;
    // On Linux it has been seen to protect its own folder, whatever that is called.
    draft.refuse_patterns(cfg!(target_os = "macos").then_some(spec.cwd));
    draft.add(["-p", "--output-format", "stream-json", "--verbose", "--strict-mcp-config"]);
    let prober = Prober::cached(draft.options, draft.cli);
    if draft.is_sandboxed() || prober.version().is_none_or(|version| prober.is_supported(&version)) {
        draft.add(["--restricted", "--permission-prompts", "none", "--system-prompt-snapshot", "off"]);
        if spec.prompt.trim_start().starts_with('/') {
            // Plain input that starts with `/clear` would run that command and never reach the model.
            let message = json!({"role": "user", "content": spec.prompt});
            draft.stdin = format!("{}\n", json!({"type": "user", "client_composed": true, "message": message}));
            draft.add(["--input-format", "stream-json"]);
        }
    } else {
        draft.add(["--setting-sources", ""]);
        if spec.prompt.starts_with('/') {
            draft.stdin.insert(0, ' ');
        }
    }
    draft.add(["--permission-mode", if spec.access == Access::Write { "acceptEdits" } else { "dontAsk" }]);
    choose_tools(draft, &mut settings);
    if draft.is_sandboxed() {
        confine(draft, &mut settings);
    }
    // A rule has no exceptions, and Claude Code reads a long tool result back from its own folder.
    let needed = [spec.cwd.to_owned(), files::resolve(&user::folder(draft.options))];
    let roots = draft.boundary.hidden().iter().filter(|root| !needed.iter().any(|path| path.starts_with(root)));
    extend(&mut settings["permissions"]["deny"], roots.map(|root| read_rule(root)));
    if let Some(server) = &draft.options.server {
        let entry = json!({"command": server, "env": draft.worker_variables()});
        draft.add(["--mcp-config".into(), json!({"mcpServers": {"cempala": entry}}).to_string()]);
        extend(&mut settings["permissions"]["allow"], ["mcp__cempala"]);
    }
    let text = format!("{}\n\n{}", user::instructions(draft).unwrap_or_default(), output::BACKGROUND_RULE);
    let file = draft.staging.add("instructions.md", Entry::Text(text));
    draft.add(["--append-system-prompt-file", file.as_str()]);
    let file = draft.staging.add("settings.json", Entry::Text(settings.to_string()));
    draft.add(["--settings", file.as_str()]);
    draft.add_option("--model", draft.model);
    draft.add_option("--resume", spec.conversation);
    Ok(())
}

/// Offers the tools that the terms allow, less any that `allowed_tools` leaves out.
fn choose_tools(draft: &mut Draft, settings: &mut Value) {
    let spec = draft.spec;
    let (writes, online) = (spec.access == Access::Write, spec.allow_network);
    let baseline = [
        ("Bash", draft.is_sandboxed()),
        ("Read", true),
        ("Glob", true),
        ("Grep", true),
        ("Edit", writes),
        ("Write", writes),
        ("NotebookEdit", writes),
        ("WebFetch", online),
        ("WebSearch", online),
    ];
    let baseline: Vec<&str> =
        baseline.into_iter().filter_map(|(tool, is_offered)| is_offered.then_some(tool)).collect();
    let asked: Vec<&str> = spec.allowed_tools.map_or(baseline.clone(), |all| all.iter().map(|it| it.trim()).collect());
    let (mut tools, mut rules) = (Vec::new(), Vec::new());
    for entry in asked {
        let (name, scope) = entry.split_at(entry.find('(').unwrap_or(entry.len()));
        // The file tools need no rule inside the folder, and a rule would approve them outside it.
        let needs_rule = |tool: &str| matches!(tool, "Bash" | "WebFetch" | "WebSearch");
        let is_meant = |tool: &&&str| tool.eq_ignore_ascii_case(name) && (scope.is_empty() || needs_rule(tool));
        let Some(&tool) = baseline.iter().find(is_meant) else {
            draft.notes.push(format!("allowed_tools can only narrow, so {entry:.60?} was left out."));
            continue;
        };
        rules.extend(needs_rule(tool).then(|| format!("{tool}{scope}")));
        tools.extend(Some(tool).filter(|tool| !tools.contains(tool)));
    }
    settings["sandbox"]["autoAllowBashIfSandboxed"] = rules.iter().any(|rule| rule == "Bash").into();
    extend(&mut settings["permissions"]["allow"], rules);
    draft.add(["--tools".into(), tools.join(",")]);
}

fn confine(draft: &mut Draft, settings: &mut Value) {
    let spec = draft.spec;
    let scratch = draft.staging.add_scratch(spec, draft.options);
    for folder in [spec.cwd, draft.boundary.project()] {
        draft.staging.expect_litter(folder, PLACEHOLDERS, draft.options);
    }
    draft.env.set("TMPDIR", &scratch);
    draft.env.set("CLAUDE_CODE_TMPDIR", &scratch);
    for folder in draft.boundary.checkout().into_iter().flat_map(|it| [&it.git_dir, &it.common_dir]) {
        draft.staging.expect_litter(folder, GIT_PLACEHOLDERS, draft.options);
    }
    hide_placeholders_from_git(draft, &scratch);
    if let Some(path) = draft.env.take_from_path(spec.cwd) {
        let file = draft.staging.add("environment", Entry::Text(format!("export PATH={}\n", quote(&path))));
        draft.env.set("CLAUDE_ENV_FILE", file);
    }

    let (boundary, sandbox) = (&draft.boundary, &mut settings["sandbox"]);
    settings::merge(sandbox, json!({"enabled": true, "failIfUnavailable": true, "allowUnsandboxedCommands": false}));
    let paths = &mut sandbox["filesystem"];
    extend(&mut paths["denyRead"], boundary.hidden());
    let snapshots = user::folder(draft.options).join("shell-snapshots");
    extend(
        &mut paths["allowRead"],
        boundary.exceptions([snapshots, draft.cli.installation(), draft.cli.real_file.clone()]),
    );
    extend(&mut paths["allowWrite"], boundary.writable());
    extend(&mut paths["denyWrite"], (spec.access == Access::ReadOnly).then_some(spec.cwd));
    // It opens these of its own accord.
    let own = user::folder(draft.options);
    let logs =
        [draft.options.home.join(".npm/_logs"), own.join("debug"), "/tmp/claude".into()].map(|it| files::resolve(&it));
    let is_granted =
        |folder: &Utf8Path| boundary.writable().iter().any(|it| folder.starts_with(it) || it.starts_with(folder));
    extend(&mut paths["denyWrite"], logs.iter().filter(|folder| folder.exists() && !is_granted(folder)));
    // It would otherwise let a linked worktree's commands write to the main repository.
    let repository = boundary.checkout().map(|checkout| &checkout.common_dir);
    extend(&mut paths["denyWrite"], repository.filter(|folder| !folder.starts_with(spec.cwd)));

    sandbox["network"]["allowedDomains"] = if spec.allow_network { json!(["*"]) } else { json!([]) };
    extend(&mut sandbox["network"]["deniedDomains"], (!spec.allow_network).then_some("*"));
    let secrets = draft.env.secrets().into_iter().map(|name| json!({"name": name, "mode": "deny"}));
    extend(&mut sandbox["credentials"]["envVars"], secrets);
    let extra_folders = boundary.writable().into_iter().skip(1);
    extend(&mut settings["permissions"]["additionalDirectories"], extra_folders);
}

/// Otherwise `git status` lists them, and `git add -A` fails on them.
fn hide_placeholders_from_git(draft: &mut Draft, scratch: &Utf8Path) {
    let Some(checkout) = draft.boundary.checkout() else { return };
    let below = draft.spec.cwd.strip_prefix(&checkout.root).unwrap_or("".into());
    // Cempala's file takes the place of the user's own.
    let mut patterns = checkout
        .excludes_file(draft.options)
        .filter(|file| draft.boundary.may_read(file))
        .and_then(|file| settings::text(&file))
        .unwrap_or_default();
    for name in PLACEHOLDERS.iter().filter(|name| !draft.spec.cwd.join(name).exists()) {
        patterns += &format!("\n/{}", escape_pattern(below.join(name).as_str()));
    }
    let file = draft.staging.add_at(scratch.join("git-excludes"), Entry::Text(patterns));
    draft.env.add_git_setting("core.excludesFile", file.as_str());
}

fn read_rule(root: &Utf8Path) -> String {
    format!("Read({}{})", user::absolute_pattern(root), if root.is_dir() { "/**" } else { "" })
}

fn escape_pattern(path: &str) -> String {
    path.chars().flat_map(|c| "\\*?[]".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Adds to a list, making it if need be.
fn extend<T: serde::Serialize>(list: &mut Value, items: impl IntoIterator<Item = T>) {
    let mut all = if let Value::Array(all) = list.take() { all } else { Vec::new() };
    all.extend(items.into_iter().map(|item| json!(item)));
    *list = all.into();
}
