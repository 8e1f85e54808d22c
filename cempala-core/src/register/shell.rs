//! Puts the binary's folder on the PATH of the user's shell.

use camino::{Utf8Path, Utf8PathBuf};

use super::editor::Editor;
use super::report::{SetupStep, StepStatus, notable};
use super::{binary, path_block};
use crate::{Error, Options, settings_file};

const SUBJECT: &str = "path";
/// Bash reads only the first of these that exists.
const BASH_LOGIN: [&str; 3] = [".bash_profile", ".bash_login", ".profile"];

pub(super) fn add(editor: Editor) -> Vec<SetupStep> {
    let options = editor.options;
    let in_home = |name: &str| options.home.join(name);
    let shell = options.var("SHELL").and_then(|shell| Utf8Path::new(shell).file_stem()).unwrap_or("sh");
    let (block, targets, superseded) = match shell.split('-').next().unwrap_or(shell) {
        "bash" => {
            // A new .bash_profile would hide a .profile that is written later.
            let login = BASH_LOGIN.map(in_home).into_iter().find(|it| it.exists()).unwrap_or(in_home(".profile"));
            let others = BASH_LOGIN.map(in_home).into_iter().filter(|it| *it != login).collect();
            (path_block::POSIX, vec![login, in_home(".bashrc")], others)
        }
        "zsh" => (path_block::POSIX, vec![zsh(options, ".zshrc")], vec![zsh(options, ".zprofile")]),
        "fish" => (path_block::FISH, vec![fish(options)], Vec::new()),
        "sh" | "ash" | "dash" | "ksh" | "mksh" => (path_block::POSIX, vec![in_home(".profile")], Vec::new()),
        _ => {
            let unknown = SetupStep::new(SUBJECT, StepStatus::Skipped, format!("the shell {shell} is not supported"));
            return vec![unknown.or_by_hand(format!("Add this folder to its PATH:\n{}", binary::folder(options)))];
        }
    };
    let added = targets.iter().map(|file| {
        match editor.bytes(file, |bytes| path_block::add(bytes, block)) {
            Err(edited @ Error::Conflict { .. }) => SetupStep::new(SUBJECT, StepStatus::Unchanged, edited),
            edit => SetupStep::of(SUBJECT, edit, format!("add a block to {file}"), format!("{file} has the block")),
        }
        .or_by_hand(format!("Add this to that file:\n{}", block.trim_end()))
    });
    // Start-up files are often links to one another.
    let is_target = |file: &Utf8Path| targets.iter().any(|it| crate::files::resolve(it) == crate::files::resolve(file));
    let removed = superseded.iter().filter(|file| !is_target(file)).map(|file| remove_from(editor, file));
    let steps = added.chain(removed.filter(|step| step.status == StepStatus::Changed)).collect();
    editor.remember(SUBJECT, start_up_files);
    steps
}

/// From every shell's files, as the user may have changed shells since installing.
pub(super) fn remove(editor: Editor) -> Vec<SetupStep> {
    let files = editor.everywhere(SUBJECT, start_up_files);
    notable(files.iter().map(|file| remove_from(editor, file)).collect(), SUBJECT, "no start-up file has a block")
}

pub(super) fn remove_from(editor: Editor, file: &Utf8Path) -> SetupStep {
    // Something like a link to /dev/null holds no block.
    let edit = if file.is_file() { editor.bytes(file, |bytes| Ok(path_block::remove(bytes))) } else { Ok(false) };
    let edited = settings_file::read_bytes(file).ok().flatten().and_then(|bytes| path_block::edited_line(&bytes));
    match edited.filter(|_| edit.is_ok()) {
        Some(line) => SetupStep::new(SUBJECT, StepStatus::Skipped, format!("{file}: {}", path_block::edited(line))),
        None => SetupStep::of(SUBJECT, edit, format!("remove the block from {file}"), format!("{file} has no block")),
    }
    .or_by_hand("Delete Cempala's block from that file.")
}

fn start_up_files(options: &Options) -> Vec<Utf8PathBuf> {
    let of_bash = BASH_LOGIN.iter().chain(&[".bashrc"]).map(|name| options.home.join(name));
    of_bash.chain([zsh(options, ".zshrc"), zsh(options, ".zprofile"), fish(options)]).collect()
}

fn zsh(options: &Options, name: &str) -> Utf8PathBuf {
    options.folder("ZDOTDIR", "").join(name)
}

fn fish(options: &Options) -> Utf8PathBuf {
    options.folder("XDG_CONFIG_HOME", ".config").join("fish/conf.d/cempala.fish")
}
