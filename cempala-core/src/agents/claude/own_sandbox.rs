//! Claude Code in its own sandbox: on macOS, and where Cempala's cannot be made.

use camino::Utf8Path;
use serde_json::{Value, json};

use super::{escape_pattern, extend, user};
use crate::agents::staging::Entry;
use crate::agents::{Draft, settings};
use crate::sandbox::quote;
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

pub(super) fn confine(draft: &mut Draft, settings: &mut Value) {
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
    if let Some(path) = draft.cli.path_for_commands() {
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
        boundary.exceptions(draft.cli.installation(draft.options).into_iter().chain([snapshots])),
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
    let secrets = draft.env.secrets(&draft.policy).into_iter().map(|name| json!({"name": name, "mode": "deny"}));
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
