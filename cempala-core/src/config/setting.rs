//! One `key = value` of the config file, which knows its line.

use std::collections::BTreeSet;
use std::fmt::Display;

use camino::Utf8PathBuf;
use toml::de::{DeTable, DeValue};

use super::Config;
use crate::{Agent, Error, Options, Result};

pub(super) struct Setting<'a> {
    /// Dotted and in lower case.
    pub key: String,
    value: &'a DeValue<'a>,
    text_before: &'a str,
    options: &'a Options,
}

/// Visits every value of a TOML document.
pub(super) fn for_each(text: &str, options: &Options, mut visit: impl FnMut(&Setting) -> Result<()>) -> Result<()> {
    let before = |offset: usize| text.get(..offset).unwrap_or(text);
    let document = DeTable::parse(text).map_err(|error| {
        let before = before(error.span().map_or(0, |span| span.start));
        let line = text.lines().nth(before.matches('\n').count()).unwrap_or_default();
        mistake(options, before, format!("{:.80}", line.trim()), error.message())
    })?;
    let mut seen = BTreeSet::new();
    let mut tables = vec![(String::new(), document.get_ref())];
    while let Some((prefix, table)) = tables.pop() {
        for (name, value) in table {
            let key = format!("{prefix}{}", name.get_ref().to_lowercase());
            if let DeValue::Table(inner) = value.get_ref() {
                tables.push((key + ".", inner));
                continue;
            }
            let setting = Setting { key, value: value.get_ref(), text_before: before(name.span().start), options };
            if !seen.insert(setting.key.clone()) {
                return Err(setting.mistake("it is set twice; keep one"));
            }
            visit(&setting)?;
        }
    }
    Ok(())
}

fn mistake(options: &Options, text_before: &str, what: impl Display, problem: impl Display) -> Error {
    let line = text_before.matches('\n').count() + 1;
    Error::invalid_input(format!("{}, line {line}: `{what}`: {problem}", Config::path(options)))
}

impl Setting<'_> {
    pub fn mistake(&self, problem: impl Display) -> Error {
        mistake(self.options, self.text_before, &self.key, problem)
    }

    pub fn flag(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.mistake("write true or false, without quotes"))
    }

    pub fn at_least(&self, least: u8) -> Result<f64> {
        let number = match self.value {
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix()).ok().map(|n| n as f64),
            DeValue::Float(number) => number.as_str().parse().ok(),
            _ => None,
        };
        number
            .filter(|number| number.is_finite() && *number >= f64::from(least))
            .ok_or_else(|| self.mistake(format!("write a number of at least {least}, without quotes")))
    }

    pub fn string(&self) -> Result<String> {
        self.text_of(self.value)
    }

    /// A blank one is none.
    pub fn trimmed_string(&self) -> Result<Option<String>> {
        match self.string()?.trim() {
            "" => Ok(None),
            text => Ok(Some(text.to_owned())),
        }
    }

    /// A shell command. A blank one is none.
    pub fn command(&self) -> Result<Option<String>> {
        let command = self.string()?;
        if command.contains('\0') {
            return Err(self.mistake("it holds a NUL character, which no command can"));
        }
        if command.trim().is_empty() { Ok(None) } else { Ok(Some(command)) }
    }

    /// Empty entries are skipped: as a pattern or a path, one would match everything.
    pub fn strings(&self) -> Result<Vec<String>> {
        let list = self.value.as_array().ok_or_else(|| self.mistake(r#"write a list, such as ["a", "b"]"#))?;
        let mut entries = list.iter().map(|entry| self.text_of(entry.get_ref())).collect::<Result<Vec<_>>>()?;
        entries.retain(|entry| !entry.trim().is_empty());
        Ok(entries)
    }

    /// For a key under `[agents.NAME]`: the name, and the rest of the key.
    pub fn agent_and_key(&self) -> Option<(&str, &str)> {
        self.key.strip_prefix("agents.")?.rsplit_once('.')
    }

    pub fn agents(&self, config: &Config) -> Result<Vec<Agent>> {
        let named =
            |name: &String| config.agents.named(name).ok_or_else(|| self.mistake(config.agents.no_such_agent(name)));
        self.strings()?.iter().map(named).collect()
    }

    pub fn path(&self) -> Result<Utf8PathBuf> {
        match self.string()?.trim() {
            "" => Err(self.mistake("it is empty; give a path or remove the key")),
            path => Ok(self.absolute(path)),
        }
    }

    pub fn paths(&self) -> Result<Vec<Utf8PathBuf>> {
        Ok(self.strings()?.iter().map(|path| self.absolute(path.trim())).collect())
    }

    pub fn variable_names(&self) -> Result<Vec<String>> {
        let names: Vec<String> = self.strings()?.iter().map(|name| name.trim().to_owned()).collect();
        let is_name = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !names.iter().all(is_name) {
            // The entry is not repeated, as `NAME=value` would hold a secret.
            return Err(self.mistake(r#"write whole names, such as "PGPASSWORD", with no value, `$` or `*`"#));
        }
        Ok(names)
    }

    pub fn absolute(&self, path: &str) -> Utf8PathBuf {
        self.options.expand(path, &self.options.home)
    }

    fn text_of(&self, value: &DeValue) -> Result<String> {
        match value.as_str() {
            None => Err(self.mistake("write text in quotes")),
            // A garbled denylist entry would silently protect nothing.
            Some(text) if text.contains(char::REPLACEMENT_CHARACTER) => Err(self.mistake("save the file as UTF-8")),
            Some(text) => Ok(text.to_owned()),
        }
    }
}
