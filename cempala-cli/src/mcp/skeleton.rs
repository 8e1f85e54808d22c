//! What is kept of a message that is too large or malformed, so that its sender can still be answered.

use serde_json::{Map, Value};

/// A longer string is kept as an empty one.
const LONGEST_STRING: usize = 1000;
const MOST_BYTES: usize = 64 << 10;

/// A message's JSON with its `arguments` and its long strings emptied, gathered in bounded memory. The start of the
/// message would not do, as its id can come last.
#[derive(Default)]
pub struct Skeleton {
    kept: Vec<u8>,
    /// How many objects and lists are open.
    depth: usize,
    /// The depth of the `arguments` that are being skipped.
    arguments_depth: Option<usize>,
    string: Option<OpenString>,
}

/// A string whose closing quote has not come yet.
struct OpenString {
    /// Where its opening quote is in `kept`.
    start: usize,
    is_after_backslash: bool,
    is_too_long: bool,
}

impl Skeleton {
    pub fn of(bytes: &[u8]) -> Self {
        let mut skeleton = Self::default();
        skeleton.feed(bytes);
        skeleton
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.feed_byte(byte);
        }
    }

    /// `None` if what was kept is not a JSON object.
    pub fn to_object(&self) -> Option<Map<String, Value>> {
        match serde_json::from_slice(&self.kept) {
            Ok(Value::Object(message)) => Some(message),
            _ => None,
        }
    }

    fn feed_byte(&mut self, byte: u8) {
        let Some(string) = &mut self.string else {
            return self.feed_outside_string(byte);
        };
        if byte == b'"' && !string.is_after_backslash {
            self.string = None;
            return self.keep(byte);
        }
        string.is_after_backslash = byte == b'\\' && !string.is_after_backslash;
        if self.kept.len() > string.start + LONGEST_STRING {
            self.kept.truncate(string.start + 1);
            string.is_too_long = true;
        }
        if !string.is_too_long {
            self.keep(byte);
        }
    }

    fn feed_outside_string(&mut self, byte: u8) {
        match byte {
            b'"' => {
                self.string =
                    Some(OpenString { start: self.kept.len(), is_after_backslash: false, is_too_long: false });
                self.keep(byte);
            }
            b'{' | b'[' => {
                let opens_arguments = self.arguments_depth.is_none() && self.kept.ends_with(b"\"arguments\":");
                self.keep(byte);
                self.depth += 1;
                if opens_arguments {
                    self.arguments_depth = Some(self.depth);
                }
            }
            b'}' | b']' => {
                if self.arguments_depth == Some(self.depth) {
                    self.arguments_depth = None;
                }
                self.depth = self.depth.saturating_sub(1);
                self.keep(byte);
            }
            _ if byte.is_ascii_whitespace() => {}
            _ => self.keep(byte),
        }
    }

    /// Keeps `byte`, unless it is among the arguments or there is no room left.
    fn keep(&mut self, byte: u8) {
        if self.arguments_depth.is_none() && self.kept.len() < MOST_BYTES {
            self.kept.push(byte);
        }
    }
}
