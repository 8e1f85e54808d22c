//! Gives the agents that read skills one which says when to use Cempala, and takes it away.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use super::editor::Editor;
use super::entry::NAME;
use super::report::{SetupStep, StepStatus};
use crate::{Agent, Options, files};

const SUBJECT: &str = "skill";
const TEXT: &str = include_str!("skill.md");
const MARK: &str = "<!-- `cempala install` rewrites this file, and `cempala uninstall` removes it. Delete this line to keep it as your own. -->";

/// A step for each folder that one of the `registered` agents reads.
pub(super) fn install(editor: Editor, registered: &[Agent]) -> Vec<SetupStep> {
    let files = |options: &Options| files_of(registered.iter().copied(), options);
    let step = |file: Utf8PathBuf| {
        if file.exists() && !is_ours(&file) {
            return SetupStep::new(SUBJECT, StepStatus::Unchanged, format!("keep {file}, which is your own"));
        }
        let written = editor.text(&file, |_| Ok(format!("{TEXT}\n{MARK}\n")));
        SetupStep::of(SUBJECT, written, format!("write {file}"), format!("{file} is up to date"))
    };
    let steps = each_once(files(editor.options)).into_iter().map(step).collect();
    editor.note_moved_files(SUBJECT, files);
    steps
}

/// A step for each file that was there.
pub(super) fn uninstall(editor: Editor) -> Vec<SetupStep> {
    let step = |file: Utf8PathBuf| {
        SetupStep::of(SUBJECT, editor.text(&file, |_| Ok(String::new())), format!("remove {file}"), "")
            .or_by_hand("Delete that file.")
    };
    let files = editor.files_ever_used(SUBJECT, |options| files_of(Agent::known(), options));
    each_once(files).into_iter().filter(is_ours).map(step).collect()
}

fn files_of(agents: impl Iterator<Item = Agent>, options: &Options) -> Vec<Utf8PathBuf> {
    let folders = agents.filter_map(|agent| agent.profile().registration?.skills);
    folders.map(|folder| folder(options).join(NAME).join("SKILL.md")).collect()
}

/// People link one agent's folder of skills to another's.
fn each_once(files: impl IntoIterator<Item = Utf8PathBuf>) -> BTreeSet<Utf8PathBuf> {
    files.into_iter().map(|file| files::resolve(&file)).collect()
}

fn is_ours(file: &Utf8PathBuf) -> bool {
    files::read_text(file).is_ok_and(|text| text.contains(MARK))
}
