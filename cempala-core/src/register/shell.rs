//! Puts the binary's folder on the PATH of the user's shell.

use camino::{Utf8Path, Utf8PathBuf};

use super::editor::Editor;
use super::report::{SetupStep, StepStatus, notable};
use super::{binary, path_block};
use crate::{Error, Options, files, settings_file};

const SUBJECT: &str = "path";
/// Bash reads only the first of these that exists.
const BASH_LOGIN: [&str; 3] = [".bash_profile", ".bash_login", ".profile"];

/// Where one shell takes its PATH from.
struct StartUp {
    block: &'static str,
    files: Vec<Utf8PathBuf>,
    /// Files in which an earlier install may have left a block that is no longer wanted.
    superseded: Vec<Utf8PathBuf>,
}

impl StartUp {
    fn of(shell: &str, options: &Options) -> Option<Self> {
        let in_home = |name: &str| options.home.join(name);
        let posix = |files, superseded| Some(Self { block: path_block::POSIX, files, superseded });
        // A name can have a version, as `zsh-5.9` does.
        match shell.split('-').next().unwrap_or(shell) {
            "bash" => {
                // A new .bash_profile would hide a .profile that is written later.
                let login = BASH_LOGIN.map(in_home).into_iter().find(|it| it.exists()).unwrap_or(in_home(".profile"));
                let others = BASH_LOGIN.map(in_home).into_iter().filter(|it| *it != login).collect();
                posix(vec![login, in_home(".bashrc")], others)
            }
            "zsh" => posix(vec![zsh(options, ".zshrc")], vec![zsh(options, ".zprofile")]),
            "sh" | "ash" | "dash" | "ksh" | "mksh" => posix(vec![in_home(".profile")], Vec::new()),
            "fish" => Some(Self { block: path_block::FISH, files: vec![fish(options)], superseded: Vec::new() }),
            _ => None,
        }
    }
}

pub(super) fn add(editor: Editor) -> Vec<SetupStep> {
    let options = editor.options;
    let shell = options.var("SHELL").and_then(|shell| Utf8Path::new(shell).file_stem()).unwrap_or("sh");
    let Some(start_up) = StartUp::of(shell, options) else {
        let unknown = SetupStep::new(SUBJECT, StepStatus::Skipped, format!("the shell {shell} is not supported"));
        return vec![unknown.or_by_hand(format!("Add this folder to its PATH:\n{}", binary::folder(options)))];
    };
    let mut steps: Vec<_> = start_up.files.iter().map(|file| add_to(editor, file, start_up.block)).collect();
    for old in &start_up.superseded {
        // Start-up files are often links to one another.
        if start_up.files.iter().any(|file| files::resolve(file) == files::resolve(old)) {
            continue;
        }
        let step = remove_from(editor, old);
        if step.status == StepStatus::Changed {
            steps.push(step);
        }
    }
    editor.note_moved_files(SUBJECT, start_up_files);
    steps
}

fn add_to(editor: Editor, file: &Utf8Path, block: &str) -> SetupStep {
    let step = match editor.bytes(file, |bytes| path_block::add(bytes, block)) {
        Err(edited @ Error::Conflict { .. }) => SetupStep::new(SUBJECT, StepStatus::Unchanged, edited),
        edit => SetupStep::of(SUBJECT, edit, format!("add a block to {file}"), format!("{file} has the block")),
    };
    step.or_by_hand(format!("Add this to that file:\n{}", block.trim_end()))
}

/// From every shell's files, as the user may have changed shells since installing.
pub(super) fn remove(editor: Editor) -> Vec<SetupStep> {
    let files = editor.files_ever_used(SUBJECT, start_up_files);
    notable(files.iter().map(|file| remove_from(editor, file)).collect(), SUBJECT, "no start-up file has a block")
}

pub(super) fn remove_from(editor: Editor, file: &Utf8Path) -> SetupStep {
    // Something like a link to /dev/null holds no block.
    let edit = if file.is_file() { editor.bytes(file, |bytes| Ok(path_block::remove(bytes))) } else { Ok(false) };
    let edited = settings_file::read_bytes(file).ok().flatten().and_then(|bytes| path_block::edited_line(&bytes));
    let step = match edited {
        Some(line) if edit.is_ok() => {
            SetupStep::new(SUBJECT, StepStatus::Skipped, format!("{file}: {}", path_block::edited(line)))
        }
        _ => SetupStep::of(SUBJECT, edit, format!("remove the block from {file}"), format!("{file} has no block")),
    };
    step.or_by_hand("Delete Cempala's block from that file.")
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
