//! States of a checkout, kept as commits in a git folder of Cempala's own.
//!
//! That folder borrows the repository's objects and has none of its config, so the repository is only read, and git
//! knows no filter, hook or diff driver.

use std::fs::{self, File};
use std::io::{self, BufRead};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::Checkout;
use super::config::{self, Setting};
use super::git::{Git, SLOW};
use super::guard::tree;
use super::index::copy_index;
use super::settings::{Settings, with_slashes};
use crate::error::IoContext;
use crate::files::create_private_dir;
use crate::{Options, Result};

/// How many unchanged lines a patch shows on each side of a change.
const CONTEXT: &str = "--unified=12";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct States {
    pub checkout: Checkout,
    folder: Utf8PathBuf,
}

pub(crate) struct WorkingState {
    pub commit: String,
    /// The files that differ from the index and use a filter. As that is not run, they may only seem to differ.
    pub unfiltered: Vec<String>,
}

/// What a state is to have at a path.
pub(crate) struct Replacement {
    /// From the top of the checkout, with forward slashes.
    pub path: Vec<u8>,
    /// Git's mode, and the file that holds the bytes. `None` for nothing.
    pub content: Option<(u32, Utf8PathBuf)>,
}

impl States {
    /// Makes the git folder. Removing that is all the clearing up there is.
    pub fn create(checkout: &Checkout, folder: &Utf8Path, options: &Options) -> Result<Self> {
        let harmless = Git::new(checkout, options)?.harmless_settings()?;
        // The index says which files a sparse checkout leaves out.
        let harmless = harmless.iter().filter(|(key, _)| !key.starts_with("core.sparse"));
        let mut settings: Vec<_> =
            harmless.map(|(key, value)| Setting::new("core", key.trim_start_matches("core."), value)).collect();
        settings.extend([Setting::new("user", "name", "Cempala"), Setting::new("user", "email", "cempala@invalid")]);
        if Settings::of(checkout, options).sha256 {
            settings.push(Setting::new("core", "repositoryformatversion", "1"));
            settings.push(Setting::new("extensions", "objectformat", "sha256"));
        }
        let states = Self { checkout: checkout.clone(), folder: folder.to_owned() };
        states.lay_out(&settings).at("create", folder)?;
        Ok(states)
    }

    fn lay_out(&self, settings: &[Setting]) -> io::Result<()> {
        let Self { checkout: Checkout { common_dir, .. }, folder } = self;
        for inner in ["refs", "info", "objects/info", "objects/pack"] {
            create_private_dir(&folder.join(inner))?;
        }
        fs::write(folder.join("HEAD"), "ref: refs/heads/none\n")?;
        fs::write(folder.join("config"), config::to_text(settings))?;
        fs::write(folder.join("objects/info/alternates"), with_slashes(common_dir.join("objects").as_str()) + "\n")?;
        for file in ["shallow", "info/exclude", "info/attributes"] {
            tree::copy_content(common_dir.join(file), folder.join(file))?;
        }
        Ok(())
    }

    /// The commit that a user's word names in the checkout. The word is never read as an option.
    pub fn commit_named(&self, word: &str, options: &Options) -> Result<Option<String>> {
        if word.contains('\0') {
            return Ok(None);
        }
        let git = Git::new(&self.checkout, options)?;
        // Git dies on some names, such as `@{upstream}` where there is none.
        let resolve =
            |name: &str| git.ask(&["rev-parse", "--quiet", "--verify", "--end-of-options", name]).ok().flatten();
        let object = resolve(word).filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        // In a second step, since after `:/` the suffix would be part of the text to search for.
        Ok(object.and_then(|id| resolve(&format!("{id}^{{commit}}"))))
    }

    pub fn merge_base(&self, one: &str, other: &str, options: &Options) -> Result<Option<String>> {
        self.git(options)?.ask(&["merge-base", one, other])
    }

    /// As the commit itself says, so also where a shallow clone lacks that parent.
    pub fn first_parent(&self, commit: &str, options: &Options) -> Result<Option<String>> {
        let text = self.git(options)?.run(&["cat-file", "commit", commit])?;
        Ok(text.lines().nth(1).and_then(|line| line.strip_prefix("parent ")).map(str::to_owned))
    }

    pub fn is_shallow(&self) -> bool {
        self.folder.join("shallow").exists()
    }

    /// Whether the repository fetches objects as it needs them.
    pub fn is_partial(&self) -> bool {
        let packs = tree::children(self.checkout.common_dir.join("objects/pack"));
        packs.iter().any(|(file, _)| file.extension().is_some_and(|ending| ending == "promisor"))
    }

    /// A commit of no files.
    pub fn nothing(&self, options: &Options) -> Result<String> {
        let git = self.git(options)?;
        commit(&git, &git.run_on_text(&["mktree"], "")?, None, "Nothing")
    }

    /// A commit of the files as they are now: those that are tracked, and all others that are not ignored.
    pub fn working_state(&self, parent: &str, options: &Options) -> Result<WorkingState> {
        // The index tells git which files it need not read.
        copy_index(&self.checkout.git_dir, &self.folder).at("copy the index to", &self.folder)?;
        let git = self.git(options)?.with_files_in(&self.checkout.root);
        let unfiltered = Self::unfiltered_changes(&git)?;
        // Not `git add`, which would start git in each submodule, with the submodule's config.
        let changed = ["diff-files", "-z", "--name-only", "--ignore-submodules=dirty"];
        let untracked = ["ls-files", "-z", "--others", "--exclude-standard"];
        for listing in [changed, untracked] {
            let paths = git.output_on_text(&listing, "")?;
            git.run_on_file(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], paths)?;
        }
        Ok(WorkingState { commit: self.commit_index(&git, parent, "Uncommitted work")?, unfiltered })
    }

    fn unfiltered_changes(git: &Git) -> Result<Vec<String>> {
        let filtered = [":(exclude,attr:!filter)", ":(exclude,attr:-filter)", ":(exclude,attr:filter)"];
        let listed = git.run_within(SLOW, &[&["ls-files", "-z", "--modified", "--"][..], &filtered].concat())?;
        Ok(listed.split_terminator('\0').map(str::to_owned).collect())
    }

    /// A commit that is `parent` but for these paths.
    pub fn replace(&self, parent: &str, files: &[Replacement], message: &str, options: &Options) -> Result<String> {
        let git = self.git(options)?;
        let mut sources = String::new();
        let mut written = Vec::new();
        for Replacement { path, content } in files {
            if let Some((mode, source)) = content {
                sources += &format!("{source}\n");
                written.push((path, mode));
            }
        }
        let ids = git.run_on_text(&["hash-object", "-w", "--no-filters", "--stdin-paths"], &sources)?;

        let mut entries = Vec::new();
        let mut add_entry = |mode: u32, id: &str, path: &[u8]| {
            entries.extend([format!("{mode:o} {id}\t").as_bytes(), path, b"\0"].concat());
        };
        // Mode 0 removes a path. Removals come first, since a folder may take a file's place.
        let no_object = "0".repeat(parent.len());
        for file in files {
            add_entry(0, &no_object, &file.path);
        }
        for ((path, mode), id) in written.into_iter().zip(ids.lines()) {
            add_entry(*mode, id, path);
        }
        let list = self.folder.join("replacements");
        let input = fs::write(&list, entries).and_then(|()| File::open(&list)).at("write", &list)?;
        git.run_within(SLOW, &["read-tree", parent])?;
        git.run_on_file(&["update-index", "-z", "--index-info"], input)?;
        self.commit_index(&git, parent, message)
    }

    /// The index goes, or a later diff would heed the `.gitattributes` in it, by which a change could hide its text.
    fn commit_index(&self, git: &Git, parent: &str, message: &str) -> Result<String> {
        let tree = git.run_within(SLOW, &["write-tree", "--missing-ok"])?;
        let index = self.folder.join("index");
        if index.exists() {
            fs::remove_file(&index).at("remove", index)?;
        }
        commit(git, &tree, Some(parent), message)
    }

    /// One line for each file that differs: what became of it, and its path.
    pub fn files_changed(&self, before: &str, after: &str, options: &Options) -> Result<String> {
        self.diff(&["--name-status", before, after], options)
    }

    /// It names a binary file without showing it.
    pub fn write_patch(&self, before: &str, after: &str, file: &Utf8Path, options: &Options) -> Result<()> {
        self.diff(&["--patch", CONTEXT, &format!("--output={file}"), before, after], options).map(drop)
    }

    fn diff(&self, words: &[&str], options: &Options) -> Result<String> {
        // A reviewer should see a name as it is to give it back.
        let command = ["-c", "core.quotePath=false", "diff-tree", "-r", "--find-renames"];
        self.git(options)?.run_within(SLOW, &[&command, words].concat())
    }

    /// `None` where that state has no such file.
    pub fn lines_in(&self, commit: &str, path: &str, options: &Options) -> Option<usize> {
        let git = self.git(options).ok()?;
        let content = git.output_on_text(&["cat-file", "blob", &format!("{commit}:{path}")], "").ok()?;
        Some(io::BufReader::new(content).split(b'\n').map_while(io::Result::ok).count())
    }

    /// Holds the objects that the repository lacks.
    pub fn objects(&self) -> Utf8PathBuf {
        self.folder.join("objects")
    }

    fn git<'a>(&self, options: &'a Options) -> Result<Git<'a>> {
        Git::on_own(&self.folder, &self.checkout, options)
    }
}

fn commit(git: &Git, tree: &str, parent: Option<&str>, message: &str) -> Result<String> {
    let mut words = vec!["commit-tree", "-m", message, tree];
    if let Some(parent) = parent {
        words.extend(["-p", parent]);
    }
    git.run(&words)
}
