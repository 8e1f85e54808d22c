//! What a sandbox does for one of Cempala's worktrees.
//!
//! With mounts, each large ignored folder of the checkout's is an overlay in the worktree. Commands also find the
//! worktree at the checkout's path, which editable installs, scripts and build files name.

use std::io;

use camino::Utf8Path;

use super::Policy;
use crate::repo::{Shared, Sharing};

const MOST_NAMES: usize = 8;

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
        let mut text = format!(
            "You work in {root:?}, a copy of the user's project {checkout:?}. Where the task names a path in that, \
             use the same path in your copy."
        );
        if has_mounts && self.second_place_of_worktree().is_some() {
            text += " To commands, both paths lead to your copy.";
        }
        let lacking: Vec<_> = sharing.lacking().collect();
        match (lacking.is_empty(), has_mounts) {
            (true, _) => {}
            (false, true) => {
                text += &format!(" These can be changed or emptied, but not removed: {}.", names(&lacking))
            }
            (false, false) => text += &format!(" It lacks {}.", names(&lacking)),
        }
        Some(text)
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

fn names(shared: &[&Shared]) -> String {
    let names: Vec<_> = shared.iter().take(MOST_NAMES).map(|shared| format!("{:.200?}", shared.path)).collect();
    match shared.len().saturating_sub(MOST_NAMES) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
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
        let is_in_place =
            place.parent().is_some_and(|parent| parent.is_dir() && crate::files::resolve(parent) == parent);
        if !is_in_place || place.symlink_metadata().is_ok() {
            continue;
        }
        let made =
            if shared.is_folder { std::fs::create_dir(place) } else { std::fs::File::create_new(place).map(drop) };
        made.or_else(|cause| if cause.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(cause) })?;
    }
    Ok(())
}
