//! From what was asked for to two states of the code: without the change, and with it.

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::task_changes::TaskChanges;
use crate::repo::{Checkout, States};
use crate::{Error, Options, Result, text};

/// What to review, in the caller's words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Target {
    Uncommitted,
    /// All since the merge base with this ref, uncommitted work too.
    Base(String),
    /// One commit, or `A..B`.
    Commit(String),
    /// What a task changed, which its run has kept.
    Task {
        id: String,
        run_folder: Utf8PathBuf,
    },
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Uncommitted => write!(f, "the uncommitted changes"),
            Self::Base(name) => write!(f, "the changes since {name:.200?}"),
            Self::Commit(range) if range.contains("..") => write!(f, "the commits {range:.200?}"),
            Self::Commit(name) => write!(f, "the commit {name:.200?}"),
            Self::Task { id, .. } => write!(f, "the changes of task {}", text::head(id, 8)),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Without,
    With,
}

/// A change as it was when it was asked for. Later edits to the checkout do not reach it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Change {
    pub states: States,
    before: String,
    after: String,
    /// A line for each file.
    pub files: String,
    pub patch: Utf8PathBuf,
    /// What it lacks.
    pub notes: Vec<String>,
}

impl Change {
    /// Keeps all that it needs in `folder`, which is the caller's to remove. It blocks.
    pub fn capture(target: &Target, cwd: &Utf8Path, folder: &Utf8Path, options: &Options) -> Result<Self> {
        let _span = tracing::info_span!("capture_change").entered();
        let checkout = Checkout::find(cwd).ok_or_else(|| {
            Error::invalid_input(format!("{cwd} is not in a git repository, so it has no change to review"))
        })?;
        let task = match target {
            Target::Task { id, run_folder } => Some(TaskChanges::load(id, run_folder)?),
            _ => None,
        };
        let checkout = task.as_ref().and_then(|task| task.worktree_of(&checkout)).unwrap_or(checkout);
        let states = States::create(&checkout, &folder.join("git"), options)?;
        let mut resolver = Resolver { states: &states, options, notes: Vec::new() };
        let (before, after) = match &task {
            Some(task) => resolver.sides_of_task(task)?,
            None => resolver.sides(target)?,
        };
        let notes = resolver.notes;
        let patch = folder.join("change.patch");
        states.write_patch(&before, &after, &patch, options).map_err(|error| {
            if !states.is_partial() {
                return error;
            }
            let root = &checkout.root;
            Error::invalid_input(format!(
                "{root} is a partial clone that lacks files of this change, and Cempala fetches nothing; `git diff \
                 --stat` of the same commits fetches them"
            ))
        })?;
        let files = states.files_changed(&before, &after, options)?;
        Ok(Self { states, before, after, files, patch, notes })
    }

    pub fn commit(&self, side: Side) -> &str {
        match side {
            Side::Without => &self.before,
            Side::With => &self.after,
        }
    }

    pub fn unless_empty(self, target: &Target) -> Result<Self> {
        if !self.files.is_empty() {
            return Ok(self);
        }
        let root = &self.states.checkout.root;
        Err(Error::invalid_input(match target {
            Target::Uncommitted => {
                format!("there is nothing to review: {root} has no uncommitted changes; name a base or a commit")
            }
            _ => format!("there is nothing to review: no file of {root} differs in {target}"),
        }))
    }
}

struct Resolver<'a> {
    states: &'a States,
    options: &'a Options,
    notes: Vec<String>,
}

impl Resolver<'_> {
    /// The commits without the change and with it.
    fn sides(&mut self, target: &Target) -> Result<(String, String)> {
        match target {
            Target::Uncommitted | Target::Task { .. } => {
                let head = self.head()?;
                let now = self.working_state(&head)?;
                Ok((head, now))
            }
            Target::Base(name) => {
                let head = self.commit("base", "HEAD")?;
                let fork = self.merge_base(&self.commit("base", name)?, &head, &format!("{name:.200?} and HEAD"))?;
                Ok((fork, self.working_state(&head)?))
            }
            Target::Commit(name) => match name.split_once("...").or_else(|| name.split_once("..")) {
                Some((from, to)) => {
                    let end = |name: &str| self.commit("commit", if name.is_empty() { "HEAD" } else { name });
                    let last = end(to)?;
                    Ok((self.merge_base(&end(from)?, &last, &format!("the ends of {name:.200?}"))?, last))
                }
                None => {
                    let commit = self.commit("commit", name)?;
                    Ok((self.parent(&commit)?, commit))
                }
            },
        }
    }

    /// A task's files are laid over the present ones, which give them their surroundings.
    fn sides_of_task(&mut self, task: &TaskChanges) -> Result<(String, String)> {
        let Self { states, options, .. } = *self;
        let now = states.working_state(&self.head()?, options)?.commit;
        let files = |side| task.files(side, &states.checkout);
        let before = states.replace(&now, &files(Side::Without), "Without the task's work", options)?;
        let after = states.replace(&before, &files(Side::With), "The task's work", options)?;
        self.notes.extend(task.note());
        Ok((before, after))
    }

    fn working_state(&mut self, head: &str) -> Result<String> {
        let state = self.states.working_state(head, self.options)?;
        if !state.unfiltered.is_empty() {
            self.notes.push(format!(
                "Git filters are not run, so these files were compared with their stored form: {}.",
                text::listed(state.unfiltered.into_iter())
            ));
        }
        Ok(state.commit)
    }

    /// Before the first commit, every file is new.
    fn head(&self) -> Result<String> {
        let Self { states, options, .. } = *self;
        states.commit_named("HEAD", options)?.map_or_else(|| states.nothing(options), Ok)
    }

    fn commit(&self, argument: &str, name: &str) -> Result<String> {
        self.states.commit_named(name, self.options)?.ok_or_else(|| {
            let root = &self.states.checkout.root;
            self.missing(&format!("{argument}: {name:.200?} names no commit in {root}"))
        })
    }

    fn merge_base(&self, one: &str, other: &str, both: &str) -> Result<String> {
        let found = self.states.merge_base(one, other, self.options)?;
        found.ok_or_else(|| self.missing(&format!("{both} have no commit in common")))
    }

    fn parent(&self, commit: &str) -> Result<String> {
        let Self { states, options, .. } = *self;
        let Some(parent) = states.first_parent(commit, options)? else { return states.nothing(options) };
        // Git would show the whole project as this commit's work.
        let found = states.commit_named(&parent, options)?;
        found.ok_or_else(|| self.missing(&format!("the parent of {} is not here", text::head(commit, 12))))
    }

    fn missing(&self, problem: &str) -> Error {
        if self.states.is_shallow() {
            Error::invalid_input(format!("{problem}. This is a shallow clone; `git fetch --unshallow` gets the rest"))
        } else {
            Error::invalid_input(problem)
        }
    }
}
