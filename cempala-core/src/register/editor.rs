//! Edits other programs' files, and remembers what it had to create so that removal restores them exactly.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::replace::{self, folder_of};
use crate::error::IoContext;
use crate::settings_file::jsonc::Jsonc;
use crate::settings_file::{in_file, utf8};
use crate::{Error, Options, Result, files, settings_file};

const ATTEMPTS: usize = 20;

/// What exists only because of Cempala. An empty file or `"mcpServers": {}` may as well be the user's own.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Created {
    /// Files and folders.
    paths: BTreeSet<Utf8PathBuf>,
    /// For each JSON file, pointers to objects and arrays.
    containers: BTreeMap<Utf8PathBuf, BTreeSet<String>>,
    /// For each subject of a step, its files in folders that a variable had moved.
    elsewhere: BTreeMap<String, BTreeSet<Utf8PathBuf>>,
    /// For each file, the variables that Cempala has had its agent forward.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    forwarded: BTreeMap<Utf8PathBuf, BTreeSet<String>>,
    /// For each agent and file, the tools that Cempala has approved there.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    approved: BTreeMap<String, BTreeMap<Utf8PathBuf, BTreeSet<String>>>,
}

/// Each method tells whether the file changed, or in a dry run whether it would. On an error it is untouched.
/// `change` is called again if another program writes the file meanwhile.
#[derive(Clone, Copy)]
pub(crate) struct Editor<'a> {
    pub options: &'a Options,
    pub dry_run: bool,
}

impl Editor<'_> {
    /// An absent file reads as empty. A file that Cempala created is deleted once it is empty again.
    pub fn bytes(self, path: &Utf8Path, mut change: impl FnMut(&[u8]) -> Result<Vec<u8>>) -> Result<bool> {
        self.edit(path, |bytes, _| change(bytes))
    }

    /// As [`Self::bytes`], for a file that must be UTF-8.
    pub fn text(self, path: &Utf8Path, mut change: impl FnMut(&str) -> Result<String>) -> Result<bool> {
        self.bytes(path, |bytes| Ok(change(utf8(bytes)?)?.into_bytes()))
    }

    /// Edits a JSON file, which may have comments and trailing commas.
    pub fn json(self, path: &Utf8Path, mut change: impl FnMut(&mut Jsonc) -> Result<()>) -> Result<bool> {
        self.edit(path, |bytes, containers| {
            let mut document = Jsonc::parse(utf8(bytes)?)?;
            document.created = std::mem::take(containers);
            change(&mut document)?;
            *containers = std::mem::take(&mut document.created);
            Ok(document.into_text().into_bytes())
        })
    }

    /// Notes those of `files` that a variable such as `CODEX_HOME` has moved, as it may be unset when uninstalling.
    pub fn remember(self, subject: &str, files: impl Fn(&Options) -> Vec<Utf8PathBuf>) {
        let usual = files(&Options::new(&self.options.home));
        let moved: Vec<_> = files(self.options).into_iter().filter(|it| it.exists() && !usual.contains(it)).collect();
        if !self.dry_run && !moved.is_empty() {
            self.update_created(|created| created.elsewhere.entry(subject.into()).or_default().extend(moved.clone()));
        }
    }

    /// `files` as they are now, with no variable set, and as they were at each install.
    pub fn everywhere(self, subject: &str, files: impl Fn(&Options) -> Vec<Utf8PathBuf>) -> BTreeSet<Utf8PathBuf> {
        let mut all = self.created().elsewhere.remove(subject).unwrap_or_default();
        all.extend(files(self.options).into_iter().chain(files(&Options::new(&self.options.home))));
        all
    }

    /// The variables that an earlier install listed in `file`. One that is missing there now, the user took out.
    pub fn once_forwarded(self, file: &Utf8Path) -> BTreeSet<String> {
        self.created().forwarded.remove(file).unwrap_or_default()
    }

    pub fn note_forwarded(self, file: &Utf8Path, names: &BTreeSet<String>) {
        if !self.dry_run {
            self.update_created(|created| created.forwarded.entry(file.into()).or_default().extend(names.clone()));
        }
    }

    /// The tools that earlier installs approved for an agent, by file. Any other rule is the user's own.
    pub fn approved(self, agent: &str) -> BTreeMap<Utf8PathBuf, BTreeSet<String>> {
        self.created().approved.remove(agent).unwrap_or_default()
    }

    pub fn note_approved(self, agent: &str, file: &Utf8Path, tools: &BTreeSet<String>) {
        if !self.dry_run && !tools.is_empty() {
            self.update_created(|created| {
                created.approved.entry(agent.into()).or_default().entry(file.into()).or_default().extend(tools.clone());
            });
        }
    }

    fn edit(
        self,
        path: &Utf8Path,
        mut change: impl FnMut(&[u8], &mut BTreeSet<String>) -> Result<Vec<u8>>,
    ) -> Result<bool> {
        let target = replace::follow_links(path).at("read", path)?;
        let folder = folder_of(&target);
        let mut lock = None;
        let mut new_folders = Vec::new();
        for _ in 0..ATTEMPTS {
            let created = self.created();
            let mut containers = created.containers.get(&target).cloned().unwrap_or_default();
            let old = settings_file::read_bytes(&target).at("read", path)?;
            let old_bytes = old.as_deref().unwrap_or_default();
            let new = change(old_bytes, &mut containers).map_err(|problem| in_file(path, problem))?;
            if new == old_bytes {
                return Ok(false);
            }
            replace::check_replaceable(&target).at("change", path)?;
            if self.dry_run {
                return Ok(true);
            }
            if lock.is_none() {
                new_folders.extend(folder.ancestors().take_while(|it| !it.exists()).map(Utf8Path::to_owned));
                files::create_private_dir(folder).at("create", folder)?;
                lock = Some(replace::lock(folder).at("change", path)?);
                continue;
            }
            let stays = !new.is_empty() || !created.paths.contains(&target);
            if replace::replace(&target, old.as_deref(), stays.then_some(&new)).at("change", path)? {
                drop(lock);
                self.update_created(|created| {
                    created.paths.extend(new_folders.iter().cloned().chain(old.is_none().then(|| target.clone())));
                    created.containers.insert(target.clone(), containers.clone());
                    created.containers.retain(|_, pointers| !pointers.is_empty());
                    if !stays {
                        created.paths.remove(&target);
                        let ours = |folder: &&Utf8Path| created.paths.contains(*folder);
                        let emptied = |folder: &&Utf8Path| !folder.exists() || fs::remove_dir(folder).is_ok();
                        let gone: Vec<_> = folder.ancestors().take_while(ours).take_while(emptied).collect();
                        created.paths.retain(|path| !gone.contains(&path.as_path()));
                    }
                });
                return Ok(true);
            }
        }
        Err(Error::busy(format!("another program keeps changing {path}; close it and try again")))
    }

    fn created(self) -> Created {
        let record = fs::read(record_path(self.options)).unwrap_or_default();
        serde_json::from_slice(&record).unwrap_or_default()
    }

    /// The edit stands even if this fails: the cost is an empty file or object left after uninstalling.
    fn update_created(self, update: impl Fn(&mut Created)) {
        let path = record_path(self.options);
        let save = || {
            let mut created = self.created();
            update(&mut created);
            if created == self.created() {
                return Ok(());
            }
            files::create_private_dir(folder_of(&path))?;
            let _lock = replace::lock(folder_of(&path))?;
            let mut created = self.created();
            update(&mut created);
            if created == Created::default() {
                return fs::remove_file(&path);
            }
            files::write_atomically(&path, &serde_json::to_vec_pretty(&created)?)
        };
        if let Err(cause) = save() {
            tracing::warn!("cannot write {path}: {cause}");
        }
    }
}

/// It belongs to the installation, so `CEMPALA_HOME` does not move it.
pub(super) fn record_path(options: &Options) -> Utf8PathBuf {
    super::binary::root(options).join("created.json")
}
