//! Changes TOML by splicing byte ranges. A splice is used only if the result parses to exactly what was meant.

use std::ops::Range;

use toml::de::{DeString, DeTable, DeValue};
use toml::{Spanned, Table, Value};

use super::{line_start, newline_of, split_bom};
use crate::{Error, Result};

type Member<'a> = (&'a Spanned<DeString<'a>>, &'a Spanned<DeValue<'a>>);

pub(crate) fn parse(text: &str) -> Result<Table> {
    let text = split_bom(text).1;
    text.parse().map_err(|problem: toml::de::Error| {
        let before = text.get(..problem.span().map_or(0, |span| span.start)).unwrap_or(text);
        let line = before.matches('\n').count() + 1;
        Error::invalid_input(format!("it is not valid TOML: {} on line {line}", problem.message()))
    })
}

/// Sets `key` in the table at `table`, which is made if need be.
pub(crate) fn set(whole: &str, table: &[&str], key: &str, value: Value) -> Result<String> {
    let (bom, text) = split_bom(whole);
    let mut meant = parse(text)?;
    let refusal = || unusual(table, key);
    let old_value = descend(&mut meant, table).ok_or_else(refusal)?.insert(key.into(), value.clone());
    if old_value.as_ref() == Some(&value) {
        return Ok(whole.into());
    }
    let document = DeTable::parse(text).map_err(|_| refusal())?;
    let members = members(document.get_ref(), table);
    let splice = |range: Range<usize>, new: String| format!("{}{new}{}", &text[..range.start], &text[range.end..]);
    let candidates = if let Some((_, old)) = members.iter().find(|(name, _)| name.get_ref() == key) {
        vec![splice(old.span(), value.to_string())]
    } else if let Some((name, sibling)) = members.iter().find(|(_, value)| !value.get_ref().is_table()) {
        // It goes after the table's last plain member: on a line of its own, or else within an inline table.
        let start = name.span().start;
        let end = sibling.span().end;
        let line_end = text[end..].find(['\r', '\n']).map_or(text.len(), |length| end + length);
        let dotted = &text[line_start(text, start)..start];
        vec![
            splice(line_end..line_end, format!("{}{dotted}{key} = {value}", newline_of(text))),
            splice(end..end, format!(", {key} = {value}")),
        ]
    } else {
        // There is nothing to follow, so the whole table is set in the one above it.
        let (name, above) = table.split_last().ok_or_else(refusal)?;
        let filled = descend(&mut meant, table).ok_or_else(refusal)?.clone();
        return set(whole, above, name, filled.into());
    };
    let right = candidates.into_iter().find(|candidate| parse(candidate).is_ok_and(|it| it == meant));
    Ok(format!("{bom}{}", right.ok_or_else(refusal)?))
}

/// Adds strings to the end of a list that has at least one item.
pub(crate) fn append(whole: &str, table: &[&str], key: &str, items: &[String]) -> Result<String> {
    let (bom, text) = split_bom(whole);
    let refusal = || unusual(table, key);
    let document = DeTable::parse(text).map_err(|_| refusal())?;
    let list = members(document.get_ref(), table).into_iter().find(|(name, _)| name.get_ref() == key);
    let last = list.and_then(|(_, list)| list.get_ref().as_array()?.last()).ok_or_else(refusal)?;
    let (before, after) = text.split_at(last.span().end);
    let added: String = items.iter().map(|item| format!(", {}", Value::from(item.as_str()))).collect();
    let new = format!("{bom}{before}{added}{after}");
    parse(&new).map_err(|_| refusal())?;
    Ok(new)
}

/// Removes the lines that define `key` in the table at `table`.
pub(crate) fn remove(whole: &str, table: &[&str], key: &str) -> Result<String> {
    let (bom, text) = split_bom(whole);
    let mut meant = parse(text)?;
    let refusal = || unusual(table, key);
    if descend(&mut meant, table).and_then(|table| table.remove(key)).is_none() {
        return Ok(whole.into());
    }
    let document = DeTable::parse(text).map_err(|_| refusal())?;
    let mut pending = members(document.get_ref(), table);
    pending.retain(|(name, _)| name.get_ref() == key);
    let mut spans = Vec::new();
    while let Some((name, value)) = pending.pop() {
        spans.extend([name.span(), value.span()]);
        pending.extend(value.get_ref().as_table().into_iter().flatten());
    }
    let rest = without_lines(text, &spans);
    let mut left = parse(&rest).map_err(|_| refusal())?;
    // A table that only held `key` is gone from the text, and is still there, empty, in `meant`.
    descend(&mut left, table);
    if left != meant {
        return Err(refusal());
    }
    Ok(format!("{bom}{rest}"))
}

/// `text` without the lines that `spans` touch. A table's header takes the blank line above it along.
fn without_lines(text: &str, spans: &[Range<usize>]) -> String {
    let mut kept: Vec<&str> = Vec::new();
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        let start = end;
        end += line.len();
        if spans.iter().all(|span| span.end <= start || span.start >= end) {
            kept.push(line);
        } else if line.starts_with('[') {
            kept.pop_if(|above| above.trim().is_empty());
        }
    }
    kept.concat()
}

/// The table at `path`, which is made if need be.
fn descend<'a>(root: &'a mut Table, path: &[&str]) -> Option<&'a mut Table> {
    path.iter().try_fold(root, |table, key| table.entry(*key).or_insert(Table::new().into()).as_table_mut())
}

/// In the order of the text, last first.
fn members<'a>(root: &'a DeTable<'a>, path: &[&str]) -> Vec<Member<'a>> {
    let table = path.iter().try_fold(root, |table, key| table.get(*key)?.get_ref().as_table());
    let mut members: Vec<_> = table.into_iter().flatten().collect();
    members.sort_by_key(|(name, _)| std::cmp::Reverse(name.span().start));
    members
}

fn unusual(table: &[&str], key: &str) -> Error {
    Error::invalid_input(format!("`{}.{key}` is written in a form that Cempala cannot change safely", table.join(".")))
}
