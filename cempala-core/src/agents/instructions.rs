//! Gathers CLAUDE.md and AGENTS.md, which a CLI stops reading when it is told to ignore a project's settings.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Draft, settings};
use crate::files;

const DEEPEST_IMPORT: u8 = 4;

/// What becomes of each `@path` in a file.
#[derive(Clone, Copy)]
pub(super) enum Imports {
    Follow,
    Ignore,
}

/// System text for a run: instruction files in the order that they were added, and then Cempala's briefing.
pub(super) struct Instructions<'a> {
    draft: &'a Draft<'a>,
    text: String,
    room: usize,
    seen: Vec<Utf8PathBuf>,
}

impl<'a> Instructions<'a> {
    /// `room` is the most bytes to take from files.
    pub fn new(draft: &'a Draft<'a>, room: usize) -> Self {
        Self { draft, text: String::new(), room, seen: Vec::new() }
    }

    /// Adds a file of the user's own, and what it imports. False if there is no such file.
    pub fn add_own(&mut self, path: &Utf8Path) -> bool {
        self.add(path, &|_| true, DEEPEST_IMPORT)
    }

    /// Adds a file that may come from the repository. It can import only from its own folder and the project.
    /// False if there is no such file, or the run may not read it.
    pub fn add_found(&mut self, path: &Utf8Path, imports: Imports) -> bool {
        let run_paths = &self.draft.run_paths;
        let is_near = |file: &Utf8Path| {
            let real = files::resolve(file);
            real.starts_with(run_paths.project()) || path.parent().is_some_and(|folder| real.starts_with(folder))
        };
        let is_allowed = |file: &Utf8Path| run_paths.may_read(file) && (file == path || is_near(file));
        let depth = match imports {
            Imports::Follow => DEEPEST_IMPORT,
            Imports::Ignore => 0,
        };
        self.add(path, &is_allowed, depth)
    }

    /// Adds the first of these files that a folder has, without its imports.
    pub fn add_first_found(&mut self, folder: &Utf8Path, names: &[&str]) {
        for name in names {
            if self.add_found(&folder.join(name), Imports::Ignore) {
                return;
            }
        }
    }

    fn add(&mut self, path: &Utf8Path, is_allowed: &dyn Fn(&Utf8Path) -> bool, depth: u8) -> bool {
        let Some(text) = settings::text(path) else { return false };
        if !is_allowed(path) {
            return false;
        }
        let real = files::resolve(path);
        if self.seen.contains(&real) || self.room == 0 {
            return true;
        }
        self.seen.push(real);
        let text = &text[..text.floor_char_boundary(self.room)];
        self.room -= text.len();
        self.text += &format!("Instructions from {path}, which you must follow:\n\n{text}\n\n");
        if depth == 0 {
            return true;
        }
        for import in text.split_whitespace().filter_map(|word| word.strip_prefix('@')) {
            let import = import.trim_end_matches(['.', ',', ';', ':', ')']);
            self.add(&self.draft.options.expand(import, path.parent().unwrap_or(path)), is_allowed, depth - 1);
        }
        true
    }

    pub fn is_full(&self) -> bool {
        self.room == 0
    }

    pub fn finish(self) -> Option<String> {
        let text = self.text + &self.draft.briefing;
        if text.is_empty() { None } else { Some(text) }
    }
}
