//! Splits an agent's output into JSON lines, in bounded memory however long a line or a string in it is.

use crate::TEXT_LIMIT;

/// A string is cut a little past the limit of a result, so that a result which was too long still looks it.
const STRING_LIMIT: usize = TEXT_LIMIT + 8;
/// A line that is still longer once its strings are cut is dropped. Escapes can make text six times its size.
const LINE_LIMIT: usize = 8 * TEXT_LIMIT;

#[derive(Default)]
pub(super) struct Lines {
    line: Vec<u8>,
    /// Set once the line is long enough to hold a string that needs cutting.
    cutter: Option<StringCutter>,
}

impl Lines {
    pub fn feed(&mut self, mut bytes: &[u8], mut emit: impl FnMut(&[u8])) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.push(&bytes[..end]);
            self.flush(&mut emit);
            bytes = &bytes[end + 1..];
        }
        self.push(bytes);
    }

    /// Emits what is left of a last line with no newline.
    pub fn flush(&mut self, mut emit: impl FnMut(&[u8])) {
        if (1..LINE_LIMIT).contains(&self.line.len()) {
            emit(&self.line);
        }
        self.line.clear();
        self.cutter = None;
    }

    fn push(&mut self, bytes: &[u8]) {
        if self.cutter.is_none() && self.line.len() + bytes.len() > STRING_LIMIT {
            self.cutter = Some(StringCutter::after(&self.line));
        }
        match &mut self.cutter {
            None => self.line.extend_from_slice(bytes),
            Some(cutter) => self.line.extend(cutter.keep_of(bytes).take(LINE_LIMIT.saturating_sub(self.line.len()))),
        }
    }
}

/// Follows JSON text, and drops the end of each overlong string so that what is left is still JSON.
#[derive(Default)]
struct StringCutter {
    in_string: bool,
    /// No more than the bytes that the string so far decodes to.
    length: usize,
    after_backslash: bool,
    hex_digits_left: u8,
    /// The value of the latest `\u` escape, until another character follows it.
    code_unit: u16,
    cutting: bool,
}

impl StringCutter {
    /// One that has followed the start of a line, in which nothing needs cutting.
    fn after(start: &[u8]) -> Self {
        let mut cutter = Self::default();
        for byte in start {
            cutter.keeps(*byte);
        }
        cutter
    }

    fn keep_of(&mut self, bytes: &[u8]) -> impl Iterator<Item = u8> {
        bytes.iter().copied().filter(|byte| self.keeps(*byte))
    }

    fn keeps(&mut self, byte: u8) -> bool {
        if self.after_backslash {
            self.after_backslash = false;
            self.hex_digits_left = if byte == b'u' { 4 } else { 0 };
        } else if self.hex_digits_left > 0 {
            self.hex_digits_left -= 1;
            self.code_unit = self.code_unit << 4 | char::from(byte).to_digit(16).unwrap_or(0) as u16;
        } else if byte == b'"' {
            *self = Self { in_string: !self.in_string, ..Self::default() };
        } else if self.in_string {
            let is_utf8_continuation = byte & 0xc0 == 0x80;
            let follows_high_surrogate = (0xd800..0xdc00).contains(&self.code_unit);
            let continues_a_character = is_utf8_continuation || follows_high_surrogate;
            self.cutting |= self.length >= STRING_LIMIT && !continues_a_character;
            self.length += 1;
            self.code_unit = 0;
            self.after_backslash = byte == b'\\';
        }
        !self.cutting
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    fn split(bytes: &[u8], chunk: usize) -> Vec<Vec<u8>> {
        let (mut lines, mut found) = (Lines::default(), Vec::new());
        for chunk in bytes.chunks(chunk) {
            lines.feed(chunk, |line| found.push(line.to_vec()));
            assert!(lines.line.len() <= LINE_LIMIT);
        }
        lines.flush(|line| found.push(line.to_vec()));
        found
    }

    proptest! {
        #[test]
        fn short_lines_come_out_as_they_went_in(bytes in prop::collection::vec(prop::sample::select(&b"\n\"\\a\xff"[..]), 0..60), chunk in 1..9usize) {
            let expected: Vec<_> = bytes.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).collect();
            prop_assert_eq!(split(&bytes, chunk), expected);
        }
    }

    #[test]
    fn fuzz_each_agents_output() {
        use crate::agents::{self, Signal, Verdict};
        use crate::{Agent, Usage, text};

        let antigravity = r#"{"event":"step_update","conversation_id":"c1","step_update":{"tool_name":"run"}}
            {"event":"result","result":{"status":"SUCCESS","response":"hi","denied_actions":["a",{"b":1}],"usage":{"input_tokens":1,"output_tokens":2}}}"#;
        for &agent in Agent::ALL {
            let captures = format!("{}/tests/fixtures/captures/{agent}", env!("CARGO_MANIFEST_DIR"));
            let samples = match agent {
                Agent::Antigravity => vec![antigravity.into()],
                _ => {
                    let files = std::fs::read_dir(captures).unwrap().map(|file| file.unwrap().path());
                    let sorted: std::collections::BTreeSet<_> = files.collect();
                    sorted.iter().map(|file| std::fs::read(file).unwrap()).collect()
                }
            };
            crate::fuzz::each(&samples, |output| {
                let before = Usage { input_tokens: 50, cost_usd: Some(0.5), ..Usage::default() };
                let mut parser = agents::parser(agent, Some(before), Some(crate::sandbox::Explainer::for_test()));
                for line in split(output, 1000) {
                    if let Signal::Activity(activity) = parser.line(&line) {
                        assert!(activity.len() <= 200 && !activity.contains(char::is_control), "{activity:?}");
                    }
                }
                let exit_code = [Some(0), Some(1), None][output.len() % 3];
                let verdict = parser.finish(exit_code, &String::from_utf8_lossy(output));
                assert!(verdict.failure.is_some() || exit_code != Some(1), "a failed exit was taken for a success");
                // A verdict that cannot be read back would make its run lost.
                let stored: Verdict = serde_json::from_str(&text::json(&verdict)).unwrap();
                assert_eq!((stored.result, stored.failure), (verdict.result, verdict.failure));
            });
        }
    }

    #[test]
    fn an_overlong_string_is_cut_between_characters_and_the_rest_of_its_line_kept() {
        for (written, meant) in [("é", "é"), (r#"\""#, "\""), (r"\\", "\\"), (r"\ud83c\udf38", "🌸")] {
            for lead in [STRING_LIMIT - 2, STRING_LIMIT - 1] {
                let line = format!(r#"{{"text":"{}{}","type":"result"}}"#, "a".repeat(lead), written.repeat(50));
                let event: Value = serde_json::from_slice(&split(line.as_bytes(), 65_536)[0]).unwrap();
                assert_eq!(event["type"], "result");
                let kept = &event["text"].as_str().unwrap()[lead..];
                assert!([meant.to_owned(), meant.repeat(2)].contains(&kept.to_owned()), "{kept}");
            }
        }
    }

    #[test]
    fn a_line_that_cannot_be_shortened_is_dropped_alone() {
        let output = format!("{}\nnext", "1".repeat(LINE_LIMIT + 5));
        assert_eq!(split(output.as_bytes(), 65_536), [b"next"]);
    }
}
