//! Reads a text file in pages. It may still be growing.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use camino::Utf8Path;

use crate::error::IoContext;
use crate::{Error, Result};

/// The text that starts `offset` bytes in, up to `most` bytes of it. It is empty at the end.
pub(crate) fn read_page(file: &Utf8Path, offset: u64, most: usize) -> Result<String> {
    let bytes = match read_bytes(file, offset, most) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && offset == 0 => Some(Vec::new()),
        read => read.at("read", file)?,
    };
    let starts_in_a_character = |bytes: &Vec<u8>| bytes.first().is_some_and(|byte| byte & 0xc0 == 0x80);
    match bytes {
        Some(bytes) if !starts_in_a_character(&bytes) => Ok(whole_characters(&bytes)),
        _ => Err(bad_offset(offset)),
    }
}

pub(crate) fn bad_offset(offset: u64) -> Error {
    Error::invalid_input(format!("offset {offset} is not a place in this text; pass the next_offset of the last reply"))
}

/// `None` for an offset past the end.
fn read_bytes(file: &Utf8Path, offset: u64, most: usize) -> io::Result<Option<Vec<u8>>> {
    let mut file = File::open(file)?;
    if offset > file.metadata()?.len() {
        return Ok(None);
    }
    file.seek(SeekFrom::Start(offset))?;
    let mut bytes = Vec::new();
    file.take(most as u64).read_to_end(&mut bytes)?;
    Ok(Some(bytes))
}

/// Leaves half a character at the end for the next read. One that a full disk left further up keeps its length, since
/// offsets count the file's bytes.
fn whole_characters(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    let mut broken = 0;
    for chunk in bytes.utf8_chunks() {
        text += &"?".repeat(broken);
        text += chunk.valid();
        broken = chunk.invalid().len();
    }
    text
}
