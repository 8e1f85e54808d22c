//! Deletes Cempala's state, and nothing that shares a folder with it.

use std::fs;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};

use super::binary;
use super::editor::Editor;
use super::report::{SetupStep, StepStatus};
use crate::config::Config;
use crate::error::IoContext;
use crate::run::{RunFolder, TRAILING_RUN_PATIENCE};
use crate::{Options, Result, notebook_file};

pub(super) const SUBJECT: &str = "history";
/// A purge deletes these from any state folder, so a new name must not be one that a person might use, like `worktrees`.
const STATE: [&str; 17] = [
    "bell",
    "codex-homes",
    "compaction-due",
    "folder-trees",
    "git-repairs",
    "outputs",
    "placeholders",
    "probes",
    "provider-limits",
    "queue-bell",
    "sessions",
    "snapshot-pools",
    "transfer.json",
    "transfer.lock",
    "worktree-layers",
    "worktrees.lock",
    "written-folders",
];

pub(super) fn purge(editor: Editor) -> Vec<SetupStep> {
    let options = editor.options;
    let state = &options.state_dir;
    let config = super::config_or_defaults(options);
    let folders = config.output_dir.read_dir_utf8().into_iter().flatten().flatten();
    let runs: Vec<_> = folders.map(|it| RunFolder::new(it.into_path())).filter(RunFolder::is_supervised).collect();
    if let Some(task_id) = runs.iter().find(|run| !run.has_ended()).and_then(|run| run.path().file_name()) {
        let busy = SetupStep::new(SUBJECT, StepStatus::Failed, "not deleted, because a task is running");
        return vec![busy.or_by_hand(format!("Wait for it, or run:\ncempala cancel {task_id}"))];
    }
    // A CLI that has answered can still be exiting, with files open in its folder.
    let began = Instant::now();
    while !editor.dry_run && runs.iter().any(RunFolder::is_supervised) && began.elapsed() < TRAILING_RUN_PATIENCE {
        std::thread::sleep(Duration::from_millis(20));
    }
    let doomed = contents(options, &config);
    let deleted = if editor.dry_run { Ok(()) } else { doomed.iter().try_for_each(|path| delete(path)) };
    let what =
        if config.db_path.starts_with(state) { state.to_string() } else { format!("{state} and {}", config.db_path) };
    let changed = format!("delete the config, tasks, messages and audit log in {what}");
    let mut steps = vec![SetupStep::of(SUBJECT, deleted.map(|()| !doomed.is_empty()), changed, "there is none")];
    if !config.output_dir.starts_with(state) && config.output_dir.exists() {
        let kept = format!("keep {}, which may hold more than the runs' output", config.output_dir);
        steps.push(SetupStep::new(SUBJECT, StepStatus::Skipped, kept).or_by_hand("Delete it if it does not."));
    }
    if !editor.dry_run {
        let _not_empty = fs::remove_dir(state);
    }
    steps
}

/// `CEMPALA_HOME` can name any folder, even the home, so there only Cempala's own names count.
fn contents(options: &Options, config: &Config) -> Vec<Utf8PathBuf> {
    let mut paths = Vec::from(notebook_file::with_side_files(&config.db_path));
    paths.retain(|path| path.is_file());
    if options.state_dir == binary::root(options) {
        let entries = options.state_dir.read_dir_utf8().into_iter().flatten().flatten();
        paths.extend(entries.map(|entry| entry.into_path()).filter(|path| *path != binary::folder(options)));
    } else {
        paths.extend(STATE.map(|name| options.state_dir.join(name)).into_iter().chain([Config::path(options)]));
    }
    paths.retain(|path| path.symlink_metadata().is_ok());
    paths.sort();
    paths.dedup();
    paths
}

fn delete(path: &Utf8Path) -> Result<()> {
    let deleted = if path.is_dir() { crate::files::remove_tree(path) } else { fs::remove_file(path) };
    deleted.at("delete", path)
}
