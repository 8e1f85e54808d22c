//! Where a checkout stands in its history, and taking it back to where it stood.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, io};

use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::git::Git;
use super::guard::refs::{Head, Refs, Writer};
use super::guard::state::{is_object_id, packed_refs};
use super::guard::{staged, tree};
use super::index::copy_index;
use super::settings::Settings;
use super::{Blobs, Checkout, read};
use crate::error::IoContext;
use crate::{Error, Options, Result};

const BRANCHES: &str = "refs/heads/";
const MOST_COMMITS: &str = "--max-count=1000";

/// `HEAD` and the tips of branches.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    head: Head,
    branches: BTreeMap<String, String>,
}

impl Position {
    /// It starts git only for a reftable.
    pub fn read(checkout: &Checkout, options: &Options) -> Option<Self> {
        if checkout.common_dir.join("reftable").is_dir() {
            let git = Git::on_real(checkout, options).ok()?;
            let mut branches = Refs::read(&git).ok()?.ids;
            branches.retain(|name, _| name.starts_with(BRANCHES));
            return Some(Self { head: Head::read(&git).ok()?, branches });
        }
        let head = read::text(checkout.git_dir.join("HEAD"))?;
        let head = match head.strip_prefix("ref:").map(str::trim) {
            Some(name) if name.starts_with(BRANCHES) => Head::Branch(name.into()),
            None if is_object_id(&head) => Head::Detached(head),
            _ => return None,
        };
        Some(Self { head, branches: branches_in_files(&checkout.common_dir) })
    }

    fn branch(&self) -> Option<&String> {
        match &self.head {
            Head::Branch(name) => Some(name),
            Head::Detached(_) => None,
        }
    }

    fn tips(&self) -> impl Iterator<Item = &String> {
        let detached = match &self.head {
            Head::Branch(_) => None,
            Head::Detached(id) => Some(id),
        };
        self.branches.values().chain(detached)
    }

    fn keep_only(&mut self, branches: &BTreeSet<String>) {
        self.branches.retain(|name, _| branches.contains(name));
    }
}

fn branches_in_files(common_dir: &Utf8Path) -> BTreeMap<String, String> {
    let mut branches = packed_refs(common_dir, BRANCHES);
    for (file, _) in tree::descendants(common_dir.join(BRANCHES)) {
        let name = file.strip_prefix(common_dir).ok().and_then(|name| name.to_str());
        if let (Some(name), Some(id)) = (name, read::text(&file).filter(|id| is_object_id(id))) {
            branches.insert(super::settings::with_slashes(name), id);
        }
    }
    branches
}

/// Copies a checkout's index into `folder`, for a [`Move`].
pub(crate) fn keep_index(checkout: &Checkout, folder: &Utf8Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    copy_index(&checkout.git_dir, folder)
}

/// Whether a checkout surely stages what the index that was kept in `folder` does.
pub(crate) fn stages_the_same(checkout: &Checkout, folder: &Utf8Path, options: &Options) -> bool {
    staged::is_unchanged(folder, &checkout.git_dir, Settings::of(checkout, options).sha256)
}

/// One end of a [`Move`].
#[derive(Clone, Serialize, Deserialize)]
struct End {
    /// With only the branches that were checked out at either end. Others may have moved for other reasons.
    position: Position,
    /// The name of the folder that holds its index.
    index: String,
}

/// What a run did to `HEAD`, its branches and the index.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Move {
    checkout: Checkout,
    from: End,
    to: End,
}

impl Move {
    /// Each position comes with the name of the folder that holds its index.
    pub fn between(checkout: &Checkout, from: (&Position, &str), to: (&Position, &str)) -> Self {
        let end = |(position, index): (&Position, &str)| End { position: position.clone(), index: index.into() };
        let mut made = Self { checkout: checkout.clone(), from: end(from), to: end(to) };
        let names = made.branches_at_either_end();
        made.from.position.keep_only(&names);
        made.to.position.keep_only(&names);
        made
    }

    pub fn reversed(self) -> Self {
        Self { checkout: self.checkout, from: self.to, to: self.from }
    }

    pub fn moves_head(&self) -> bool {
        self.from.position != self.to.position
    }

    /// The commits at its end that were on no branch `before`, and on no remote's. Oldest first.
    pub fn new_commits(&self, before: &Position, options: &Options) -> Result<Vec<String>> {
        let known = before.tips().map(|id| format!("^{id}\n"));
        let range: String = self.to.position.tips().map(|id| format!("{id}\n")).chain(known).collect();
        let list = ["rev-list", "--ignore-missing", "--reverse", MOST_COMMITS, "--stdin", "--not", "--remotes"];
        Ok(Git::on_real(&self.checkout, options)?.run_on_text(&list, &range)?.lines().map(str::to_owned).collect())
    }

    /// Whether the checkout stands where this begins, so that making it leaves no later commit behind.
    pub fn is_possible(&self, options: &Options) -> Result<bool> {
        let names = self.branches_at_either_end();
        let Some(mut now) = Position::read(&self.checkout, options) else { return Ok(false) };
        now.keep_only(&names);
        if now != self.from.position {
            return Ok(false);
        }
        self.refuse_while_locked()?;
        let refs = Refs::read(&Git::on_real(&self.checkout, options)?)?;
        let mut others = names.iter().filter(|name| Some(*name) != self.from.position.branch());
        if others.any(|name| refs.checked_out.contains_key(name)) {
            return Ok(false);
        }
        let found = Blobs::of(&self.checkout, options)?.sizes(self.to.position.tips().cloned())?;
        Ok(self.to.position.tips().all(|id| found.contains_key(id)))
    }

    /// It can be repeated after a kill. `shelf` holds the folders with the indexes.
    pub fn make(&self, task_id: &str, shelf: &Utf8Path, options: &Options) -> Result<()> {
        self.stage(shelf, options)?;
        if !self.moves_head() {
            return Ok(());
        }
        let Some(now) = Position::read(&self.checkout, options) else { return Ok(()) };
        let git = Git::on_real(&self.checkout, options)?;
        let writer = Writer { git: &git, task_id };
        let from = &self.from.position;
        let to = &self.to.position;
        // A branch that this moves, and that has not moved yet.
        let is_due = |name: &String| {
            now.branches.get(name) == from.branches.get(name) && from.branches.get(name) != to.branches.get(name)
        };
        for (name, id) in to.branches.iter().filter(|(name, _)| is_due(name)) {
            writer.swap(name, from.branches.get(name).map(String::as_str), id)?;
        }
        if now.head == from.head && now.head != to.head {
            match &to.head {
                Head::Branch(name) => writer.set_head(name)?,
                Head::Detached(id) => writer.detach_head(id)?,
            }
        }
        for (name, id) in from.branches.iter().filter(|(name, _)| is_due(name) && !to.branches.contains_key(*name)) {
            writer.delete(name, id)?;
        }
        Ok(())
    }

    /// A path that the user has staged anew since keeps the user's version.
    fn stage(&self, shelf: &Utf8Path, options: &Options) -> Result<()> {
        let git = || Git::on_real(&self.checkout, options);
        let on_index = |end: &End| git()?.on_index(&shelf.join(&end.index).join("index"));
        let changes = staged::IndexChanges::between(&on_index(&self.from)?, &on_index(&self.to)?, &self.checkout.root)?;
        let found = Blobs::of(&self.checkout, options)?.sizes(changes.objects())?;
        let missing = changes.objects().filter(|id| !found.contains_key(id)).collect();
        let scratch = shelf.join("scratch");
        fs::create_dir_all(&scratch).at("create", &scratch)?;
        if let Err(error) = changes.apply(git()?, &self.checkout, &missing, &scratch) {
            // A lock is the likeliest cause, and has the clearer message.
            self.refuse_while_locked()?;
            return Err(error);
        }
        Ok(())
    }

    fn refuse_while_locked(&self) -> Result<()> {
        let lock = self.checkout.git_dir.join("index.lock");
        if tree::exists(&lock) {
            return Err(Error::busy(format!("git holds {lock}; try again, or delete it if no git is running")));
        }
        Ok(())
    }

    fn branches_at_either_end(&self) -> BTreeSet<String> {
        [self.from.position.branch(), self.to.position.branch()].into_iter().flatten().cloned().collect()
    }
}
