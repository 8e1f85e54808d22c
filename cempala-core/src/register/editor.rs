//! Edits other programs' files, and remembers what it had to create so that removal restores them exactly.

use std::collections::BTreeSet;

use camino::Utf8Path;

use super::created::Created;
use super::replace::{self, folder_of};
use crate::error::IoContext;
use crate::settings_file::jsonc::Jsonc;
use crate::settings_file::{in_file, utf8};
use crate::{Error, Options, Result, files, settings_file};

const ATTEMPTS: usize = 20;

/// Each edit tells whether the file changed, or in a dry run whether it would. On an error it is untouched.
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

    /// `change` also gets the objects and arrays that Cempala made in the file, and may add to them.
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
            let created = Created::load(self.options);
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
            // A file that needs no change is never locked. This one does, so lock it and read it again.
            if lock.is_none() {
                new_folders.extend(folder.ancestors().take_while(|it| !it.exists()).map(Utf8Path::to_owned));
                files::create_private_dir(folder).at("create", folder)?;
                lock = Some(replace::lock(folder).at("change", path)?);
                continue;
            }
            let is_deleted = new.is_empty() && created.paths.contains(&target);
            let content = if is_deleted { None } else { Some(new.as_slice()) };
            if replace::replace(&target, old.as_deref(), content).at("change", path)? {
                drop(lock);
                Created::update(self.options, |created| {
                    created.paths.extend(new_folders.iter().cloned());
                    if old.is_none() {
                        created.paths.insert(target.clone());
                    }
                    created.containers.insert(target.clone(), containers.clone());
                    created.containers.retain(|_, pointers| !pointers.is_empty());
                    if is_deleted {
                        created.tidy_after(&target);
                    }
                });
                return Ok(true);
            }
        }
        Err(Error::busy(format!("another program keeps changing {path}; close it and try again")))
    }
}
