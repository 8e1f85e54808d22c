//! Copies objects into the real repository. Git works out each one's name afresh and checks its form, so none can be
//! forged or take another's place.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use camino::Utf8Path;
use sha2::{Digest, Sha256};

use super::repository::Repository;
use super::{state, tree};
use crate::error::IoContext;
use crate::repo::git::Git;
use crate::repo::read;
use crate::{Result, text};

/// Git's own threshold for keeping a pack whole.
const UNPACK_LIMIT: u32 = 100;

/// The way from a private git folder into the real one.
pub(super) struct Import<'a> {
    pub from: &'a Git<'a>,
    pub to: &'a Git<'a>,
    /// Objects that the real repository has, with all that they lead to.
    pub present: BTreeSet<String>,
    pub scratch: &'a Utf8Path,
}

impl Import<'_> {
    /// Brings these objects and all that they lead to. Returns those that are damaged or incomplete.
    pub(super) fn bring(&self, wanted: &BTreeSet<String>) -> BTreeSet<String> {
        let wanted: Vec<_> = wanted.difference(&self.present).map(String::as_str).collect();
        let mut failed = BTreeSet::new();
        if wanted.is_empty() {
            return failed;
        }
        let mut waiting = vec![&wanted[..]];
        // Halving finds the few that fail. A limit on tries keeps thousands of bad ones from taking minutes.
        let mut tries_left = 64_u32;
        while let Some(ids) = waiting.pop() {
            if tries_left > 0 {
                tries_left -= 1;
                match self.bring_all(ids) {
                    Ok(()) => continue,
                    Err(cause) => tracing::debug!("{cause}"),
                }
            }
            if ids.len() == 1 || tries_left == 0 {
                failed.extend(ids.iter().map(|id| id.to_string()));
            } else {
                let (first_half, second_half) = ids.split_at(ids.len() / 2);
                waiting.extend([first_half, second_half]);
            }
        }
        failed
    }

    fn bring_all(&self, ids: &[&str]) -> Result<()> {
        let mut revisions: String = ids.iter().map(|id| format!("{id}\n")).collect();
        revisions.extend(self.present.iter().map(|id| format!("^{id}\n")));

        let folder = self.scratch.join("packs");
        tree::remove(&folder).and_then(|()| tree::ensure_folder(&folder)).at("create", &folder)?;
        let base = folder.join("new");
        let pack = ["pack-objects", "--quiet", "--revs", "--local", "--non-empty", "--window=0", base.as_str()];
        for name in self.from.run_on_text(&pack, &revisions)?.lines() {
            let pack = folder.join(format!("new-{name}.pack"));
            let is_small = object_count(&pack).at("read", &pack)? < UNPACK_LIMIT;
            let store: &[_] =
                if is_small { &["unpack-objects", "-q", "--strict"] } else { &["index-pack", "--stdin", "--strict"] };
            self.to.run_on_file(store, File::open(&pack).at("read", &pack)?)?;
        }
        // A forged object has arrived under its true name, and so is missing under the one that it claimed.
        let check = ["rev-list", "--quiet", "--objects", "--missing=allow-promisor", "--stdin"];
        self.to.run_on_text(&check, &revisions).map(drop)
    }
}

fn object_count(pack: &Utf8Path) -> io::Result<u32> {
    let mut header = [[0; 4]; 3];
    File::open(pack)?.read_exact(header.as_flattened_mut())?;
    let [_signature, _version, count] = header;
    Ok(u32::from_be_bytes(count))
}

/// Removes all but loose objects and packs. Git believes the rest, such as bitmaps, without checking.
pub(super) fn remove_all_but_objects(git_folder: &Utf8Path) -> io::Result<()> {
    for (path, _) in tree::children(git_folder.join("objects/pack")) {
        if !path.extension().is_some_and(|ending| ending == "pack" || ending == "idx") {
            tree::remove(path)?;
        }
    }
    Ok(())
}

/// Copies the Git LFS files that are new, and whose content is what their name says.
pub(super) fn bring_large_files(repository: &Repository) -> io::Result<()> {
    let store = repository.common_dir.join("lfs/objects");
    for (file, _) in tree::descendants(repository.stand_in().join("lfs/objects")) {
        let name = file.file_name().and_then(|name| name.to_str());
        let Some(name) = name.filter(|name| name.len() == 64 && state::is_hex(name)) else { continue };
        let folder = store.join(&name[..2]).join(&name[2..4]);
        if tree::exists(folder.join(name)) || sha256_of(&file)?.is_none_or(|hash| hash != name) {
            continue;
        }
        std::fs::create_dir_all(&folder)?;
        let draft = folder.join(format!("{name}.{}.tmp", uuid::Uuid::new_v4()));
        io::copy(&mut File::open(&file)?, &mut File::create_new(&draft)?)?;
        std::fs::rename(draft, folder.join(name))?;
    }
    Ok(())
}

fn sha256_of(path: &Path) -> io::Result<Option<String>> {
    let Some((mut file, _)) = read::open(path) else { return Ok(None) };
    let mut hash = Sha256::new();
    let mut buffer = vec![0; 64 << 10];
    while let count @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(Some(text::hex(&hash.finalize())))
}
