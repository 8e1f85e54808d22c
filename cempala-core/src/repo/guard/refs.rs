//! Reads and moves refs. Git does both, so that they may be stored as files or in a reftable.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::state::is_object_id;
use crate::Result;
use crate::repo::git::Git;

const STASH: &str = "refs/stash";
/// The refs that hold a person's work. Others, such as `refs/replace`, change what git shows or does.
const KINDS_OF_WORK: [(&str, &str); 3] = [("refs/heads/", "branch"), ("refs/tags/", "tag"), ("refs/notes/", "notes")];

/// All refs of a repository at one moment.
pub(in crate::repo) struct Refs {
    /// Object ids by name. Symbolic refs are left out.
    pub ids: BTreeMap<String, String>,
    /// The working tree of each branch that is checked out.
    pub checked_out: BTreeMap<String, Utf8PathBuf>,
    /// Oldest first.
    pub stashes: Vec<Stash>,
}

pub(in crate::repo) struct Stash {
    pub id: String,
    pub message: String,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::repo) enum Head {
    Branch(String),
    Detached(String),
}

impl Refs {
    pub(in crate::repo) fn read(git: &Git) -> Result<Self> {
        let mut refs = Self { ids: BTreeMap::new(), checked_out: BTreeMap::new(), stashes: Vec::new() };
        // Git's output is trimmed, so a full stop keeps the last line's empty fields.
        let listed = git.run(&["for-each-ref", "--format=%(objectname) %(refname) %(symref) %(worktreepath)."])?;
        for line in listed.lines() {
            let fields: Vec<_> = line.strip_suffix('.').unwrap_or(line).splitn(4, ' ').collect();
            if let [id, name, "", worktree] = fields[..]
                && is_object_id(id)
            {
                refs.ids.insert(name.into(), id.into());
                if !worktree.is_empty() {
                    refs.checked_out.insert(name.into(), worktree.into());
                }
            }
        }
        if refs.ids.contains_key(STASH) {
            let log = git.run(&["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", STASH, "--"])?;
            let entries = log.lines().rev().filter_map(|line| line.split_once(' ')).filter(|(id, _)| is_object_id(id));
            refs.stashes = entries.map(|(id, message)| Stash { id: id.into(), message: message.into() }).collect();
        }
        Ok(refs)
    }

    pub(in crate::repo) fn get(&self, name: &str) -> Option<&str> {
        self.ids.get(name).map(String::as_str)
    }

    /// The branches, tags and notes, with their ids.
    pub(in crate::repo) fn work(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.ids.iter().map(|(name, id)| (name.as_str(), id.as_str()));
        all.filter(|(name, _)| KINDS_OF_WORK.iter().any(|(prefix, _)| name.starts_with(prefix)))
    }

    pub(in crate::repo) fn tips(&self) -> BTreeSet<String> {
        self.ids.values().cloned().collect()
    }

    pub(in crate::repo) fn has_stash(&self, stash: &Stash) -> bool {
        self.stashes.iter().any(|it| it.id == stash.id)
    }
}

impl Head {
    pub(in crate::repo) fn read(git: &Git) -> Result<Self> {
        match git.ask(&["symbolic-ref", "--quiet", "HEAD"])? {
            Some(branch) => Ok(Self::Branch(branch)),
            None => Ok(Self::Detached(git.run(&["rev-parse", "--verify", "HEAD"])?)),
        }
    }

    /// None on a branch that has no commit yet.
    pub(in crate::repo) fn commit<'a>(&'a self, refs: &'a Refs) -> Option<&'a str> {
        match self {
            Self::Branch(name) => refs.get(name),
            Self::Detached(id) => Some(id),
        }
    }

    pub(in crate::repo) fn describe(&self) -> String {
        match self {
            Self::Branch(name) => describe(name),
            Self::Detached(id) => format!("commit {}", short(id)),
        }
    }
}

/// Changes the real repository's refs on a task's behalf.
pub(in crate::repo) struct Writer<'a> {
    pub git: &'a Git<'a>,
    pub task_id: &'a str,
}

impl Writer<'_> {
    /// Sets a ref, if it still is at `expected` or, with none, still does not exist.
    pub(in crate::repo) fn swap(&self, name: &str, expected: Option<&str>, id: &str) -> Result<()> {
        let update = ["update-ref", "--no-deref", "-m", &self.reason(), name, id, expected.unwrap_or_default()];
        self.git.run(&update).map(drop)
    }

    /// Deletes a ref, if it still is at `expected`.
    pub(in crate::repo) fn delete(&self, name: &str, expected: &str) -> Result<()> {
        self.git.run(&["update-ref", "--no-deref", "-d", name, expected]).map(drop)
    }

    pub(in crate::repo) fn set_head(&self, branch: &str) -> Result<()> {
        self.git.run(&["symbolic-ref", "-m", &self.reason(), "HEAD", branch]).map(drop)
    }

    pub(in crate::repo) fn detach_head(&self, id: &str) -> Result<()> {
        self.git.run(&["update-ref", "--no-deref", "-m", &self.reason(), "HEAD", id]).map(drop)
    }

    pub(in crate::repo) fn push_stash(&self, stash: &Stash) -> Result<()> {
        let message = if stash.message.trim().is_empty() { self.reason() } else { stash.message.clone() };
        let commit = format!("{}^{{commit}}", stash.id);
        self.git.run(&["update-ref", "--no-deref", "--create-reflog", "-m", &message, STASH, &commit]).map(drop)
    }

    /// Keeps `id` under a ref of the task's own, and returns that. `side` says whose version of `name` it is.
    pub(in crate::repo) fn keep(&self, side: &str, name: &str, id: &str) -> Result<String> {
        let task: String = self.task_id.chars().filter(char::is_ascii_alphanumeric).take(8).collect();
        let name = name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/")).unwrap_or(name);
        // With the id in its name, no other attempt at the task needs the same ref for something else.
        let kept = format!("refs/cempala/{task}/{side}/{name}-{}", short(id));
        self.git.run(&["update-ref", "--no-deref", &kept, id])?;
        Ok(kept)
    }

    /// Whether moving `name` from `old` to `new` leaves something behind.
    pub(in crate::repo) fn is_rewrite(&self, name: &str, old: &str, new: &str) -> bool {
        name.starts_with("refs/tags/")
            || !self.git.ask(&["merge-base", "--is-ancestor", old, new]).is_ok_and(|answer| answer.is_some())
    }

    fn reason(&self) -> String {
        format!("cempala: task {}", self.task_id)
    }
}

/// Such as `branch main`.
pub(in crate::repo) fn describe(name: &str) -> String {
    for (prefix, kind) in KINDS_OF_WORK {
        if let Some(short_name) = name.strip_prefix(prefix) {
            return format!("{kind} {short_name}");
        }
    }
    name.into()
}

pub(in crate::repo) fn short(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}
