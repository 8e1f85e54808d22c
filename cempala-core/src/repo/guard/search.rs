//! Finds every folder that may be or hold a repository, in ignored folders too.
//!
//! Listing all of `node_modules` twice for each run would be slow. So the tree of folders is remembered, and a folder
//! is listed again only when its ctime has moved, which it does whenever a name in it comes or goes.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::tree;
use crate::Options;
use crate::files::{create_private_dir, write_atomically};
use crate::repo::stamp::{Stamp, since_1970};

/// A folder as it was last listed.
#[derive(Default, Serialize, Deserialize)]
struct Folder {
    #[serde(rename = "n")]
    name: String,
    /// The ctime in nanoseconds, and the inode. With none, the folder is always listed.
    #[serde(rename = "v")]
    version: Option<(u64, u64)>,
    /// It holds something named `.git` or `HEAD`.
    #[serde(rename = "g", default, skip_serializing_if = "std::ops::Not::not")]
    is_candidate: bool,
    #[serde(rename = "s", default, skip_serializing_if = "Vec::is_empty")]
    subfolders: Vec<Folder>,
}

struct Search<'a> {
    began: Duration,
    /// When the run began, if it is over. A folder that was locked since then is unlocked.
    run_began: Option<Duration>,
    state_dir: &'a Path,
    found: Vec<PathBuf>,
    has_learned: bool,
}

/// The folders at or below `root` that hold something named `.git` or `HEAD`, parents first.
pub(super) fn candidates(root: &Utf8Path, run_began: Option<Duration>, options: &Options) -> Vec<PathBuf> {
    let memory = options.state_dir.join("folder-trees");
    let file = memory.join(sha1_smol::Sha1::from(root.as_str()).digest().to_string());
    let remembered = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let is_first_time = remembered.is_none();
    let mut top: Folder = remembered.unwrap_or_default();

    let state_dir = crate::files::resolve(&options.state_dir);
    let began = since_1970(SystemTime::now());
    let mut search = Search { began, run_began, state_dir: state_dir.as_ref(), found: Vec::new(), has_learned: false };
    search.visit(&mut root.into(), &mut top);

    if is_first_time {
        tree::remove_old_children(&memory);
    }
    if search.has_learned {
        let saved = create_private_dir(&memory).and_then(|()| write_atomically(&file, &serde_json::to_vec(&top)?));
        if let Err(cause) = saved {
            tracing::warn!("cannot remember the folders of {root}: {cause}");
        }
    }
    search.found.sort();
    search.found
}

impl Search<'_> {
    fn visit(&mut self, path: &mut PathBuf, folder: &mut Folder) {
        let Some(metadata) = path.symlink_metadata().ok().filter(Metadata::is_dir) else { return };
        if path.as_os_str() == self.state_dir.as_os_str() {
            return;
        }
        let stamp = Stamp::of(&metadata);
        let version = Some((stamp.changed.as_nanos() as u64, stamp.inode));
        if folder.version != version {
            if self.run_began.is_some_and(|began| stamp.settles_at() >= began) && !can_be_listed(path) {
                tree::unlock(path);
            }
            let is_complete = self.list(path, folder);
            // Only Unix has a time that cannot be set back, and a second change within its tick would not show.
            let can_be_trusted = cfg!(unix) && is_complete && stamp.settles_at() < self.began;
            folder.version = if can_be_trusted { version } else { None };
            self.has_learned |= can_be_trusted;
        }
        if folder.is_candidate {
            self.found.push(path.clone());
        }
        for subfolder in &mut folder.subfolders {
            path.push(&subfolder.name);
            self.visit(path, subfolder);
            path.pop();
        }
    }

    /// Brings `folder` up to date, and says whether it now stands for all that is there.
    fn list(&mut self, path: &Path, folder: &mut Folder) -> bool {
        let mut earlier = std::mem::take(&mut folder.subfolders);
        folder.is_candidate = false;
        let Ok(entries) = path.read_dir() else { return false };
        let mut is_complete = true;
        for entry in entries {
            let Ok((name, kind)) = entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))) else {
                is_complete = false;
                continue;
            };
            folder.is_candidate |= name.eq_ignore_ascii_case(".git") || name.eq_ignore_ascii_case("HEAD");
            if !kind.is_dir() {
                continue;
            }
            match name.into_string() {
                Ok(name) => {
                    let mut subfolder = Folder { name, ..Folder::default() };
                    if let Ok(position) = earlier.binary_search_by(|it| it.name.cmp(&subfolder.name)) {
                        subfolder.version = earlier[position].version;
                        subfolder.is_candidate = earlier[position].is_candidate;
                        subfolder.subfolders = std::mem::take(&mut earlier[position].subfolders);
                    }
                    folder.subfolders.push(subfolder);
                }
                // A name that is not UTF-8 cannot be remembered.
                Err(name) => {
                    is_complete = false;
                    self.visit(&mut path.join(name), &mut Folder::default());
                }
            }
        }
        folder.subfolders.sort_unstable_by(|left, right| left.name.cmp(&right.name));
        is_complete
    }
}

/// It takes the right to read a folder and the right to enter it.
fn can_be_listed(folder: &Path) -> bool {
    !folder.join(".").read_dir().is_err_and(|cause| cause.kind() == ErrorKind::PermissionDenied)
}
