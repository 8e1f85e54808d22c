//! Brings back what belongs to one working tree: its `HEAD`, its index and an unfinished merge.

use std::collections::BTreeSet;

use super::log::{GuardLog, some_of};
use super::refs::{Head, Refs, Writer};
use super::repository::Repository;
use super::staged::{self, IndexChanges};
use super::{Run, state, tree};
use crate::error::IoContext;
use crate::repo::git::Git;
use crate::repo::{Checkout, read};
use crate::{Options, Result};

/// Something as it was before the run, as the worker left it, and as the user has it now.
pub(super) struct Sides<T> {
    pub before: T,
    pub worker: T,
    pub user: T,
}

impl<T> Sides<T> {
    pub(super) fn read<U>(&self, read: impl Fn(&T) -> Result<U>) -> Result<Sides<U>> {
        Ok(Sides { before: read(&self.before)?, worker: read(&self.worker)?, user: read(&self.user)? })
    }
}

/// What one working tree has to bring back.
pub(super) struct Work<'a> {
    checkout: &'a Checkout,
    pub git: Sides<Git<'a>>,
    head: Sides<Head>,
    staged: Option<IndexChanges>,
    /// The other side of a merge that the worker left unfinished.
    merging: Vec<String>,
}

impl<'a> Work<'a> {
    pub(super) fn read(repository: &Repository, checkout: &'a Checkout, options: &'a Options) -> Result<Self> {
        let [before, worker] =
            [repository.before(), repository.stand_in()].map(|it| repository.git_dir_in(&it, checkout));
        let user = Git::on_real(checkout, options)?;
        let git = Sides { before: user.on_copy(&before), worker: user.on_copy(&worker), user };
        let mut staged = None;
        if !staged::is_unchanged(&before, &worker, repository.is_sha256()) {
            staged = Some(IndexChanges::between(&git.before, &git.worker, &checkout.root)?);
        }
        let merging = read::text(worker.join("MERGE_HEAD")).unwrap_or_default();
        let merging = merging.lines().filter(|id| state::is_object_id(id)).map(String::from).collect();
        Ok(Self { checkout, head: git.read(Head::read)?, git, staged, merging })
    }

    pub(super) fn objects(&self) -> Vec<String> {
        let mut ids = self.merging.clone();
        ids.extend(self.staged.iter().flat_map(IndexChanges::objects));
        if let Head::Detached(id) = &self.head.worker {
            ids.push(id.clone());
        }
        ids
    }

    pub(super) fn finish(
        self,
        repository: &Repository,
        refs: &Sides<Refs>,
        damaged: &BTreeSet<String>,
        run: &Run,
        log: &mut GuardLog,
    ) -> Result<()> {
        let root = &self.checkout.root;
        if self.head.worker != self.head.before
            && !self.head.worker.commit(&refs.worker).is_some_and(|id| damaged.contains(id))
        {
            let note = self.move_head(refs, &Writer { git: &self.git.user, task_id: &run.task_id })?;
            log.note_on(root, &note);
        }
        self.carry_operation(repository, damaged, log).at("write in", &self.checkout.git_dir)?;
        if let Some(staged) = &self.staged {
            let left = staged.apply(self.git.user, self.checkout, damaged, &repository.private)?;
            if !left.is_empty() {
                let note = format!("What the worker staged in {} was not staged for you.", some_of(&left));
                log.note_on(root, &note);
            }
        }
        Ok(())
    }

    /// Returns the note.
    fn move_head(&self, refs: &Sides<Refs>, writer: &Writer) -> Result<String> {
        let Sides { before, worker, user } = &self.head;
        let mut note = format!("The worker moved HEAD from {} to {}.", before.describe(), worker.describe());
        let commit = user.commit(&refs.user);
        // The user's HEAD is where it was, or has only moved with the worker's commits on its branch.
        let is_users_in_place =
            user == before && (commit == before.commit(&refs.before) || commit == before.commit(&refs.worker));
        // The real repository has what the worker's HEAD names, just as the worker left it.
        let has_arrived = match worker {
            Head::Branch(name) => {
                let current = writer.git.ask(&["rev-parse", "--quiet", "--verify", "--end-of-options", name])?;
                name.starts_with("refs/heads/") && current.as_deref() == refs.worker.get(name)
            }
            Head::Detached(_) => true,
        };
        if user != worker && !(is_users_in_place && has_arrived) {
            note += " Yours was left where it is, as the repository changed meanwhile.";
            if let Head::Detached(id) = worker {
                note += &format!(" The worker's is at {}.", writer.keep("worker", "HEAD", id)?);
            }
            return Ok(note);
        }
        if let Head::Detached(old) = before
            && worker.commit(&refs.worker).is_none_or(|new| writer.is_rewrite("HEAD", old, new))
        {
            note += &format!(" The old one is at {}.", writer.keep("old", "HEAD", old)?);
        }
        match worker {
            _ if user == worker => {}
            Head::Branch(name) => writer.set_head(name)?,
            Head::Detached(id) => {
                let current = writer.git.ask(&["rev-parse", "--quiet", "--verify", "HEAD"])?;
                writer.swap("HEAD", current.as_deref(), id)?;
            }
        }
        Ok(note)
    }

    /// A merge or rebase that the worker finished is over for the user too. Of one that it left unfinished only a
    /// merge comes back, since the others keep a list of commands to run.
    fn carry_operation(
        &self,
        repository: &Repository,
        damaged: &BTreeSet<String>,
        log: &mut GuardLog,
    ) -> std::io::Result<()> {
        let Checkout { root, git_dir, .. } = self.checkout;
        let [before, worker] =
            [repository.before(), repository.stand_in()].map(|copy| repository.git_dir_in(&copy, self.checkout));
        if state::has_same_operation(&before, &worker) || !state::has_same_operation(&before, git_dir) {
            return Ok(());
        }
        let lists = ["rebase-merge", "rebase-apply", "sequencer", "CHERRY_PICK_HEAD", "REVERT_HEAD"];
        if lists.iter().any(|name| tree::exists(worker.join(name))) {
            let note = "The worker left a rebase, cherry-pick or revert unfinished. Git here does not know how far it \
                        got, so see `git status` and `git log` before you go on.";
            log.note_on(root, note);
            return Ok(());
        }
        for name in state::OPERATION_FILES {
            log.take_out(git_dir.join(name))?;
        }
        if !self.merging.is_empty() && !self.merging.iter().any(|id| damaged.contains(id)) {
            log.note_on(root, "The worker left a merge unfinished.");
            tree::write(git_dir.join("MERGE_MSG"), read::bytes(worker.join("MERGE_MSG")).unwrap_or_default())?;
            tree::write(git_dir.join("MERGE_HEAD"), self.merging.join("\n") + "\n")?;
        }
        Ok(())
    }
}
