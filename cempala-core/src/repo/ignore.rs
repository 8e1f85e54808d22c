//! Git's ignore rules.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use gix_ignore::glob::{Pattern, pattern::Case, wildmatch::Mode};

use super::read;

/// Matching time is exponential in the number of `**`. A rule with more is dropped, so its files are listed.
const MAX_RECURSIVE_WILDCARDS: usize = 3;
const PATTERNS_PER_CLOCK_READING: usize = 32;

/// The rules in force in one folder: those of the nearest file, then those further out.
#[derive(Clone, Default)]
pub(super) struct Rules(Option<Arc<RuleFile>>);

struct RuleFile {
    patterns: Vec<Pattern>,
    /// How much of a path names the folder that the patterns start from.
    prefix_len: usize,
    outer: Rules,
}

impl Rules {
    /// Adds a folder's `.gitignore`. Like git, it does not follow a symlink.
    pub(super) fn with_gitignore(&self, folder: &Path, prefix_len: usize) -> Self {
        let file = folder.join(".gitignore");
        if file.is_symlink() { self.clone() } else { self.with_file(&file, prefix_len) }
    }

    pub(super) fn with_file(&self, file: &Path, prefix_len: usize) -> Self {
        let Some(bytes) = read::bytes(file) else { return self.clone() };
        let is_cheap = |it: &Pattern| memchr::memmem::find_iter(&it.text, "**").count() <= MAX_RECURSIVE_WILDCARDS;
        let patterns = gix_ignore::parse(&bytes, false).map(|(pattern, ..)| pattern).filter(is_cheap).collect();
        Self(Some(Arc::new(RuleFile { patterns, prefix_len, outer: self.clone() })))
    }

    /// `path` starts at the checkout's root. Past the deadline, nothing is ignored.
    pub(super) fn ignore(&self, path: &[u8], is_folder: bool, ignore_case: bool, deadline: Instant) -> bool {
        let case = if ignore_case { Case::Fold } else { Case::Sensitive };
        let mut rules = self;
        while let Some(file) = &rules.0 {
            if let Some(pattern) = file.last_match(path, is_folder, case, deadline) {
                return !pattern.is_negative();
            }
            rules = &file.outer;
        }
        false
    }
}

impl RuleFile {
    fn last_match(&self, path: &[u8], is_folder: bool, case: Case, deadline: Instant) -> Option<&Pattern> {
        let path = path.get(self.prefix_len..)?;
        let name_at = memchr::memrchr(b'/', path).map(|slash| slash + 1);
        let matches = |pattern: &&Pattern| {
            pattern.matches_repo_relative_path(
                path.into(),
                name_at,
                Some(is_folder),
                case,
                Mode::NO_MATCH_SLASH_LITERAL,
            )
        };
        for patterns in self.patterns.rchunks(PATTERNS_PER_CLOCK_READING) {
            if Instant::now() >= deadline {
                return None;
            }
            if let Some(pattern) = patterns.iter().rfind(matches) {
                return Some(pattern);
            }
        }
        None
    }
}
