//! Tells whether a file has changed: first by its metadata, then by its content.

use std::fs::Metadata;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::read;

/// Git's SHA-1 name for a content.
pub(super) type BlobId = [u8; 20];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    File,
    Executable,
    Symlink,
    /// Recorded only when it cannot be listed.
    Folder,
    /// Like nothing that a later look can find.
    Unknown,
}

/// Metadata that differs after any write. Times count from 1970.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    pub kind: Kind,
    pub size: u64,
    pub modified: Duration,
    /// On Unix the ctime, which no program can set back. Elsewhere the same as `modified`.
    pub changed: Duration,
    pub inode: u64,
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map(since_1970).unwrap_or_default();
        #[cfg(unix)]
        let (changed, inode, is_executable) = {
            use std::os::unix::fs::MetadataExt;
            let changed = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
            (changed, metadata.ino(), metadata.mode() & 0o100 != 0)
        };
        #[cfg(not(unix))]
        let (changed, inode, is_executable) = (modified, 0, false);
        let kind = match metadata.file_type() {
            kind if kind.is_symlink() => Kind::Symlink,
            kind if kind.is_dir() => Kind::Folder,
            _ if is_executable => Kind::Executable,
            _ => Kind::File,
        };
        Self { kind, size: metadata.len(), modified, changed, inode }
    }

    /// When the file system's clock has surely moved on, so that another write gives another stamp.
    pub(super) fn settles_at(&self) -> Duration {
        let tick_ms = match self.changed.subsec_nanos() {
            0 => 2000, // FAT; HFS+ and ext3 count whole seconds
            _ if cfg!(windows) => 16,
            _ => 10,
        };
        self.changed.saturating_add(Duration::from_millis(tick_ms))
    }

    /// Hashes the file that this is the stamp of. A symlink's content is the path that it holds.
    pub(super) fn blob_id(&self, path: &Path) -> Option<BlobId> {
        let mut hash = sha1_smol::Sha1::from(format!("blob {}\0", self.size));
        if self.kind == Kind::Symlink {
            hash.update(path.read_link().ok()?.as_os_str().as_encoded_bytes());
        } else {
            let (file, _) = read::open(path).filter(|(_, metadata)| Self::of(metadata) == *self)?;
            let (mut file, mut buffer) = (file.take(self.size), [0; 16 << 10]);
            while let count @ 1.. = file.read(&mut buffer).ok()? {
                hash.update(&buffer[..count]);
            }
        }
        Some(hash.digest().bytes())
    }
}

pub(super) fn since_1970(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}
