//! Checks arguments, as models really write them, against an operation's schema and Cempala's limits.

use serde_json::{Map, Number, Value};

use super::catalogue;
use crate::agents::agent_id;
use crate::ops::Operation;
use crate::{Error, REQUEST_LIMIT, Result, TEXT_LIMIT, text};

/// The most values in one request. Parsed, each takes up to a hundred times the two bytes that it can be written in.
const VALUE_LIMIT: usize = 50_000;
/// The most bytes of a name, a subject or another short text.
const LABEL_LIMIT: usize = 1000;
/// These take JSON or its text. Tools ask for the text, as some providers refuse an object that has no properties.
const JSON_ARGUMENTS: &[&str] = &["output_schema"];

/// Refuses JSON that is past [`REQUEST_LIMIT`], or has so many values that parsing it would take far more memory.
///
/// [`Cempala::call`](crate::Cempala::call) does this itself. It is for hosts that parse requests themselves.
pub fn check_request(json: &[u8]) -> Result<()> {
    if json.len() > REQUEST_LIMIT {
        return Err(Error::request_too_large());
    }
    let mut rest = json;
    let mut values = 0;
    // A value takes a byte at least, so the count can stop once the rest is too short to pass the limit.
    while values + rest.len() > VALUE_LIMIT {
        let next_string = memchr::memchr(b'"', rest).unwrap_or(rest.len());
        values += memchr::memchr3_iter(b',', b'[', b'{', &rest[..next_string]).count();
        if values > VALUE_LIMIT {
            return Err(Error::too_large(format!("the request has more than {VALUE_LIMIT} values; send fewer")));
        }
        rest = after_string(&rest[next_string..]);
    }
    Ok(())
}

/// What follows the string that `json` begins with. Nothing, if that has no end.
fn after_string(json: &[u8]) -> &[u8] {
    for quote in memchr::memchr_iter(b'"', json).skip(1) {
        let backslashes = json[..quote].iter().rev().take_while(|byte| **byte == b'\\').count();
        if backslashes % 2 == 0 {
            return &json[quote + 1..];
        }
    }
    &[]
}

/// The arguments, each of the type that the schema gives it.
pub(super) fn conform(operation: &Operation, mut arguments: Map<String, Value>) -> Result<Value> {
    let tool = operation.name();
    let schema = operation.schema();
    let fields = schema.get("properties").unwrap_or(&Value::Null);
    for (name, value) in &mut arguments {
        let Some(field) = fields.get(name) else {
            let known: Vec<_> = fields.as_object().into_iter().flat_map(Map::keys).map(String::as_str).collect();
            let known = known.join(", ");
            let name = text::clip(name, 80);
            return Err(Error::invalid_input(format!("{tool} has no argument {name:?}; it takes: {known}")));
        };
        if field["type"] == "array"
            && let Some(list_as_text) = value.as_str()
        {
            check_request(list_as_text.as_bytes())?;
        }
        if JSON_ARGUMENTS.contains(&name.as_str()) {
            continue;
        }
        if !value.is_null() && !coerce(value, field) {
            let found = text::clip(&value.to_string(), 80);
            return Err(Error::invalid_input(format!("{name} must be {}, not {found}", expectation(field))));
        }
    }
    let mut required = schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    if let Some(missing) = required.find(|name| arguments.get(*name).is_none_or(Value::is_null)) {
        return Err(Error::invalid_input(format!("{tool} needs the argument {missing}")));
    }
    Ok(arguments.into())
}

/// Makes `value` the type that `field` asks for, if it plainly means that.
fn coerce(value: &mut Value, field: &Value) -> bool {
    let meant = match (field["type"].as_str().unwrap_or_default(), &mut *value) {
        ("string", Value::String(word)) => match field["enum"].as_array() {
            None => return true,
            // The operation judges it, as the config can add to these.
            Some(words) if catalogue::are_agents(words) => Some(agent_id(word).into()),
            Some(words) => word_meant(word, words).cloned(),
        },
        ("boolean", Value::Bool(_)) | ("number", Value::Number(_)) => return true,
        ("boolean", Value::String(word)) => word.trim().to_ascii_lowercase().parse().ok().map(Value::Bool),
        ("number", Value::String(digits)) => digits.trim().parse().ok().and_then(Number::from_f64).map(Value::Number),
        ("integer", Value::Number(number)) => number.as_f64().and_then(whole),
        ("integer", Value::String(digits)) => digits.trim().parse().ok().and_then(whole),
        ("array", Value::Array(items)) => return items.iter_mut().all(|item| coerce(item, &field["items"])),
        ("array", Value::String(one)) => {
            *value = serde_json::from_str::<Vec<String>>(one).unwrap_or_else(|_| vec![std::mem::take(one)]).into();
            return coerce(value, field);
        }
        _ => None,
    };
    let Some(meant) = meant else { return false };
    *value = meant;
    true
}

/// The one of `words` that `written` is, whatever its case, and with hyphens for underscores.
fn word_meant<'a>(written: &str, words: &'a [Value]) -> Option<&'a Value> {
    let written = written.trim().replace('-', "_");
    words.iter().find(|word| word.as_str().is_some_and(|word| word.eq_ignore_ascii_case(&written)))
}

fn whole(number: f64) -> Option<Value> {
    (number >= 0.0 && number.fract() == 0.0).then(|| (number as u64).into())
}

fn expectation(field: &Value) -> String {
    match (field["type"].as_str(), field.get("enum")) {
        (_, Some(words)) => format!("one of {words}"),
        (Some("boolean"), _) => "true or false".into(),
        (Some("integer"), _) => "a whole number, 0 or more".into(),
        (Some("array"), _) => "a list of strings".into(),
        (kind, _) => format!("a {}", kind.unwrap_or_default()),
    }
}

/// A prompt, a message or a result.
pub(in crate::ops) fn check_text(name: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() {
        Err(Error::invalid_input(format!("{name} is empty; give some text")))
    } else {
        check_size(name, text, TEXT_LIMIT, "put the text in a file and name that")
    }
}

/// A short text that may be absent.
pub(in crate::ops) fn check_label(name: &str, label: Option<&str>) -> Result<()> {
    label.map_or(Ok(()), |label| check_size(name, label, LABEL_LIMIT, "shorten it"))
}

fn check_size(name: &str, text: &str, limit: usize, advice: &str) -> Result<()> {
    let size = text.len();
    if size > limit {
        return Err(Error::too_large(format!("{name} has {size} bytes, and the limit is {limit}; {advice}")));
    }
    Ok(())
}

/// The one spelling of an agent's or a session's id.
pub(in crate::ops) fn identity(name: &str, id: &str) -> Result<String> {
    check_size(name, id, 100, "shorten it")?;
    let spelling = agent_id(id);
    if spelling.is_empty() || spelling.contains(char::is_control) {
        return Err(Error::invalid_input(format!("{name} must be an agent's name, such as \"codex\", not {id:?}")));
    }
    Ok(spelling)
}

/// [`identity`], for an argument that may be absent.
pub(in crate::ops) fn optional_identity(name: &str, id: Option<&str>) -> Result<Option<String>> {
    id.map(|id| identity(name, id)).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_counted_outside_strings_only() {
        let commas = "0,".repeat(VALUE_LIMIT);
        for (start, end, is_refused) in
            [("[", "0]", true), (r#"["\\","#, "0]", true), (r#"[""#, r#""]"#, false), (r#"["\\\""#, r#""]"#, false)]
        {
            assert_eq!(check_request(format!("{start}{commas}{end}").as_bytes()).is_err(), is_refused, "{start}");
        }
    }
}
