//! The folder that holds all that is kept of one set of changes.

use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::contents::Contents;
use super::record::Version;
use super::{Record, patch};
use crate::error::IoContext;
use crate::{Result, files, text};

pub(super) const INDEX_BEFORE: &str = "git-before";
pub(super) const INDEX_AFTER: &str = "git-after";
const RECORD: &str = "record.json";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Shelf(Utf8PathBuf);

impl Shelf {
    /// That of a task, in its run's folder, so that it is pruned with the task.
    pub fn of_run(run_folder: &Utf8Path) -> Self {
        Self(run_folder.join("changes"))
    }

    pub(super) fn at(folder: Utf8PathBuf) -> Self {
        Self(folder)
    }

    pub(super) fn path(&self) -> &Utf8Path {
        &self.0
    }

    pub(super) fn create(&self) -> io::Result<()> {
        files::create_private_dir(&self.contents().0)
    }

    pub(super) fn snapshot(&self) -> Utf8PathBuf {
        self.0.join("snapshot")
    }

    pub(super) fn index_before(&self) -> Utf8PathBuf {
        self.0.join(INDEX_BEFORE)
    }

    pub(super) fn index_after(&self) -> Utf8PathBuf {
        self.0.join(INDEX_AFTER)
    }

    pub(super) fn contents(&self) -> Contents {
        Contents(self.0.join("contents"))
    }

    /// The file that holds the bytes of a version in this shelf's record.
    pub fn content_of(&self, version: &Version) -> Utf8PathBuf {
        self.contents().path(&version.content)
    }

    /// What the run changed. `None` until it has ended, and if nothing was kept.
    pub fn record(&self) -> Result<Option<Record>> {
        self.read(RECORD)
    }

    pub(super) fn write_record(&self, record: &Record) -> Result<()> {
        self.write(RECORD, record)
    }

    /// The file that holds the record as a patch. It is made when it is first asked for.
    pub fn patch(&self) -> Result<Option<Utf8PathBuf>> {
        let file = self.0.join("patch");
        if !file.exists() {
            let Some(record) = self.record()? else { return Ok(None) };
            let write = || {
                let mut draft = io::BufWriter::new(tempfile::NamedTempFile::new_in(&self.0)?);
                patch::write(&record, &self.contents(), &mut draft)?;
                files::put_in_place(draft.into_inner()?, &file)
            };
            write().at("write", &file)?;
        }
        Ok(Some(file))
    }

    pub(super) fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let file = self.0.join(name);
        files::read_json(&file).at("read", &file)
    }

    pub(super) fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let file = self.0.join(name);
        files::write_atomically(&file, text::json(value).as_bytes()).at("write", &file)
    }
}
