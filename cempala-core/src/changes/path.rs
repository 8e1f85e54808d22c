//! A path inside a project, with any bytes in its names.

use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

/// With forward slashes. A folder sorts before what is in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub(crate) struct RelativePath(OsString);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Text(String),
    Bytes(OsString),
}

impl From<Stored> for RelativePath {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Text(text) => Self(text.into()),
            Stored::Bytes(bytes) => Self(bytes),
        }
    }
}

impl From<RelativePath> for Stored {
    fn from(path: RelativePath) -> Self {
        path.0.into_string().map_or_else(Self::Bytes, Self::Text)
    }
}

impl RelativePath {
    /// `prefix` is empty, or ends with a slash.
    pub(super) fn new(prefix: &OsStr, name: &OsStr) -> Self {
        Self(OsString::from_iter([prefix, name]))
    }

    pub fn as_path(&self) -> &Path {
        Path::new(&self.0)
    }

    /// Whether it stays inside its folder, and outside every git folder in any letter case.
    pub(super) fn is_plain(&self) -> bool {
        let is_plain = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        !self.0.is_empty() && self.as_path().components().all(is_plain)
    }

    /// As a patch names it: after `side`, and in quotes with C's escapes unless it is plain text without spaces.
    pub(super) fn quoted(&self, side: &str) -> String {
        let needs_escape = |letter: char| letter.is_control() || letter == '"' || letter == '\\';
        let mut text = String::from(side);
        for chunk in self.0.as_encoded_bytes().utf8_chunks() {
            for letter in chunk.valid().chars() {
                if needs_escape(letter) {
                    text += &octal(letter.to_string().as_bytes());
                } else {
                    text.push(letter);
                }
            }
            text += &octal(chunk.invalid());
        }
        if text.contains(['\\', ' ']) { format!("\"{text}\"") } else { text }
    }
}

fn octal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("\\{byte:03o}")).collect()
}

impl Display for RelativePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(formatter)
    }
}
