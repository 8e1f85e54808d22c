//! The folders that any worker has ever been allowed to write. No program in one is started outside a sandbox.

use std::io::{self, Write};

use camino::{Utf8Path, Utf8PathBuf};

use crate::{Options, files, text};

/// One JSON string a line. It only grows, since a planted program outlasts the task that `prune` deletes.
const FILE: &str = "written-folders";
/// Variables that list where programs load code from. A trailing `*` matches any ending.
const CODE_PATHS: &[&str] = &[
    "BASH_ENV",
    "DYLD_*",
    "ENV",
    "GCONV_PATH",
    "GIT_EXEC_PATH",
    "LD_AUDIT",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "NODE_PATH",
    "PERL5LIB",
    "PYTHONHOME",
    "PYTHONPATH",
    "RUBYLIB",
    "ZDOTDIR",
];
/// Variables that can name a module, which is then sought from the working folder.
const PRELOADING_OPTIONS: &[&str] = &["BUN_OPTIONS", "NODE_OPTIONS"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Written {
    folders: Vec<Utf8PathBuf>,
}

impl Written {
    pub fn path(options: &Options) -> Utf8PathBuf {
        options.state_dir.join(FILE)
    }

    pub fn load(options: &Options) -> Self {
        let listed = files::read_text(&Self::path(options)).unwrap_or_default();
        let mut folders: Vec<Utf8PathBuf> = listed.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        folders.push(options.worktrees_folder());
        Self { folders }
    }

    /// Counts more folders, without recording them.
    #[must_use]
    pub fn and<'a>(mut self, folders: impl IntoIterator<Item = &'a Utf8Path>) -> Self {
        self.folders.extend(folders.into_iter().map(Utf8Path::to_owned));
        self
    }

    /// Call it before a worker starts, with the resolved folders that it may write.
    pub fn record<'a>(options: &Options, folders: impl IntoIterator<Item = &'a Utf8Path>) -> io::Result<()> {
        let known = Self::load(options);
        for folder in folders.into_iter().filter(|folder| !known.holds(folder)) {
            files::create_private_dir(&options.state_dir)?;
            // The newline comes first, so that a line which a full disk cut short spoils no other.
            let line = format!("\n{}", text::json(&folder));
            files::private_file().append(true).open(Self::path(options))?.write_all(line.as_bytes())?;
        }
        Ok(())
    }

    /// Whether a worker could have written this file, or any symlink on the way to it.
    pub fn covers(&self, path: &Utf8Path) -> bool {
        let mut holds_a_link = false;
        let real = files::follow_links(path, |link, _| holds_a_link |= self.holds(link));
        holds_a_link || self.holds(&real.unwrap_or_else(|| files::resolve(path)))
    }

    /// Whether a variable would make a program that starts in the project load code that a worker could have written.
    pub fn loads_from_here(&self, name: &str, value: &str) -> bool {
        if PRELOADING_OPTIONS.contains(&name) {
            return ["--require", "--import", "loader", "--preload", "-r "].iter().any(|option| value.contains(option));
        }
        let is_suspect = |entry: &str| !Utf8Path::new(entry).is_absolute() || self.covers(entry.as_ref());
        text::fits_any(CODE_PATHS, name) && !value.is_empty() && value.split([':', ' ']).any(is_suspect)
    }

    fn holds(&self, real: &Utf8Path) -> bool {
        self.folders.iter().any(|folder| files::contains(folder, real))
    }
}
