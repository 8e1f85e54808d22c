//! Reads files that may have been swapped for a FIFO, a device or something huge.

use std::fs::{File, Metadata, OpenOptions};
use std::io::Read;
use std::path::Path;

const MAX_TEXT_BYTES: u64 = 4 << 20;

/// Opens a regular file, and nothing else.
pub(super) fn open(path: &Path) -> Option<(File, Metadata)> {
    // Opening a device can have effects, so look first. The second look is for a swap in between.
    path.metadata().ok().filter(Metadata::is_file)?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK | libc::O_NOCTTY);
    let file = options.read(true).open(path).ok()?;
    let metadata = file.metadata().ok().filter(Metadata::is_file)?;
    Some((file, metadata))
}

/// The content of a regular file of at most `limit` bytes.
pub(super) fn bounded(path: &Path, limit: u64) -> Option<(Vec<u8>, Metadata)> {
    let (file, metadata) = open(path).filter(|(_, metadata)| metadata.len() <= limit)?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(metadata.len()).read_to_end(&mut bytes).ok()?;
    Some((bytes, metadata))
}

/// The content of one of git's small files.
pub(super) fn bytes(path: impl AsRef<Path>) -> Option<Vec<u8>> {
    Some(bounded(path.as_ref(), MAX_TEXT_BYTES)?.0)
}

/// The same as text, without the final line ending.
pub(super) fn text(path: impl AsRef<Path>) -> Option<String> {
    let bytes = bytes(path)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Some(text.trim_end_matches(['\r', '\n']).to_owned())
}
