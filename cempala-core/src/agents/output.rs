//! What the parsers share for reading a CLI's events: lenient JSON, and short descriptions.

use std::borrow::Cow;
use std::ops::Deref;

use serde::de::{Deserialize, Deserializer, Visitor};
use serde_json::value::RawValue;

use super::Signal;
use crate::Failure;
use crate::text::clip;

pub(super) const LINE_LENGTH: usize = 160;

/// A JSON string. The CLIs cut text between the halves of a surrogate pair, which `String` would refuse.
#[derive(Default)]
pub(super) struct Text<'a>(Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Lossy;
        impl<'de> Visitor<'de> for Lossy {
            type Value = Text<'de>;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a string or null")
            }

            fn visit_none<E>(self) -> Result<Self::Value, E> {
                Ok(Text::default())
            }

            fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
                deserializer.deserialize_bytes(self)
            }

            fn visit_borrowed_bytes<E>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
                Ok(Text(String::from_utf8_lossy(bytes)))
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self::Value, E> {
                Ok(Text(String::from_utf8_lossy(bytes).into_owned().into()))
            }
        }
        deserializer.deserialize_option(Lossy)
    }
}

/// A member whose shape differs from one event to another, read only when it is wanted.
pub(super) type Lazy<'a> = Option<&'a RawValue>;

pub(super) fn read<'a, T: Deserialize<'a> + Default>(value: Lazy<'a>) -> T {
    value.and_then(|value| serde_json::from_str(value.get()).ok()).unwrap_or_default()
}

/// The argument that says most about a tool call.
#[derive(Default, serde::Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct ToolInput<'a> {
    command: Text<'a>,
    #[serde(alias = "filePath", alias = "notebook_path")]
    file_path: Text<'a>,
    url: Text<'a>,
    pattern: Text<'a>,
    query: Text<'a>,
}

/// A tool call in one short line.
pub(super) fn describe(tool: &str, input: Lazy) -> String {
    let input: ToolInput = read(input);
    let arguments = [&input.command, &input.file_path, &input.url, &input.pattern, &input.query];
    match arguments.into_iter().find(|argument| !argument.is_empty()) {
        Some(argument) => brief(&format!("{tool}: {}", clip(argument, LINE_LENGTH))),
        None => brief(tool),
    }
}

/// The command or the file that a tool call is about, if it has either.
pub(super) fn command_or_path(input: Lazy) -> Option<String> {
    let input: ToolInput = read(input);
    [input.command, input.file_path].into_iter().find(|argument| !argument.is_empty()).map(|it| it.to_string())
}

/// The start of some text, as one line with no control characters.
pub(super) fn brief(text: &str) -> String {
    clip(text.trim(), LINE_LENGTH).replace(char::is_control, " ")
}

pub(super) fn activity(text: &str) -> Signal {
    let line = brief(text);
    if line.is_empty() { Signal::Nothing } else { Signal::Activity(line) }
}

/// The kind of failure that a provider's HTTP status stands for.
pub(super) fn failure_of_status(status: Option<u16>) -> Failure {
    match status {
        Some(401) => Failure::Auth,
        Some(402 | 429) => Failure::Quota,
        _ => Failure::AgentError,
    }
}
