//! Making text safe to show, and cutting it to a number of columns.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Selects an emoji's coloured form. It has no width itself, but widens the emoji before it.
pub const EMOJI_SELECTOR: char = '\u{fe0f}';

fn drives_terminal(c: char) -> bool {
    let is_control = c.is_control() && c != '\n' && c != '\t';
    let changes_direction = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    is_control || changes_direction
}

fn escape_with(text: &str, escape: impl Fn(char) -> String) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if drives_terminal(c) { safe += &escape(c) } else { safe.push(c) }
    }
    safe
}

/// `text` with every control character but line ends and tab, and every change of direction, shown as an escape.
pub fn clean(text: &str) -> Cow<'_, str> {
    if !text.contains(drives_terminal) {
        return text.into();
    }
    let lines: Vec<_> = text.split("\r\n").map(|line| escape_with(line, |c| c.escape_default().to_string())).collect();
    lines.join("\r\n").into()
}

/// Like [`clean`], with a space for each line end and tab.
pub fn one_line(text: &str) -> String {
    clean(text).replace("\r\n", " ").replace(['\n', '\t', '\u{2028}', '\u{2029}'], " ")
}

/// The same JSON value, with escapes for the characters that JSON allows and a terminal obeys.
pub fn clean_json(json: &str) -> String {
    escape_with(json, |c| format!("\\u{:04x}", u32::from(c)))
}

/// At most `columns` of one line, with an ellipsis where it was cut.
pub fn clip(line: &str, columns: usize) -> Cow<'_, str> {
    if line.width() <= columns {
        return line.into();
    }
    if columns == 0 {
        return "".into();
    }
    let room_before_ellipsis = columns - 1;
    let mut clipped = String::new();
    let mut used = 0;
    for c in line.chars() {
        used += if c == EMOJI_SELECTOR { 1 } else { c.width().unwrap_or(0) };
        if used > room_before_ellipsis {
            break;
        }
        clipped.push(c);
    }
    clipped.push('…');
    clipped.into()
}

/// Such as "1 task" or "2 tasks".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\x1b]0;x\x07\u{9b}2J\r\x08\x7f\u{202e}\r\n\tb";

    #[test]
    fn only_line_ends_and_tabs_stay() {
        let escaped = r"a\u{1b}]0;x\u{7}\u{9b}2J\r\u{8}\u{7f}\u{202e}";
        assert_eq!(clean(HOSTILE), format!("{escaped}\r\n\tb"));
        assert_eq!(one_line(HOSTILE), format!("{escaped}  b"));
    }

    #[test]
    fn clean_json_has_the_same_value() {
        let json = clean_json(&serde_json::to_string(HOSTILE).unwrap());
        assert!(json.chars().all(|c| c.is_ascii_graphic()), "{json}");
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), HOSTILE);
    }

    #[test]
    fn a_clipped_line_fits() {
        assert_eq!(clip("日本語です", 6), "日本…");
        assert_eq!(clip("日本語", 6), "日本語");
        for columns in 0..30 {
            assert!(clip("❤️❤️❤️ 👨‍👩‍👧 e\u{301} 🇮🇩 日本語 and more text", columns).width() <= columns);
        }
    }
}
