//! What a worktree takes from its checkout without a copy.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::root_of;
use crate::error::IoContext;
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
    files::resolve(&options.state_dir).join("worktrees").join(root.file_name().unwrap_or("unnamed"))
}
