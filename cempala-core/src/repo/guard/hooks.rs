//! Finds the files that decide what the user's git runs: hooks, config, and whatever points at them.

use std::collections::BTreeMap;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::repository::{Protection, Survey};
use super::{Run, state, tree};
use crate::Options;
use crate::repo::Checkout;
use crate::repo::config::Setting;
use crate::repo::index::Index;
use crate::repo::settings::{Loaded, with_slashes};

/// See githooks.
pub(super) const HOOK_NAMES: &[&str] = &[
    "applypatch-msg",
    "commit-msg",
    "fsmonitor-watchman",
    "p4-changelist",
    "p4-post-changelist",
    "p4-pre-submit",
    "p4-prepare-changelist",
    "post-applypatch",
    "post-checkout",
    "post-commit",
    "post-index-change",
    "post-merge",
    "post-receive",
    "post-rewrite",
    "post-update",
    "pre-applypatch",
    "pre-auto-gc",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "pre-rebase",
    "pre-receive",
    "prepare-commit-msg",
    "proc-receive",
    "push-to-checkout",
    "reference-transaction",
    "sendemail-validate",
    "update",
];
/// The settings, in any section, whose value is a command.
const COMMAND_SETTINGS: &str = "askpass clean cmd command driver editor external fsmonitor helper pager process program smudge sshcommand textconv";
/// As many as Linux follows.
const MAX_SYMLINKS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Rule {
    /// It ends as it began.
    Unchanged,
    /// The same, but for settings that are harmless, since the user may have made them.
    Config,
    /// A program that git tracks. Editing it is ordinary work, and the user is told.
    Tracked,
}

pub(super) struct Sensitive {
    pub rule: Rule,
    /// The checkout that uses it.
    pub owner: Utf8PathBuf,
    /// Whether a mount may cover it.
    pub can_be_covered: bool,
}

struct Finder<'a> {
    survey: &'a Survey,
    run: &'a Run,
    options: &'a Options,
    owner: Utf8PathBuf,
    can_be_covered: bool,
    /// By git folder.
    indexes: BTreeMap<Utf8PathBuf, Index>,
    found: BTreeMap<Utf8PathBuf, Sensitive>,
}

/// Those that the worker could write, whether or not they exist. None holds another.
pub(super) fn find(survey: &Survey, run: &Run, options: &Options) -> Vec<(Utf8PathBuf, Sensitive)> {
    if run.writable.is_empty() {
        return Vec::new();
    }
    let mut finder = Finder {
        survey,
        run,
        options,
        owner: run.cwd.clone(),
        can_be_covered: true,
        indexes: BTreeMap::new(),
        found: BTreeMap::new(),
    };
    finder.add_settings(Loaded::of_user(None, options));
    for checkout in survey.repositories.iter().flat_map(|it| &it.checkouts).chain(&survey.neighbours) {
        finder.add_checkout(checkout);
    }
    // A mount on tracked files would stop the worker from checking out a branch without them.
    finder.can_be_covered = false;
    for checkout in &survey.fixtures {
        finder.add_checkout(checkout);
    }
    let mut found: Vec<_> = finder.found.into_iter().collect();
    // They are sorted, so what lies in a folder comes right after it.
    found.dedup_by(|(inner, _), (outer, _)| inner.starts_with(outer));
    found
}

/// The folders that `core.hooksPath` names, on any branch.
pub(super) fn hook_folders(loaded: &Loaded, root: &Utf8Path, options: &Options) -> Vec<Utf8PathBuf> {
    let settings = loaded.settings.iter().chain(&loaded.dormant).filter(|setting| setting.is("core", "hookspath"));
    settings.map(|setting| options.expand(&setting.value, root)).collect()
}

impl Finder<'_> {
    fn add_checkout(&mut self, checkout: &Checkout) {
        let Checkout { root, common_dir, .. } = checkout;
        self.owner = root.clone();
        if tree::kind(root.join(".git")).is_some_and(|kind| !kind.is_dir()) {
            let pointer = self.follow(&root.join(".git"));
            if !pointer.is_dir() {
                self.add(pointer, Rule::Unchanged);
            }
        }
        if self.is_exposed(common_dir) {
            for name in ["info/attributes", "info/grafts", "objects/info/alternates", "remotes"] {
                self.add(common_dir.join(name), Rule::Unchanged);
            }
            for git_dir in state::git_dirs(common_dir) {
                self.add(git_dir.join("commondir"), Rule::Unchanged);
                self.add(git_dir.join("config.worktree"), Rule::Config);
            }
        }
        self.add(checkout.git_dir.join("commondir"), Rule::Unchanged);
        self.add_hook_folder(&common_dir.join("hooks"));
        self.add_settings(Loaded::all(checkout, self.options));
    }

    fn add_settings(&mut self, loaded: Loaded) {
        for file in &loaded.files {
            let file = self.follow(file);
            let is_in_git_folder = self.survey.holding(&file).is_some();
            self.add(file, if is_in_git_folder { Rule::Config } else { Rule::Unchanged });
        }
        for folder in hook_folders(&loaded, &self.owner, self.options) {
            self.add_hook_folder(&folder);
            // Husky's hooks in `.husky/_` run those of the same name in `.husky`.
            if folder.ends_with("_")
                && let Some(above) = folder.parent()
            {
                let above = self.follow(above);
                self.add_hooks_by_name(&above);
            }
        }
        for setting in loaded.settings.iter().chain(&loaded.dormant) {
            // The next `git clone` or `git init` copies these.
            if setting.is("init", "templatedir") {
                let template = self.follow(&self.options.expand(&setting.value, &self.owner));
                self.add_hook_folder(&template.join("hooks"));
                self.add(template.join("config"), Rule::Unchanged);
            }
            for file in files_in_command(setting, &self.owner, self.options) {
                self.add_program(&file);
            }
        }
    }

    fn add_hook_folder(&mut self, folder: &Utf8Path) {
        let folder = self.follow(folder);
        // A folder with tracked files, or a whole project, has more in it than hooks.
        let holds_other_work = self.owner.starts_with(&folder)
            || self.run.writable.iter().any(|root| root.starts_with(&folder))
            || self.is_tracked(&folder);
        if holds_other_work {
            self.add_hooks_by_name(&folder);
            return;
        }
        for (child, kind) in tree::descendants(&folder) {
            if let Ok(child) = Utf8PathBuf::try_from(child)
                && (kind.is_symlink() || tree::has_other_names(&child))
            {
                self.add_program(&child);
            }
        }
        self.add(folder, Rule::Unchanged);
    }

    fn add_hooks_by_name(&mut self, folder: &Utf8Path) {
        for name in HOOK_NAMES {
            self.add_program(&folder.join(name));
        }
        // Hooks share code in other files.
        for (child, _) in tree::children(folder).into_iter().filter(|(_, kind)| kind.is_file()) {
            if let Ok(file) = Utf8PathBuf::try_from(child)
                && folder != self.owner
            {
                self.add_program(&file);
            }
        }
    }

    fn add_program(&mut self, file: &Utf8Path) {
        let file = self.follow(file);
        if !file.is_dir() {
            self.add_unless_tracked(file);
        }
    }

    fn add_unless_tracked(&mut self, path: Utf8PathBuf) {
        let rule = if self.is_tracked(&path) { Rule::Tracked } else { Rule::Unchanged };
        self.add(path, rule);
    }

    fn add(&mut self, path: Utf8PathBuf, rule: Rule) {
        // A hard link in the working tree reaches a file in the git folder, whatever covers that.
        let is_linked = self.survey.holding(&path).is_some() && tree::has_other_names(&path);
        if is_linked || self.is_exposed(&path) {
            let can_be_covered = self.can_be_covered && !is_linked;
            let new = Sensitive { rule, owner: self.owner.clone(), can_be_covered };
            let known = self.found.entry(path).or_insert(new);
            known.rule = known.rule.min(rule);
        }
    }

    /// Whether the worker could write the real thing.
    fn is_exposed(&self, path: &Utf8Path) -> bool {
        match self.survey.holding(path) {
            Some(repository) => repository.protection == Protection::Rescue,
            None => self.run.can_write(path),
        }
    }

    /// Where a path leads. Each symlink on the way is added, as changing it would lead elsewhere.
    fn follow(&mut self, path: &Utf8Path) -> Utf8PathBuf {
        let mut path = path.to_owned();
        'symlinks: for _ in 0..MAX_SYMLINKS {
            let mut reached = Utf8PathBuf::new();
            let mut parts = path.components();
            while let Some(part) = parts.next() {
                if part == Utf8Component::ParentDir {
                    reached.pop();
                    continue;
                }
                reached.push(part);
                if let Ok(target) = reached.read_link_utf8() {
                    self.add_unless_tracked(reached.clone());
                    reached.pop();
                    path = reached.join(target).components().chain(parts).collect();
                    continue 'symlinks;
                }
            }
            return reached;
        }
        path
    }

    /// Whether git tracks this file, or one in this folder.
    fn is_tracked(&mut self, path: &Utf8Path) -> bool {
        if !self.run.can_write(path) || self.survey.holding(path).is_some() || !self.can_be_covered {
            return false;
        }
        let Some(checkout) = path.ancestors().skip(1).find_map(Checkout::at) else { return false };
        let read = || Index::of(&checkout, self.options);
        let index = self.indexes.entry(checkout.git_dir.clone()).or_insert_with(read);
        let below = with_slashes(path.strip_prefix(&checkout.root).unwrap_or(path).as_str());
        index.get(below.as_bytes()).is_some() || index.tracks_folder(below.as_bytes())
    }
}

/// The scripts that a filter, driver, alias or the like names, such as `tools/strip.py` in `python tools/strip.py %f`.
fn files_in_command(setting: &Setting, root: &Utf8Path, options: &Options) -> Vec<Utf8PathBuf> {
    let is_command = COMMAND_SETTINGS.split(' ').any(|name| name == setting.name)
        || (setting.section == "alias" && setting.value.starts_with('!'));
    if !is_command {
        return Vec::new();
    }
    let words = setting.value.split(|letter: char| letter.is_whitespace() || "!\"';&|()".contains(letter));
    let mut files = Vec::new();
    for word in words.filter(|word| word.contains(['/', '.'])) {
        let path = options.expand(word, root);
        if path.is_file() || word.starts_with("./") {
            files.push(path);
        }
    }
    files
}
