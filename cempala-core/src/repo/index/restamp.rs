//! Makes a copied index describe the copied files. Git would otherwise read every one of them again, through its filter.

use std::fs::Metadata;
use std::io;

use super::{Index, IndexEntry};
use crate::Options;
use crate::repo::Checkout;
use crate::repo::settings::Settings;
use crate::repo::stamp::{BlobId, Stamp};

/// An entry starts with ten numbers: two times of two each, device, inode, mode, user, group and size.
const NUMBERS: usize = 10;
const MODE: usize = 6;

/// A file that was copied from one which held `blob`, as far as git was concerned.
pub(in crate::repo) struct Clean {
    pub path: Vec<u8>,
    pub blob: BlobId,
    pub metadata: Box<Metadata>,
}

impl Index {
    /// Every other entry gets zeros, which make git look at its file.
    pub(in crate::repo) fn restamp(checkout: &Checkout, clean: &[Clean], options: &Options) -> io::Result<()> {
        if Settings::of(checkout, options).sha256 {
            return Ok(());
        }
        let index = Self::read(&checkout.git_dir, false);
        if index.is_split || index.entries.is_empty() {
            return Ok(());
        }
        let file = checkout.git_dir.join("index");
        let mut bytes = std::fs::read(&file)?;
        for entry in &index.entries {
            write_numbers(&mut bytes, entry, [0; NUMBERS])?;
        }
        for Clean { path, blob, metadata } in clean {
            if let Some(entry) = index.get(path).filter(|entry| entry.blob == Some(*blob) && entry.stage == 0) {
                write_numbers(&mut bytes, entry, numbers(metadata))?;
            }
        }
        let (content, checksum) = bytes.split_last_chunk_mut().ok_or(io::ErrorKind::InvalidData)?;
        *checksum = sha1_smol::Sha1::from(content).digest().bytes();
        std::fs::write(file, bytes)
    }
}

/// Overwrites the numbers at the start of an entry, all but its mode. `file` is the whole index.
fn write_numbers(file: &mut [u8], entry: &IndexEntry, numbers: [u32; NUMBERS]) -> io::Result<()> {
    let start = file.len().checked_sub(entry.from_end).ok_or(io::ErrorKind::InvalidData)?;
    let (fields, _) = file[start..].as_chunks_mut::<4>();
    for (position, (field, number)) in fields.iter_mut().zip(numbers).enumerate() {
        if position != MODE {
            *field = number.to_be_bytes();
        }
    }
    Ok(())
}

/// Git keeps the low 32 bits of each.
fn numbers(metadata: &Metadata) -> [u32; NUMBERS] {
    let Stamp { changed, modified, inode, size, .. } = Stamp::of(metadata);
    #[cfg(unix)]
    let (device, user, group) = {
        use std::os::unix::fs::MetadataExt;
        (metadata.dev() as u32, metadata.uid(), metadata.gid())
    };
    // Git for Windows takes the time of creation for the ctime.
    #[cfg(not(unix))]
    let (changed, device, user, group) = (metadata.created().map_or(changed, crate::repo::stamp::since_1970), 0, 0, 0);
    [
        changed.as_secs() as u32,
        changed.subsec_nanos(),
        modified.as_secs() as u32,
        modified.subsec_nanos(),
        device,
        inode as u32,
        0,
        user,
        group,
        size as u32,
    ]
}
