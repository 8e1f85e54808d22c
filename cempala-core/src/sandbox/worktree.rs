//! What a sandbox does for one of Cempala's worktrees.
//!
//! With mounts, each large ignored folder of the checkout's is an overlay in the worktree. Commands also find the
//! worktree at the checkout's path, which editable installs, scripts and build files name.

use std::io;

use camino::Utf8Path;

use super::Policy;
use crate::repo::{Shared, Sharing};
use crate::{files, text};

impl Policy {
    /// The checkout's path, unless the run may write to the checkout itself and so must see it.
    pub(super) fn second_place_of_worktree(&self) -> Option<&Utf8Path> {
        let checkout = &self.worktree.as_ref()?.checkout;
        let overlaps = |folder: &Utf8Path| folder.starts_with(checkout) || checkout.starts_with(folder);
        if self.writable.iter().any(|folder| overlaps(folder)) { None } else { Some(checkout) }
    }

    /// What the caller should know of the run's worktree.
    pub fn worktree_note(&self, has_mounts: bool) -> Option<String> {
        let sharing = self.worktree.as_ref()?;
        if !has_mounts {
            return lack_note(&sharing.lacking().collect::<Vec<_>>());
        }
        self.second_place_of_worktree().is_none().then(|| {
            format!(
                "writable_folders opens {}, so an editable install in the worktree uses the code that is there.",
                sharing.checkout
            )
        })
    }

    /// What the worker should know of it.
    pub fn worktree_briefing(&self, has_mounts: bool) -> Option<String> {
        let sharing = self.worktree.as_ref()?;
        let Sharing { root, checkout, .. } = sharing;
        let mut briefing = format!(
            "You work in {root:?}, a copy of the user's project {checkout:?}. Where the task names a path in that, \
             use the same path in your copy."
        );
        if has_mounts && self.second_place_of_worktree().is_some() {
            briefing += " To commands, both paths lead to your copy.";
        }
        let lacking: Vec<_> = sharing.lacking().collect();
        if lacking.is_empty() {
            return Some(briefing);
        }
        if has_mounts {
            briefing += &format!(" These can be changed or emptied, but not removed: {}.", names(&lacking));
        } else {
            briefing += &format!(" It lacks {}.", names(&lacking));
        }
        Some(briefing)
    }
}

pub(super) fn lack_note(lacking: &[&Shared]) -> Option<String> {
    (!lacking.is_empty()).then(|| {
        format!(
            "The checkout's {} could not be shared with the worktree here: that takes a file system that clones, or \
             overlays in Cempala's sandbox on Linux. worktree.setup in config.toml can make what the task needs.",
            names(lacking)
        )
    })
}

/// Such changes are in no diff, and go when the worktree does.
pub(super) fn changes_note(sharing: &Sharing) -> Option<String> {
    let changed: Vec<_> = sharing.changed().collect();
    (!changed.is_empty()).then(|| {
        format!(
            "The worktree's changes to {} will not be applied, as that is shared. They are kept in {} until the \
             worktree is removed.",
            names(&changed),
            sharing.private
        )
    })
}

fn names(shared: &[&Shared]) -> String {
    text::listed(shared.iter().map(|shared| format!("{:?}", shared.path)))
}

/// Makes the places for the overlays, and sees to it that no build result in them passes for the worktree's.
pub(super) fn prepare(sharing: &Sharing) -> io::Result<()> {
    if sharing.shared.is_empty() {
        return Ok(());
    }
    sharing.outdate_builds();
    for shared in sharing.lacking() {
        let place = sharing.place_of(shared);
        // A worker may have removed the folder above it, or put a link there.
        let is_in_place = place.parent().is_some_and(|parent| parent.is_dir() && files::resolve(parent) == parent);
        if !is_in_place || place.symlink_metadata().is_ok() {
            continue;
        }
        let made =
            if shared.is_folder { std::fs::create_dir(place) } else { std::fs::File::create_new(place).map(drop) };
        if let Err(cause) = made
            && cause.kind() != io::ErrorKind::AlreadyExists
        {
            return Err(cause);
        }
    }
    Ok(())
}
