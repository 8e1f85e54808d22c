//! Places whose content later runs by itself, outside any sandbox. A worker that could write there would have a way out.

use camino::{Utf8Path, Utf8PathBuf};

use super::denylist::WORKTREE_FOLDERS;
use super::dotfiles;
use crate::repo::Checkout;
use crate::{Options, files};

/// Below home, besides its hidden folders.
const TOOL_FOLDERS: &[&str] = &[
    "bin",
    "Applications",
    "Library",
    "AppData",
    "Documents/PowerShell",
    "Documents/WindowsPowerShell",
    "snap",
    "scoop",
    "go/bin",
    "go/pkg",
    "anaconda3",
    "miniconda3",
    "miniforge3",
];

/// Inside [`TOOL_FOLDERS`], but holding the user's own files: synced documents, and temporary ones.
const ORDINARY_FOLDERS: &[&str] = &["Library/Mobile Documents", "Library/CloudStorage", "AppData/Local/Temp"];

/// Each moves a tool's folder out of home's hidden ones.
const TOOL_VARIABLES: &[&str] =
    &["XDG_CONFIG_HOME", "XDG_DATA_HOME", "ZDOTDIR", "CARGO_HOME", "RUSTUP_HOME", "NVM_DIR", "PYENV_ROOT", "GOBIN"];

/// One reason why a folder's content may run unconfined.
pub(super) struct Hazard {
    /// The whole of the place. Approving a wider folder does not cover it.
    pub place: Utf8PathBuf,
    /// Completes a sentence that begins with the folder.
    pub description: String,
}

/// `folder` and `home` are resolved.
pub(super) fn hazards(folder: &Utf8Path, home: &Utf8Path, options: &Options) -> Vec<Hazard> {
    let mut hazards = Vec::new();
    hazards.extend(git_folder(folder));
    hazards.extend(on_the_path(folder, options));
    if !is_ordinary(folder, home) {
        hazards.extend(tool_folder(folder, home));
        hazards.extend(moved_tool_folder(folder, home, options));
    }
    for dotfile in dotfiles::find(home, options) {
        // Such files load each other, so the whole repository counts. Home itself can be one.
        let repository = Checkout::find(&dotfile.target).map(|checkout| checkout.root);
        let place = repository.filter(|root| !files::contains(root, home)).unwrap_or(dotfile.target);
        if overlaps(folder, &place) && !files::contains(&place, home) {
            hazards.push(Hazard { place, description: format!("holds files that {} uses", dotfile.used_by) });
        }
    }
    hazards
}

fn overlaps(folder: &Utf8Path, place: &Utf8Path) -> bool {
    files::contains(place, folder) || files::contains(folder, place) && place.exists()
}

/// A checkout can lie inside a bare repository, and is then an ordinary project.
fn git_folder(folder: &Utf8Path) -> Option<Hazard> {
    let checkout = Checkout::find(folder);
    let is_git_folder = |it: &&Utf8Path| {
        let has_objects = it.join("objects").is_dir() || it.join("commondir").is_file();
        it.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git")) || has_objects && it.join("HEAD").is_file()
    };
    let is_in_checkout = |it: &&Utf8Path| checkout.as_ref().is_none_or(|checkout| it.starts_with(&checkout.root));
    let place = folder.ancestors().take_while(is_in_checkout).find(is_git_folder)?;
    Some(Hazard { place: place.to_owned(), description: "is in a git folder, with its hooks and config".into() })
}

/// Not a folder that only holds one, as most projects do with `.venv/bin` or `node_modules/.bin`.
fn on_the_path(folder: &Utf8Path, options: &Options) -> Option<Hazard> {
    let is_folder = |entry: &Utf8Path| {
        let entry = files::resolve(entry);
        files::contains(&entry, folder) && files::contains(folder, &entry)
    };
    let entries = std::env::split_paths(options.var("PATH")?).filter_map(|entry| Utf8PathBuf::try_from(entry).ok());
    let is_on_path = entries.filter(|entry| entry.is_absolute()).any(|entry| is_folder(&entry));
    is_on_path.then(|| Hazard { place: folder.to_owned(), description: "is on the PATH".into() })
}

/// Whether it is a project although it may lie in a tool's folder, as agents' worktrees and Cempala's do.
fn is_ordinary(folder: &Utf8Path, home: &Utf8Path) -> bool {
    let holds_worktrees = |name: &str| WORKTREE_FOLDERS.contains(&name) || name.ends_with("-worktrees");
    let mut above = folder.ancestors().skip(1).take_while(|above| !files::contains(above, home));
    above.any(|above| above.file_name().is_some_and(holds_worktrees))
        || ORDINARY_FOLDERS.iter().any(|name| files::contains(&home.join(name), folder))
}

fn tool_folder(folder: &Utf8Path, home: &Utf8Path) -> Option<Hazard> {
    let top_name = if files::contains(home, folder) { folder.iter().nth(home.iter().count()) } else { None };
    let hidden_name = top_name.filter(|name| name.starts_with('.'));
    let mut places = hidden_name.into_iter().chain(TOOL_FOLDERS.iter().copied()).map(|name| home.join(name));
    let place = places.find(|place| overlaps(folder, place))?;
    Some(Hazard { description: "holds programs or their settings".into(), place })
}

/// Only what is inside one: a project may well keep its own `GOBIN`.
fn moved_tool_folder(folder: &Utf8Path, home: &Utf8Path, options: &Options) -> Option<Hazard> {
    TOOL_VARIABLES.iter().find_map(|variable| {
        let place = files::resolve(&options.expand(options.var(variable)?, home));
        let is_inside = files::contains(&place, folder) && !files::contains(&place, home);
        is_inside.then(|| Hazard { place, description: format!("is in the folder that {variable} names") })
    })
}
