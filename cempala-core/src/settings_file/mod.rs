//! Reads other programs' settings, and changes their text so that every other byte stays. `register` writes them.

pub(crate) mod jsonc;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod toml_text;

use std::fs;
use std::io::{self, ErrorKind};

use camino::Utf8Path;
use jsonc::Jsonc;
use serde_json::{Value, json};

use crate::error::IoContext;
use crate::{Error, Result};

/// The file's bytes, or `None` if there is no such file.
pub(crate) fn read_bytes(path: &Utf8Path) -> io::Result<Option<Vec<u8>>> {
    match path.metadata() {
        Err(absent) if matches!(absent.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Ok(found) if !found.is_file() => Err(io::Error::other("it is not a regular file")),
        _ => fs::read(path).map(Some),
    }
}

/// The text of a file, for a caller that only reads. An absent file is empty.
pub(crate) fn read<T>(path: &Utf8Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let bytes = read_bytes(path).at("read", path)?.unwrap_or_default();
    utf8(&bytes).and_then(parse).map_err(|problem| in_file(path, problem))
}

/// The value at a JSON pointer in a JSON file, or null.
pub(crate) fn json_setting(path: &Utf8Path, pointer: &str) -> Result<Value> {
    read(path, |text| Ok(Jsonc::parse(text)?.get(pointer).unwrap_or_default()))
}

/// The value at a JSON pointer in a TOML file, or null.
pub(crate) fn toml_setting(path: &Utf8Path, pointer: &str) -> Result<Value> {
    read(path, |text| Ok(json!(toml_text::parse(text)?).pointer(pointer).cloned().unwrap_or_default()))
}

pub(crate) fn in_file(path: &Utf8Path, problem: Error) -> Error {
    let message = format!("{path}: {problem}");
    if matches!(problem, Error::Conflict { .. }) { Error::conflict(message) } else { Error::invalid_input(message) }
}

pub(crate) fn utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| Error::invalid_input("it is not UTF-8; save it as UTF-8"))
}

/// The line ending that `text` uses.
pub(crate) fn newline_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// Where the line that holds `offset` begins.
pub(crate) fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}

/// Parts a byte order mark from the text after it.
pub(crate) fn split_bom(text: &str) -> (&'static str, &str) {
    text.strip_prefix('\u{feff}').map_or(("", text), |rest| ("\u{feff}", rest))
}
