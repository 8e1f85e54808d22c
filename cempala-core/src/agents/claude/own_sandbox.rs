//! Claude Code in its own sandbox: on macOS, and where Cempala's cannot be made.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::{escape_pattern, extend, managed, rules, user};
use crate::agents::staging::RunFile;
use crate::agents::{Draft, settings, vendor};
use crate::sandbox::quote;
use crate::{Access, Options, files};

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

pub(super) fn confine(draft: &mut Draft, settings: &mut Value) {
    let spec = draft.spec;
    let around = vendor::prepare(draft, []);
    vendor::empty_secret_git_settings(draft);
    for folder in [spec.cwd, draft.run_paths.project()] {
        draft.staging.expect_litter(folder, PLACEHOLDERS, draft.options);
    }
    draft.env.set("CLAUDE_CODE_TMPDIR", &around.temporary);
    for folder in draft.run_paths.checkout().into_iter().flat_map(|it| [&it.git_dir, &it.common_dir]) {
        draft.staging.expect_litter(folder, GIT_PLACEHOLDERS, draft.options);
    }
    hide_placeholders_from_git(draft, &around.folder);
    if let Some(path) = draft.cli.path_for_commands() {
        let file = draft.staging.add("environment", RunFile::Text(format!("export PATH={}\n", quote(&path))));
        draft.env.set("CLAUDE_ENV_FILE", file);
    }

    let sandbox = &mut settings["sandbox"];
    settings::merge(sandbox, json!({"enabled": true, "failIfUnavailable": true, "allowUnsandboxedCommands": false}));
    limit_files(draft, &around, &mut sandbox["filesystem"]);
    limit_network(spec.allow_network, sandbox);
    let secrets = draft.env.secrets(&draft.policy).into_iter().map(|name| json!({"name": name, "mode": "deny"}));
    extend(&mut sandbox["credentials"]["envVars"], secrets);

    // The first is the task's own folder.
    let extra_folders = draft.run_paths.writable().into_iter().skip(1);
    extend(&mut settings["permissions"]["additionalDirectories"], extra_folders);
    open_folders_to_reading_tools(draft, settings);
    if let Some(reason) = managed::exempts_commands() {
        draft.weaken(reason);
    }
}

fn limit_files(draft: &mut Draft, around: &vendor::Surroundings, paths: &mut Value) {
    let spec = draft.spec;
    let run_paths = &draft.run_paths;
    extend(&mut paths["denyRead"], run_paths.hidden().iter().chain([&around.home]));
    // It writes this folder only once it has started.
    let snapshots = files::resolve(&user::folder(draft.options)).join("shell-snapshots");
    extend(&mut paths["allowRead"], around.visible.iter().chain([&snapshots]));
    extend(&mut paths["allowWrite"], run_paths.writable());
    extend(&mut paths["denyWrite"], (spec.access == Access::ReadOnly).then_some(spec.cwd));
    // It opens these of its own accord.
    let own = user::folder(draft.options);
    let logs =
        [draft.options.home.join(".npm/_logs"), own.join("debug"), "/tmp/claude".into()].map(|it| files::resolve(&it));
    let is_granted =
        |folder: &Utf8Path| run_paths.writable().iter().any(|it| folder.starts_with(it) || it.starts_with(folder));
    extend(&mut paths["denyWrite"], logs.iter().filter(|folder| folder.exists() && !is_granted(folder)));
    // It would otherwise let a linked worktree's commands write to the main repository.
    let Some(checkout) = run_paths.checkout() else { return };
    let repository = &checkout.common_dir;
    if !repository.starts_with(spec.cwd) {
        extend(&mut paths["denyWrite"], [repository]);
    }
    // Deleted history is put back from hard links in Cempala's state, and those cannot reach another disk.
    if draft.policy.may_write(repository) && !on_one_disk(repository, draft.options) {
        extend(&mut paths["denyWrite"], [repository]);
        draft.notes.push(format!(
            "The worker could not commit: {repository} is on another disk than Cempala's state, so it was read-only."
        ));
    }
}

fn limit_network(is_allowed: bool, sandbox: &mut Value) {
    sandbox["network"]["allowedDomains"] = if is_allowed { json!(["*"]) } else { json!([]) };
    extend(&mut sandbox["network"]["deniedDomains"], if is_allowed { None } else { Some("*") });
    if is_allowed {
        // On macOS, a server on loopback needs the first, and Go programs need the second to check certificates.
        sandbox["network"]["allowLocalBinding"] = true.into();
        sandbox["enableWeakerNetworkIsolation"] = true.into();
    }
}

/// Its file tools keep to its working folders, which it could also change unless a rule says otherwise.
fn open_folders_to_reading_tools(draft: &Draft, settings: &mut Value) {
    let policy = &draft.policy;
    let is_apart = |folder: &&Utf8PathBuf| {
        let overlaps = |other: &Utf8PathBuf| other.starts_with(folder) || folder.starts_with(other);
        folder.is_dir() && **folder != policy.cwd && !policy.writable.iter().any(overlaps)
    };
    for folder in policy.readable.iter().filter(is_apart) {
        extend(&mut settings["permissions"]["additionalDirectories"], [folder]);
        extend(&mut settings["permissions"]["deny"], [format!("Edit({}/**)", rules::absolute_pattern(folder))]);
        extend(&mut settings["sandbox"]["filesystem"]["denyWrite"], [folder]);
    }
}

#[cfg(unix)]
fn on_one_disk(folder: &Utf8Path, options: &Options) -> bool {
    use std::os::unix::fs::MetadataExt;
    let disk = |path: &Utf8Path| path.ancestors().find_map(|path| path.metadata().ok()).map(|found| found.dev());
    disk(folder) == disk(&options.state_dir)
}

#[cfg(not(unix))]
fn on_one_disk(_: &Utf8Path, _: &Options) -> bool {
    false
}

/// Otherwise `git status` lists them, and `git add -A` fails on them.
fn hide_placeholders_from_git(draft: &mut Draft, scratch: &Utf8Path) {
    let Some(checkout) = draft.run_paths.checkout() else { return };
    let below = draft.spec.cwd.strip_prefix(&checkout.root).unwrap_or("".into());
    // Cempala's file takes the place of the user's own.
    let mut patterns = checkout
        .excludes_file(draft.options)
        .filter(|file| draft.run_paths.may_read(file))
        .and_then(|file| settings::text(&file))
        .unwrap_or_default();
    for name in PLACEHOLDERS.iter().filter(|name| !draft.spec.cwd.join(name).exists()) {
        patterns += &format!("\n/{}", escape_pattern(below.join(name).as_str()));
    }
    let file = draft.staging.add_at(scratch.join("git-excludes"), RunFile::Text(patterns));
    draft.env.add_git_setting("core.excludesFile", file.as_str());
}
