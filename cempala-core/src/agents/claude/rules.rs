//! The rules in Claude Code's settings that only tighten.

use camino::Utf8Path;
use serde_json::{Value, json};

use super::{escape_pattern, extend};
use crate::agents::denials::{Denial, Forbids};
use crate::agents::{Draft, settings};

/// One file of settings.
pub(super) struct Layer<'a> {
    pub file: &'a Utf8Path,
    /// Where a path in its rules starts.
    pub base: &'a Utf8Path,
    pub settings: &'a Value,
}

impl Layer<'_> {
    /// Copies its rules into the run's settings.
    pub fn copy_into(&self, kept: &mut Value, draft: &Draft) {
        let permissions = &self.settings["permissions"];
        for list in ["deny", "ask"] {
            let rules = settings::strings(&permissions[list]).map(|rule| self.anchored(rule));
            extend(&mut kept["permissions"][list], rules);
        }
        let from = &self.settings["sandbox"];
        let to = &mut kept["sandbox"];
        for (list, forbids) in [("denyRead", Forbids::Reading), ("denyWrite", Forbids::Changing)] {
            let paths = self.sandbox_paths(forbids).into_iter().map(|path| draft.options.expand(path, self.base));
            extend(&mut to["filesystem"][list], paths);
        }
        extend(&mut to["network"]["deniedDomains"], settings::strings(&from["network"]["deniedDomains"]));
        let variables = self.credentials("envVars", "name").map(|name| json!({"name": name, "mode": "deny"}));
        extend(&mut to["credentials"]["envVars"], variables);
    }

    /// A path with one leading `/` starts at this file's base, so in another file it must be written in full.
    fn anchored(&self, rule: &str) -> String {
        match rule.split_once("(/") {
            Some((tool @ ("Read" | "Edit" | "Write"), rest)) if !rest.starts_with('/') => {
                format!("{tool}({}/{rest}", absolute_pattern(self.base))
            }
            _ => rule.to_owned(),
        }
    }

    /// What Claude Code's own sandbox would keep from commands because of this file.
    pub fn denials(&self, draft: &Draft) -> Vec<Denial> {
        let rules = settings::strings(&self.settings["permissions"]["deny"]);
        let mut denials: Vec<_> =
            rules.filter_map(|rule| Denial::of_rule(rule, self.base, self.source(rule), draft)).collect();
        for forbids in [Forbids::Reading, Forbids::Changing] {
            for path in self.sandbox_paths(forbids) {
                let pattern = draft.options.expand(path, self.base);
                denials.push(Denial::new(forbids, self.base, pattern.as_str(), self.source(path)));
            }
        }
        denials
    }

    pub fn denies_domains(&self) -> bool {
        let mut rules = settings::strings(&self.settings["permissions"]["deny"]);
        self.settings["sandbox"]["network"]["deniedDomains"][0].is_string()
            || rules.any(|rule| rule.starts_with("WebFetch(domain:"))
    }

    fn sandbox_paths(&self, forbids: Forbids) -> Vec<&str> {
        let listed = |list: &str| settings::strings(&self.settings["sandbox"]["filesystem"][list]);
        match forbids {
            Forbids::Reading => listed("denyRead").chain(self.credentials("files", "path")).collect(),
            Forbids::Changing => listed("denyWrite").collect(),
        }
    }

    fn credentials(&self, list: &str, key: &'static str) -> impl Iterator<Item = &str> {
        let entries = self.settings["sandbox"]["credentials"][list].as_array().into_iter().flatten();
        entries.filter_map(move |entry| entry[key].as_str())
    }

    fn source(&self, rule: &str) -> String {
        format!("{rule:.120?} in {}", self.file)
    }
}

/// A path as permission rules spell it: `//home/sam`, or `//c/Users/sam`.
pub(super) fn absolute_pattern(path: &Utf8Path) -> String {
    match path.as_str().split_once(":\\").filter(|_| cfg!(windows)) {
        Some((drive, rest)) => format!("//{}/{}", drive.to_lowercase(), escape_pattern(&rest.replace('\\', "/"))),
        None => format!("/{}", escape_pattern(path.as_str())),
    }
}
