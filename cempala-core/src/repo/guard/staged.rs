//! Brings back what the worker staged, path by path.
//!
//! Its index file is never used as it is. Git trusts that file, which could hide an edit behind a flag or forged
//! times, or name a path inside `.git`. And the user may have staged other things meanwhile.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use camino::Utf8Path;

use super::state::is_object_id;
use super::tree;
use crate::error::IoContext;
use crate::repo::git::Git;
use crate::repo::index::Index;
use crate::repo::{Checkout, read};
use crate::{Error, Result};

/// How long the user's own git may hold the index.
const PATIENCE: Duration = Duration::from_secs(5);
const SUBMODULE_MODE: &str = "160000";
/// What `git add --intent-to-add` stages, with SHA-1 and with SHA-256.
const EMPTY_FILE: [&str; 2] =
    ["e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813"];

/// One version of a path. A conflict has up to three.
#[derive(Clone, PartialEq, Eq)]
struct Version {
    mode: String,
    id: String,
    stage: String,
}

/// An index. Paths are quoted as git prints and reads them.
#[derive(Default)]
struct Listing {
    versions: BTreeMap<String, Vec<Version>>,
    /// Left out of a sparse checkout.
    skipped: BTreeSet<String>,
}

impl Listing {
    fn read(git: &Git) -> Result<Self> {
        let mut listing = Self::default();
        for line in git.run(&["ls-files", "--stage", "-t", "--full-name"])?.lines() {
            let Some((fields, path)) = line.split_once('\t') else { continue };
            let [tag, mode, id, stage] = fields.split(' ').collect::<Vec<_>>()[..] else { continue };
            if tag == "S" {
                listing.skipped.insert(path.into());
            }
            let version = Version { mode: mode.into(), id: id.into(), stage: stage.into() };
            listing.versions.entry(path.into()).or_default().push(version);
        }
        Ok(listing)
    }

    fn at(&self, path: &str) -> &[Version] {
        self.versions.get(path).map_or(&[], Vec::as_slice)
    }
}

/// How the worker's index differs from the one that it was given.
pub(in crate::repo) struct IndexChanges {
    before: Listing,
    after: Listing,
    paths: BTreeSet<String>,
}

/// Whether two git folders surely have the same staged, told without git. `git status` rewrites times alone.
pub(in crate::repo) fn is_unchanged(before: &Utf8Path, after: &Utf8Path, sha256: bool) -> bool {
    // Git reads a missing index as an empty one, and nobody means that.
    !tree::exists(after.join("index"))
        || tree::is_same(before.join("index"), after.join("index"))
        || Index::read(before, sha256).has_same_entries(&Index::read(after, sha256))
}

impl IndexChanges {
    pub(in crate::repo) fn between(before: &Git, after: &Git, root: &Utf8Path) -> Result<Self> {
        let (before, after) = (Listing::read(before)?, Listing::read(after)?);
        let is_only_intended = |path: &str| {
            before.at(path).is_empty()
                && matches!(after.at(path), [only] if EMPTY_FILE.contains(&only.id.as_str()))
                && !after.skipped.contains(path)
                && root.join(unquote(path)).symlink_metadata().is_ok_and(|file| file.len() > 0)
        };
        let all = before.versions.keys().chain(after.versions.keys());
        let paths = all.filter(|path| before.at(path) != after.at(path) && !is_only_intended(path)).cloned().collect();
        Ok(Self { before, after, paths })
    }

    /// The contents that must be in the real repository first.
    pub(in crate::repo) fn objects(&self) -> impl Iterator<Item = String> {
        let versions = self.paths.iter().flat_map(|path| self.after.at(path));
        versions.filter(|it| it.mode != SUBMODULE_MODE && is_object_id(&it.id)).map(|it| it.id.clone())
    }

    /// Stages the same in the real index. Returns the paths that were left as they are, as the user staged another
    /// version meanwhile or their content is `damaged`.
    pub(in crate::repo) fn apply(
        &self,
        git: Git,
        checkout: &Checkout,
        damaged: &BTreeSet<String>,
        scratch: &Utf8Path,
    ) -> Result<Vec<String>> {
        if self.paths.is_empty() {
            return Ok(Vec::new());
        }
        let index = checkout.git_dir.join("index");
        // Two copies of it: one to tell whether the user's git has written it since, and one to change.
        let seen = scratch.join("seen");
        let draft = scratch.join("index");
        let git = git.on_index(&draft)?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            copy_afresh(&index, &seen).at("copy", &index)?;
            copy_afresh(&seen, &draft).at("copy", &seen)?;
            let left = self.stage(&git, checkout, damaged)?;
            if replace_if_unchanged(&index, &seen, &draft, deadline).at("replace", &index)? {
                return Ok(left);
            }
            if Instant::now() > deadline {
                return Err(Error::conflict(format!("another git keeps changing {index}")));
            }
        }
    }

    fn stage(&self, git: &Git, checkout: &Checkout, damaged: &BTreeSet<String>) -> Result<Vec<String>> {
        let current = Listing::read(git)?;
        let mut removals = String::new();
        let mut additions = String::new();
        let mut skipped = String::new();
        let mut left = Vec::new();
        for path in self.paths.iter().filter(|path| current.at(path) != self.after.at(path)) {
            let wanted = self.after.at(path);
            if current.at(path) != self.before.at(path) || wanted.iter().any(|it| damaged.contains(&it.id)) {
                left.push(path.clone());
                continue;
            }
            if let Some(old) = current.at(path).first() {
                removals += &format!("0 {} 0\t{path}\n", "0".repeat(old.id.len()));
            }
            additions.extend(wanted.iter().map(|Version { mode, id, stage }| format!("{mode} {id} {stage}\t{path}\n")));
            // Without its flag, a file outside a sparse checkout would look deleted. A file that is there gets none.
            if self.after.skipped.contains(path) && !tree::exists(checkout.root.join(unquote(path))) {
                skipped += &format!("{path}\n");
            }
        }
        git.run_on_text(&["update-index", "--index-info"], &(removals + &additions))?;
        if !skipped.is_empty() {
            git.run_on_text(&["update-index", "--skip-worktree", "--stdin"], &skipped)?;
        }
        Ok(left)
    }
}

/// Replaces a copy of an index, and removes any lock that a killed git left on it.
fn copy_afresh(index: &Utf8Path, copy: &Utf8Path) -> io::Result<()> {
    tree::remove(copy)?;
    tree::remove(format!("{copy}.lock"))?;
    tree::copy_content(index, copy)
}

/// A path as git quotes it: between `"`, with C's escapes.
fn unquote(quoted: &str) -> String {
    let Some(inner) = quoted.strip_circumfix('"', '"') else { return quoted.into() };
    let mut bytes = Vec::new();
    let mut input = inner.bytes();
    while let Some(byte) = input.next() {
        if byte != b'\\' {
            bytes.push(byte);
            continue;
        }
        let Some(escaped) = input.next() else { break };
        bytes.push(match escaped {
            // Three octal digits.
            b'0'..=b'3' => input.by_ref().take(2).fold(escaped - b'0', |value, digit| value * 8 + (digit & 7)),
            b'a' => 0x07,
            b'b' => 0x08,
            b't' => b'\t',
            b'n' => b'\n',
            b'v' => 0x0b,
            b'f' => 0x0c,
            b'r' => b'\r',
            other => other,
        });
    }
    String::from_utf8_lossy_owned(bytes)
}

/// Puts `draft` in the place of `index`, under git's own lock, if that still is what was `seen`.
fn replace_if_unchanged(index: &Utf8Path, seen: &Utf8Path, draft: &Utf8Path, deadline: Instant) -> io::Result<bool> {
    let Some((mut content, drafted)) = read::open(draft.as_ref()) else { return Ok(true) };
    let lock = index.with_extension("lock");
    let mut file = loop {
        match File::create_new(&lock) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(20));
            }
            created => break created?,
        }
    };
    let mut replace = || {
        if fs::read(index).ok() != fs::read(seen).ok() {
            return Ok(false);
        }
        io::copy(&mut content, &mut file)?;
        file.set_modified(drafted.modified()?)?;
        file.set_permissions(drafted.permissions())?;
        fs::rename(&lock, index).map(|()| true)
    };
    let outcome = replace();
    if !matches!(outcome, Ok(true)) {
        fs::remove_file(&lock)?;
    }
    outcome
}
