//! What sessions share: mail, reservations and events belong to a workspace.

use camino::{Utf8Path, Utf8PathBuf};

use super::Checkout;

/// A git repository with all its worktrees, or else a folder.
#[derive(Clone)]
pub(crate) struct Workspace {
    pub id: String,
    /// The checkout that was asked about.
    pub root: Utf8PathBuf,
}

impl Workspace {
    pub fn of(resolved_folder: &Utf8Path) -> Self {
        match Checkout::find(resolved_folder) {
            Some(checkout) => Self { id: checkout.common_dir.into(), root: checkout.root },
            None => Self { id: resolved_folder.to_string(), root: resolved_folder.into() },
        }
    }

    /// A resolved path's name here: relative to whichever of the workspace's checkouts holds it.
    pub fn name_of(&self, path: &Utf8Path) -> Option<String> {
        let nearest_folder = path.ancestors().find(|folder| folder.is_dir());
        let root = match nearest_folder.map(Self::of) {
            Some(holder) if holder.id == self.id => holder.root,
            _ => self.root.clone(),
        };
        let below = path.strip_prefix(root).ok()?;
        let name = below.iter().collect::<Vec<_>>().join("/");
        Some(if name.is_empty() { ".".into() } else { name })
    }
}
