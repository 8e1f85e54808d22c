//! Finds the JSON in an answer, which a model may put in a fence or among a few words.

use serde_json::{Deserializer, Value};

/// The last JSON value that stands by itself in `answer`. The error is for the model.
pub(super) fn json_in(answer: &str) -> Result<Value, String> {
    let answer = answer.trim();
    if let Ok(whole) = serde_json::from_str(without_fence(answer)) {
        return Ok(whole);
    }
    let mut found = Err("it holds no JSON".to_owned());
    let mut rest = answer;
    while !rest.is_empty() {
        let line = rest.lines().next().unwrap_or_default();
        let Some(start) = start_of_value(line) else {
            rest = after_lines(rest, 1);
            continue;
        };
        let text = &rest[start..];
        let mut values = Deserializer::from_str(text).into_iter::<Value>();
        match values.next() {
            Some(Ok(value)) => {
                let after = &text[values.byte_offset()..];
                if after.lines().next().unwrap_or_default().trim_matches([' ', '\t', '`', '.']).is_empty() {
                    found = Ok(value);
                }
                rest = after_lines(after, 1);
            }
            // Markdown has lines that only look like the start of a list.
            Some(Err(error)) if text.starts_with('[') && error.line() == 1 && !text.starts_with("[{") => {
                rest = after_lines(text, 1);
            }
            // The rest of its paragraph is skipped, so that no part of a broken value passes for the whole.
            Some(Err(error)) => {
                found = Err(format!("it is not valid JSON: {error}"));
                rest = after_lines(text, error.line().max(1));
                while rest.lines().next().is_some_and(|line| !line.trim().is_empty()) {
                    rest = after_lines(rest, 1);
                }
            }
            None => break,
        }
    }
    found
}

fn without_fence(answer: &str) -> &str {
    let inner = answer.strip_circumfix("```", "```").and_then(|fenced| fenced.split_once('\n'));
    inner.map_or(answer, |(_language, inner)| inner)
}

/// Where an object or a list begins the line, or follows words and a colon. An indented one is part of another.
fn start_of_value(line: &str) -> Option<usize> {
    let start = line.find(['{', '['])?;
    let before = line[..start].trim_end_matches('`');
    let is_introduction = before.trim_end().ends_with(':') && !before.contains('"');
    (before.is_empty() || is_introduction).then_some(start)
}

fn after_lines(text: &str, count: usize) -> &str {
    text.splitn(count + 1, '\n').nth(count).unwrap_or_default()
}
