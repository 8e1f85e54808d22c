//! Small jobs on text. Whatever cuts it to size does so between characters.

use serde::Serialize;

/// The first `bytes` of `text` or fewer.
pub(crate) fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// The last `bytes` of `text` or fewer.
pub(crate) fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// A time in Unix milliseconds, for people and models.
pub(crate) fn moment(at: i64) -> String {
    jiff::Timestamp::from_millisecond(at)
        .map_or_else(|_| at.to_string(), |at| at.strftime("%Y-%m-%d %H:%M UTC").to_string())
}

/// Like [`head`], with an ellipsis where something was cut.
pub(crate) fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes { text.to_owned() } else { format!("{}…", head(text, bytes)) }
}

/// The first `most` names, and then how many more there are.
pub(crate) fn first_of(mut names: impl Iterator<Item = String>, most: usize) -> Vec<String> {
    let mut first: Vec<_> = names.by_ref().take(most).map(|name| clip(&name, 300)).collect();
    let more = names.count();
    if more > 0 {
        first.push(format!("… and {more} more"));
    }
    first
}

/// Names for a sentence.
pub(crate) fn listed(names: impl Iterator<Item = String>) -> String {
    first_of(names, 20).join(", ")
}

/// The longest start of `text` that takes at most `bytes` inside a JSON string.
pub(crate) fn head_as_json(text: &str, bytes: usize) -> &str {
    let mut used = 0;
    let fitting = text.bytes().take_while(|byte| {
        used += match byte {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => 2,
            0..0x20 => 6,
            _ => 1,
        };
        used <= bytes
    });
    head(text, fitting.count())
}

/// `text` without the codes that set a terminal's colours or move its cursor.
pub(crate) fn without_colours(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        // A code ends with its first letter.
        if let Some((_code, rest)) = piece.split_once(char::is_alphabetic) {
            plain += rest;
        }
    }
    plain
}

/// For a prompt: in a fence that the text cannot close.
pub(crate) fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{text}\n{fence}")
}

/// In lower case, two digits a byte.
pub(crate) fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// JSON of Cempala's own types, which always serialize.
pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// A name that no config file or other user can have chosen in advance.
pub(crate) fn unique_name() -> String {
    format!("cempala-{:.12}", uuid::Uuid::new_v4().simple().to_string())
}

/// Words as in "a, b or c".
pub(crate) fn alternatives(words: impl Iterator<Item = impl Into<String>>) -> String {
    let words: Vec<String> = words.map(Into::into).collect();
    match words.as_slice() {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => words.concat(),
    }
}

/// Whether a name fits one of the patterns, in which a trailing `*` matches any ending.
pub(crate) fn fits_any(patterns: &[&str], name: &str) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == *pattern,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn a_json_head_is_the_longest_that_fits(text in "[\\x00-\\x22\\\\é🌸a]{0,30}", bytes in 0..80usize) {
            let head = head_as_json(&text, bytes);
            assert!(json(&head).len() - 2 <= bytes);
            if let Some(next) = text[head.len()..].chars().next() {
                assert!(json(&format!("{head}{next}")).len() - 2 > bytes);
            }
        }
    }
}
