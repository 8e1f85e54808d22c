//! `created.json`: what Cempala has put in other programs' files, so that removal takes that and no more.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, io};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::editor::Editor;
use super::replace::{self, folder_of};
use crate::{Options, files};

/// What exists only because of Cempala. An empty file or `"mcpServers": {}` may as well be the user's own.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Created {
    /// Files and folders.
    pub paths: BTreeSet<Utf8PathBuf>,
    /// For each JSON file, pointers to objects and arrays.
    pub containers: BTreeMap<Utf8PathBuf, BTreeSet<String>>,
    /// For each subject of a step, its files in folders that a variable had moved.
    elsewhere: BTreeMap<String, BTreeSet<Utf8PathBuf>>,
    /// For each file, the variables that Cempala has had its agent forward.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    forwarded: BTreeMap<Utf8PathBuf, BTreeSet<String>>,
    /// For each agent and file, the tools that Cempala has approved there.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    approved: BTreeMap<String, BTreeMap<Utf8PathBuf, BTreeSet<String>>>,
}

impl Created {
    /// It belongs to the installation, so `CEMPALA_HOME` does not move it.
    pub fn path(options: &Options) -> Utf8PathBuf {
        super::binary::root(options).join("created.json")
    }

    pub fn load(options: &Options) -> Self {
        let bytes = fs::read(Self::path(options)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// An edit stands even if this fails: the cost is an empty file or object left after uninstalling.
    pub fn update(options: &Options, change: impl Fn(&mut Self)) {
        if let Err(cause) = Self::try_update(options, change) {
            tracing::warn!("cannot write {}: {cause}", Self::path(options));
        }
    }

    fn try_update(options: &Options, change: impl Fn(&mut Self)) -> io::Result<()> {
        // First without the lock, which needs a folder that may not exist.
        let before = Self::load(options);
        let mut trial = before.clone();
        change(&mut trial);
        if trial == before {
            return Ok(());
        }
        let path = Self::path(options);
        files::create_private_dir(folder_of(&path))?;
        let _lock = replace::lock(folder_of(&path))?;
        let mut created = Self::load(options);
        change(&mut created);
        if created == Self::default() {
            return fs::remove_file(&path);
        }
        files::write_atomically(&path, &serde_json::to_vec_pretty(&created)?)
    }

    /// Forgets a deleted file, and removes the folders above it that Cempala made and that are now empty.
    pub fn tidy_after(&mut self, deleted: &Utf8Path) {
        self.paths.remove(deleted);
        for folder in folder_of(deleted).ancestors() {
            if !self.paths.contains(folder) {
                break;
            }
            if folder.exists() && fs::remove_dir(folder).is_err() {
                break;
            }
            self.paths.remove(folder);
        }
    }
}

impl Editor<'_> {
    /// Notes those of `files` that a variable such as `CODEX_HOME` has moved, as it may be unset when uninstalling.
    pub fn note_moved_files(self, subject: &str, files: impl Fn(&Options) -> Vec<Utf8PathBuf>) {
        let usual = files(&Options::new(&self.options.home));
        let mut moved = files(self.options);
        moved.retain(|file| file.exists() && !usual.contains(file));
        if !moved.is_empty() {
            self.note(|created| created.elsewhere.entry(subject.into()).or_default().extend(moved.clone()));
        }
    }

    /// `files` as they are now, with no variable set, and as they were at each install.
    pub fn files_ever_used(self, subject: &str, files: impl Fn(&Options) -> Vec<Utf8PathBuf>) -> BTreeSet<Utf8PathBuf> {
        let mut all = Created::load(self.options).elsewhere.remove(subject).unwrap_or_default();
        all.extend(files(self.options));
        all.extend(files(&Options::new(&self.options.home)));
        all
    }

    /// The variables that an earlier install listed in `file`. One that is missing there now, the user took out.
    pub fn once_forwarded(self, file: &Utf8Path) -> BTreeSet<String> {
        Created::load(self.options).forwarded.remove(file).unwrap_or_default()
    }

    pub fn note_forwarded(self, file: &Utf8Path, names: &BTreeSet<String>) {
        self.note(|created| created.forwarded.entry(file.into()).or_default().extend(names.clone()));
    }

    /// The tools that earlier installs approved for an agent, by file. Any other rule is the user's own.
    pub fn approved(self, agent: &str) -> BTreeMap<Utf8PathBuf, BTreeSet<String>> {
        Created::load(self.options).approved.remove(agent).unwrap_or_default()
    }

    pub fn note_approved(self, agent: &str, file: &Utf8Path, tools: &BTreeSet<String>) {
        if !tools.is_empty() {
            self.note(|created| {
                let by_file = created.approved.entry(agent.into()).or_default();
                by_file.entry(file.into()).or_default().extend(tools.clone());
            });
        }
    }

    fn note(self, change: impl Fn(&mut Created)) {
        if !self.dry_run {
            Created::update(self.options, change);
        }
    }
}
