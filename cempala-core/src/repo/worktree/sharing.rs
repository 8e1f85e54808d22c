//! What a worktree takes from its checkout without a copy.

use std::fs::{File, Metadata};
use std::path::PathBuf;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::root_of;
use crate::error::IoContext;
use crate::repo::{read, skipping};
use crate::{Options, Result, files, text};

const RECORD: &str = "sharing.json";

/// It is kept in the state folder, since a worker that could edit it could have any folder mounted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sharing {
    /// The worktree's top folder.
    pub root: Utf8PathBuf,
    /// The top folder of the user's checkout, to which the absolute paths in what is shared lead.
    pub checkout: Utf8PathBuf,
    /// Holds this record, and all that runs have changed in what is shared.
    pub private: Utf8PathBuf,
    pub shared: Vec<Shared>,
    /// The user's folders of git objects that a repository in the worktree reads.
    pub borrowed: Vec<Utf8PathBuf>,
    /// The submodules' git folders that list a part of this worktree as one of theirs.
    pub linked: Vec<Utf8PathBuf>,
}

/// An ignored folder or file that is too large to copy. Only a sandbox with mounts can show it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Shared {
    /// From the worktree's top folder.
    pub path: Utf8PathBuf,
    pub source: Utf8PathBuf,
    pub is_folder: bool,
}

impl Sharing {
    /// That of the worktree or scratch copy that holds `folder`, if one does.
    pub(crate) fn of(folder: &Utf8Path, options: &Options) -> Option<Self> {
        let record = private_folder(&root_of(folder, options)?, options).join(RECORD);
        serde_json::from_slice(&std::fs::read(record).ok()?).ok()
    }

    pub(crate) fn place_of(&self, shared: &Shared) -> Utf8PathBuf {
        self.root.join(&shared.path)
    }

    /// Holds what runs in the worktree have changed in it.
    pub(crate) fn changes_of(&self, shared: &Shared) -> Utf8PathBuf {
        self.private.join("changes").join(sha1_smol::Sha1::from(shared.path.as_str()).digest().to_string())
    }

    /// All that is shared, but for what somebody has since made in the worktree itself.
    pub(crate) fn lacking(&self) -> impl Iterator<Item = &Shared> {
        self.shared.iter().filter(|shared| {
            let place = self.place_of(shared);
            match place.symlink_metadata() {
                Err(_) => true,
                Ok(found) if shared.is_folder => {
                    found.is_dir() && place.read_dir().is_ok_and(|mut entries| entries.next().is_none())
                }
                Ok(found) => found.is_file() && found.len() == 0,
            }
        })
    }

    /// What runs have changed, other than a folder that a tool can make again.
    pub(crate) fn changed(&self) -> impl Iterator<Item = &Shared> {
        self.shared.iter().filter(|shared| {
            let is_changed = self.changes_of(shared).join("upper").read_dir().is_ok_and(|mut all| all.next().is_some());
            let is_generated = || shared.is_folder && skipping::is_likely_generated(shared.source.as_ref());
            is_changed && !is_generated()
        })
    }

    /// The options of a run in the worktree. An environment that is active in the checkout becomes the worktree's.
    pub(crate) fn options_for_runs(&self, options: &Options) -> Options {
        let moved = |path: PathBuf| match path.strip_prefix(&self.checkout) {
            Ok(below) => self.root.as_std_path().join(below),
            Err(_) => path,
        };
        let mut options = options.clone();
        for (name, value) in &mut options.env {
            let names_folders = ["PATH", "VIRTUAL_ENV", "PYTHONPATH"].iter().any(|it| name.eq_ignore_ascii_case(it));
            if names_folders && let Ok(joined) = std::env::join_paths(std::env::split_paths(value).map(moved)) {
                *value = joined;
            }
        }
        options
    }

    /// True for the first caller only.
    pub(crate) fn claim_set_up(&self) -> bool {
        File::create_new(self.private.join("set-up")).is_ok()
    }

    /// Gives each file that is not as the checkout has it the present time. A build in the checkout shows through an
    /// overlay, and Cargo or Make would take its results for those of any older file.
    pub(crate) fn outdate_builds(&self) {
        let mut waiting = vec![PathBuf::new()];
        while let Some(folder) = waiting.pop() {
            let ours = self.root.as_std_path().join(&folder);
            let theirs = self.checkout.as_std_path().join(&folder);
            for entry in ours.read_dir().into_iter().flatten().flatten().filter(|entry| entry.file_name() != ".git") {
                let Ok(found) = entry.metadata() else { continue };
                if found.is_dir() {
                    waiting.push(folder.join(entry.file_name()));
                    continue;
                }
                let is_alike =
                    |other: Metadata| other.len() == found.len() && other.modified().ok() == found.modified().ok();
                if found.is_file() && !theirs.join(entry.file_name()).symlink_metadata().is_ok_and(is_alike) {
                    let _unreadable_to_a_build_too =
                        read::open(&entry.path()).map(|(file, _)| file.set_modified(SystemTime::now()));
                }
            }
        }
    }

    /// For a new worktree at `root`. One that is made from another worktree shares what that one does.
    pub(super) fn new(source: &Utf8Path, root: &Utf8Path, options: &Options) -> Self {
        let mut sharing = Self {
            root: root.to_owned(),
            checkout: source.to_owned(),
            private: private_folder(root, options),
            shared: Vec::new(),
            borrowed: Vec::new(),
            linked: Vec::new(),
        };
        if let Some(earlier) = Self::of(source, options).filter(|earlier| earlier.root == source) {
            sharing.checkout = earlier.checkout;
            sharing.shared = earlier.shared;
            sharing.borrowed = earlier.borrowed;
        }
        sharing
    }

    pub(super) fn save(&self) -> Result<()> {
        let record = self.private.join(RECORD);
        files::create_private_dir(&self.private).at("create", &self.private)?;
        files::write_atomically(&record, text::json(self).as_bytes()).at("write", &record)
    }

    pub(super) fn remove(root: &Utf8Path, options: &Options) -> Result<()> {
        let private = private_folder(root, options);
        files::remove_tree(&private).at("remove", &private)
    }
}

fn private_folder(root: &Utf8Path, options: &Options) -> Utf8PathBuf {
    files::resolve(&options.state_dir).join("worktree-layers").join(root.file_name().unwrap_or("unnamed"))
}
