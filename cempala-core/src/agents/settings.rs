//! Reads the agents' own config files, and files that a repository may have supplied.

use std::fmt::Display;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::Value;

use super::Unavailable;
use crate::{Failure, files};

const SIZE_LIMIT: u64 = 4 << 20;

/// The text of a regular file of a sane size: a repository can hold a link to a FIFO or a device.
pub(super) fn text(path: &Utf8Path) -> Option<String> {
    let found = path.metadata().ok()?;
    if !found.is_file() || found.len() > SIZE_LIMIT {
        return None;
    }
    files::read_text(path).ok()
}

/// A JSON or JSONC file. An absent one is `null`.
pub(super) fn json(path: &Utf8Path) -> Result<Value, Unavailable> {
    parse_json(&text(path).unwrap_or_default(), path)
}

pub(super) fn parse_json(text: &str, source: impl Display) -> Result<Value, Unavailable> {
    let parsed: Result<Option<Value>, _> = jsonc_parser::parse_to_serde_value(text, &Default::default());
    parsed.map(Option::unwrap_or_default).map_err(|cause| unreadable(source, cause))
}

/// A TOML file, as JSON. An absent one is empty.
pub(super) fn toml(path: &Utf8Path) -> Result<Value, Unavailable> {
    toml::from_str(&text(path).unwrap_or_default()).map_err(|cause| unreadable(path, cause.message()))
}

/// To go on would drop the user's deny rules, or leave their MCP servers running.
pub(super) fn unreadable(source: impl Display, cause: impl Display) -> Unavailable {
    let message = format!("cannot read the agent's settings in {source}: {cause}. Correct them and try again.");
    Unavailable { failure: Failure::AgentError, message }
}

/// Lays one config over another as the CLIs do: tables merge, and anything else is replaced.
pub(super) fn merge(base: &mut Value, layer: Value) {
    match (base, layer) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(layer)) => {
            for (key, value) in layer {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, layer) => *base = layer,
    }
}

/// Takes a setting out of a config, by its dotted name.
pub(super) fn take(config: &mut Value, name: &str) -> Option<Value> {
    match name.split_once('.') {
        Some((table, rest)) => take(config.get_mut(table)?, rest),
        None => config.as_object_mut()?.shift_remove(name),
    }
}

pub(super) fn remove_all(config: &mut Value, names: &[&str]) {
    for name in names {
        take(config, name);
    }
}

/// Lays a value over a config's, by its dotted name.
pub(super) fn put(config: &mut Value, name: &str, value: Value) {
    if !value.is_null() {
        merge(config, name.rsplit('.').fold(value, |inner, key| serde_json::json!({key: inner})));
    }
}

pub(super) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

pub(super) fn members(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// What a folder holds, by name. A missing folder holds nothing.
pub(super) fn entries(folder: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut paths: Vec<_> = folder.read_dir_utf8().into_iter().flatten().flatten().map(|it| it.into_path()).collect();
    paths.sort();
    paths
}

/// Whether a table of hooks by event has any besides Cempala's own, which a run does not miss.
pub(super) fn has_users_hooks(hooks: &Value) -> bool {
    let mut groups = members(hooks).filter_map(|(_, groups)| groups.as_array()).flatten();
    let is_ours = |group: String| {
        let words: Vec<_> = group.split(|c: char| !c.is_alphanumeric()).collect();
        words.contains(&"cempala") && words.contains(&"hook")
    };
    groups.any(|group| !is_ours(group.to_string()))
}
