//! The images that are attached to a prompt.

use std::fs::OpenOptions;
use std::io::{self, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use camino::{Utf8Path, Utf8PathBuf};

use crate::{Error, Result, files};

/// Of one prompt's images together. Providers refuse a request that is much larger.
const MOST_BYTES: usize = 20_000_000;

/// An image's content, so that no CLI is given a path which could lead elsewhere by the time that it looks.
pub(crate) struct Image {
    /// `png`, `jpeg`, `gif` or `webp`.
    pub format: &'static str,
    pub base64: String,
}

impl Image {
    /// Reads resolved paths that policy has allowed.
    pub fn read_all(paths: &[Utf8PathBuf]) -> Result<Vec<Self>> {
        let mut room = MOST_BYTES;
        let mut images = Vec::new();
        for path in paths {
            let refuse = |problem: String| Error::invalid_input(format!("attachments: {path} {problem}"));
            let bytes = read_plain_file(path, room + 1).map_err(|cause| match cause.kind() {
                io::ErrorKind::NotFound => refuse("does not exist".into()),
                _ => refuse(format!("cannot be read: {cause}")),
            })?;
            let format = format_of(&bytes).ok_or_else(|| {
                refuse("is not a PNG, JPEG, GIF or WebP image; name any other file in the prompt".into())
            })?;
            room = room.checked_sub(bytes.len()).ok_or_else(|| {
                Error::too_large(format!("attachments pass {MOST_BYTES} bytes with {path}; give fewer or smaller ones"))
            })?;
            images.push(Self { format, base64: BASE64_STANDARD.encode(bytes) });
        }
        Ok(images)
    }

    pub fn media_type(&self) -> String {
        format!("image/{}", self.format)
    }
}

fn read_plain_file(path: &Utf8Path, most_bytes: usize) -> io::Result<Vec<u8>> {
    let mut options = OpenOptions::new();
    // Opening a pipe would otherwise wait for a writer.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK | libc::O_NOFOLLOW);
    let file = options.read(true).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    if files::resolve(path) != path {
        return Err(io::Error::other("it has become a link since it was named"));
    }
    let mut bytes = Vec::new();
    file.take(most_bytes as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// By content, as a screenshot's name often says otherwise. These are the formats that every provider takes.
fn format_of(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("png"),
        [0xff, 0xd8, 0xff, ..] => Some("jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("webp"),
        _ => None,
    }
}
