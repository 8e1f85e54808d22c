//! A folder of file contents, each named as git would name it.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use camino::Utf8PathBuf;

use crate::files;
use crate::repo::{BlobId, Stamp};
use crate::text::hex;

const CHUNK_BYTES: u64 = 256 << 10;

pub(super) struct Contents(pub Utf8PathBuf);

impl Contents {
    pub fn path(&self, id: &str) -> Utf8PathBuf {
        self.0.join(id)
    }

    pub fn has(&self, id: &str) -> bool {
        self.path(id).exists()
    }

    pub fn read(&self, id: &str) -> io::Result<Vec<u8>> {
        fs::read(self.path(id))
    }

    /// Fails unless the file still has this stamp.
    pub fn add_file(&self, path: &Path, stamp: &Stamp) -> io::Result<BlobId> {
        let (size, mut reader) = stamp.open(path)?;
        self.add(size, &mut reader)
    }

    pub fn add(&self, size: u64, reader: &mut dyn Read) -> io::Result<BlobId> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
        let id = copy_and_hash(size, reader, &mut draft)?;
        files::put_in_place(draft, &self.path(&hex(&id)))?;
        Ok(id)
    }

    /// Shares the file where it can, as a content is never changed.
    pub fn adopt(&self, other: &Self, id: &str) -> io::Result<()> {
        if self.has(id) || fs::hard_link(other.path(id), self.path(id)).is_ok() {
            return Ok(());
        }
        let mut file = fs::File::open(other.path(id))?;
        self.add(file.metadata()?.len(), &mut file).map(drop)
    }
}

/// The name of a file's content, with no copy made.
pub(super) fn id_of(path: &Path, stamp: &Stamp) -> io::Result<BlobId> {
    let (size, mut reader) = stamp.open(path)?;
    copy_and_hash(size, &mut reader, &mut io::sink())
}

fn copy_and_hash(size: u64, reader: &mut dyn Read, copy: &mut dyn Write) -> io::Result<BlobId> {
    let mut hash = sha1_smol::Sha1::from(format!("blob {size}\0"));
    let mut buffer = vec![0; size.min(CHUNK_BYTES) as usize];
    let mut left = size;
    while left > 0 {
        let chunk = &mut buffer[..left.min(CHUNK_BYTES) as usize];
        reader.read_exact(chunk)?;
        hash.update(chunk);
        copy.write_all(chunk)?;
        left -= chunk.len() as u64;
    }
    Ok(hash.digest().bytes())
}
