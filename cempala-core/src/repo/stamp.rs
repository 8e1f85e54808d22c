//! Tells by its metadata whether a file has changed.

use std::fs::Metadata;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::read;

/// Git's SHA-1 name for a content.
pub(crate) type BlobId = [u8; 20];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    File,
    Symlink,
    Folder,
}

/// Metadata that differs after any write. Times count from 1970.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub kind: Kind,
    /// The nine permission bits. Windows has only a read-only flag, which shows as 444.
    pub mode: u32,
    pub size: u64,
    pub modified: Duration,
    /// On Unix the ctime, which no program can set back. Elsewhere the same as `modified`.
    pub changed: Duration,
    pub inode: u64,
}

impl Stamp {
    pub(crate) fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map(since_1970).unwrap_or_default();
        #[cfg(unix)]
        let (changed, inode, mode) = {
            use std::os::unix::fs::MetadataExt;
            let changed = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
            (changed, metadata.ino(), metadata.mode() & 0o777)
        };
        #[cfg(not(unix))]
        let (changed, inode, mode) = (modified, 0, if metadata.permissions().readonly() { 0o444 } else { 0o644 });
        let kind = match metadata.file_type() {
            kind if kind.is_symlink() => Kind::Symlink,
            kind if kind.is_dir() => Kind::Folder,
            _ => Kind::File,
        };
        Self { kind, mode, size: metadata.len(), modified, changed, inode }
    }

    /// A folder's stamp without what changes whenever a file in it comes or goes.
    pub(super) fn of_folder(metadata: &Metadata) -> Self {
        Self { size: 0, modified: Duration::ZERO, changed: Duration::ZERO, inode: 0, ..Self::of(metadata) }
    }

    /// When the file system's clock has surely moved on, so that another write gives another stamp.
    pub(crate) fn settles_at(&self) -> Duration {
        let tick_ms = match self.changed.subsec_nanos() {
            0 => 2000, // FAT; HFS+ and ext3 count whole seconds
            _ if cfg!(windows) => 16,
            _ => 10,
        };
        self.changed.saturating_add(Duration::from_millis(tick_ms))
    }

    /// Opens the file that this is the stamp of, and no other. A symlink's content is the path that it holds.
    pub(crate) fn open(&self, path: &Path) -> io::Result<(u64, Box<dyn Read>)> {
        if self.kind == Kind::Symlink {
            let target = path.read_link()?.into_os_string().into_encoded_bytes();
            return Ok((target.len() as u64, Box::new(io::Cursor::new(target))));
        }
        match read::open(path) {
            Some((file, metadata)) if Self::of(&metadata) == *self => Ok((self.size, Box::new(file))),
            Some(_) => Err(io::Error::other("it is being written")),
            None => Err(io::Error::other("it is no file that this user can open")),
        }
    }
}

pub(crate) fn since_1970(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}
