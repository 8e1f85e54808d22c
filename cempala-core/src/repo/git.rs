//! Starts git so that it runs no program that a repository names.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::TempDir;

use super::{Checkout, read};
use crate::error::IoContext;
use crate::files::create_private_dir;
use crate::subprocess::{self, Finished};
use crate::written::Written;
use crate::{Error, Options, Result};

/// A FIFO in place of a config file would make git wait for ever.
const QUICK: Duration = Duration::from_secs(20);
/// For commands that write or delete a whole working tree.
pub(super) const SLOW: Duration = Duration::from_secs(600);

const USUAL_PLACES: &[&str] = if cfg!(windows) {
    &[r"C:\Program Files\Git\cmd"]
} else {
    &["/usr/bin", "/usr/local/bin", "/opt/homebrew/bin", "/run/current-system/sw/bin"]
};
const INHERITED: &[&str] = &[
    "XDG_CONFIG_HOME",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
    "DEVELOPER_DIR",
    "SYSTEMROOT",
];
/// The settings that shape checked-out files. None of them names a program.
const HARMLESS: &str = "^(core\\.(autocrlf|eol|symlinks|filemode|ignorecase|precomposeunicode|longpaths|excludesfile|\
                        attributesfile|sparsecheckout|sparsecheckoutcone))$";

/// Git, in one checkout.
pub(super) struct Git<'a> {
    program: Utf8PathBuf,
    checkout: Checkout,
    options: &'a Options,
    /// Tell git where its folders and files are, so that it does not look for them.
    places: Vec<(&'static str, Utf8PathBuf)>,
    /// Variables that override config. Unlike `-c`, they take any key as it is.
    overrides: Vec<(String, String)>,
    /// Stands in for the repository's git folder.
    stand_in: Option<TempDir>,
}

impl<'a> Git<'a> {
    /// Git on the real repository, with hooks off. Only for commands that read no file of the working tree,
    /// as those would run filters.
    pub(super) fn new(checkout: &Checkout, options: &'a Options) -> Result<Self> {
        Self::plain(find(checkout, options)?, checkout.clone(), options).without_hooks()
    }

    /// Like `new`, but git is told the git folder. So it works with no working tree, and heeds no `.git` file.
    pub(super) fn on_real(checkout: &Checkout, options: &'a Options) -> Result<Self> {
        let mut git = Self::for_reading(checkout, options)?;
        // The user's own git may hold a ref for a moment.
        for key in ["core.filesRefLockTimeout", "reftable.lockTimeout"] {
            git.overrides.push((key.into(), "3000".into()));
        }
        git.without_hooks()
    }

    /// Like `new`, with the same program. A search from a submodule or a copy could find one in this working tree.
    pub(super) fn for_other(&self, checkout: &Checkout) -> Result<Self> {
        Self::plain(self.program.clone(), checkout.clone(), self.options).without_hooks()
    }

    /// Like `on_real`, for commands that write nothing and so start no hook. It spares a call to read the config.
    pub(super) fn for_reading(checkout: &Checkout, options: &'a Options) -> Result<Self> {
        let mut git = Self::plain(find(checkout, options)?, checkout.clone(), options);
        git.places.push(("GIT_DIR", checkout.git_dir.clone()));
        Ok(git)
    }

    /// The same git on a git folder whose config Cempala wrote. It reads none of the user's.
    pub(super) fn on_copy(&self, git_dir: &Utf8Path) -> Self {
        let mut git = Self::plain(self.program.clone(), Checkout::bare(git_dir), self.options);
        git.places.push(("GIT_DIR", git_dir.into()));
        git.places.extend(["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"].map(|name| (name, "/dev/null".into())));
        git
    }

    /// The same for a folder that goes with `checkout`, whose own git folder is not looked at.
    pub(super) fn on_own(git_dir: &Utf8Path, checkout: &Checkout, options: &'a Options) -> Result<Self> {
        Ok(Self::plain(find(checkout, options)?, checkout.clone(), options).on_copy(git_dir))
    }

    /// Gives a working tree to git on a folder of Cempala's.
    pub(super) fn with_files_in(mut self, root: &Utf8Path) -> Self {
        self.checkout.root = root.into();
        self.places.push(("GIT_WORK_TREE", root.into()));
        self
    }

    pub(super) fn harmless_settings(&self) -> Result<Vec<(String, String)>> {
        self.config(HARMLESS)
    }

    /// Git on another index file, with every filter off. Writing an index reads the files that may have changed.
    pub(super) fn on_index(mut self, index: &Utf8Path) -> Result<Self> {
        for (key, _) in self.config("^filter\\..+\\.(clean|smudge|process|required)$")? {
            self.overrides.push((key, String::new()));
        }
        self.places.extend([("GIT_INDEX_FILE", index.into()), ("GIT_WORK_TREE", self.checkout.root.clone())]);
        Ok(self)
    }

    fn plain(program: Utf8PathBuf, checkout: Checkout, options: &'a Options) -> Self {
        Self { program, checkout, options, places: Vec::new(), overrides: Vec::new(), stand_in: None }
    }

    fn without_hooks(mut self) -> Result<Self> {
        // Newer versions of git also take hooks from config, and turn them off by name or by event.
        let hooks = self.config("^hook\\..+\\.event$")?;
        let events = ["hook.reference-transaction", "hook.post-index-change"];
        let hooks = hooks.iter().filter_map(|(key, _)| key.strip_suffix(".event")).chain(events);
        self.overrides.extend(hooks.map(|hook| (format!("{hook}.enabled"), "false".into())));
        Ok(self)
    }

    /// Git on this checkout's files, index and objects, with `commit` as `HEAD`, but reading no config file.
    /// It knows no filter, hook or remote, however the repository is set up or changed meanwhile.
    pub(super) fn without_config(mut self, commit: &str) -> Result<Self> {
        self.overrides = self.config(HARMLESS)?;
        // The state folder, because workers can write to the system's temporary one.
        let parent = &self.options.state_dir;
        self.stand_in = Some(self.make_stand_in(parent, commit).at("create a folder in", parent)?);
        Ok(self)
    }

    fn make_stand_in(&self, parent: &Utf8Path, commit: &str) -> io::Result<TempDir> {
        create_private_dir(parent)?;
        let stand_in = TempDir::with_prefix_in("git-", parent)?;
        let folder = stand_in.path();
        fs::create_dir(folder.join("refs"))?;
        fs::create_dir(folder.join("info"))?;
        fs::write(folder.join("HEAD"), commit)?;
        if commit.len() == 64 {
            fs::write(folder.join("config"), "[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat=sha256\n")?;
        }
        let Checkout { git_dir, common_dir, .. } = &self.checkout;
        for (from, file) in
            [(common_dir, "info/exclude"), (common_dir, "info/attributes"), (git_dir, "info/sparse-checkout")]
        {
            if let Some(bytes) = read::bytes(from.join(file)) {
                fs::write(folder.join(file), bytes)?;
            }
        }
        Ok(stand_in)
    }

    /// The settings whose keys match.
    fn config(&self, pattern: &str) -> Result<Vec<(String, String)>> {
        let found = self.ask(&["config", "-z", "--get-regexp", pattern])?.unwrap_or_default();
        let settings = found.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
        Ok(settings.map(|(key, value)| (key.into(), value.into())).collect())
    }

    /// Runs a command whose exit code 1 means "no".
    pub(super) fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        let finished = self.execute(args, Stdio::null(), QUICK)?;
        if finished.status.is_some_and(|status| status.code() == Some(1)) {
            return Ok(None);
        }
        self.require_success(args, finished).map(Some)
    }

    pub(super) fn run(&self, args: &[&str]) -> Result<String> {
        self.run_within(QUICK, args)
    }

    pub(super) fn run_within(&self, limit: Duration, args: &[&str]) -> Result<String> {
        let finished = self.execute(args, Stdio::null(), limit)?;
        self.require_success(args, finished)
    }

    pub(super) fn run_on_text(&self, args: &[&str], input: &str) -> Result<String> {
        self.run_on_file(args, self.file_holding(input)?)
    }

    /// Gives the output as a nameless file, since it may be large and need not be text.
    pub(super) fn output_on_text(&self, args: &[&str], input: &str) -> Result<File> {
        let input = self.file_holding(input)?;
        let mut output = self.file_holding("")?;
        let finished = subprocess::run_into(self.command().args(args), input.into(), &output, &self.options.home, SLOW);
        self.require_success(args, finished.at(&doing(args), &self.checkout.root)?)?;
        output.rewind().at("read a file in", &self.options.state_dir)?;
        Ok(output)
    }

    fn file_holding(&self, text: &str) -> Result<File> {
        let folder = &self.options.state_dir;
        let mut file = tempfile::tempfile_in(folder).at("create a file in", folder)?;
        file.write_all(text.as_bytes()).and_then(|()| file.rewind()).at("write a file in", folder)?;
        Ok(file)
    }

    pub(super) fn run_on_file(&self, args: &[&str], input: File) -> Result<String> {
        let finished = self.execute(args, input.into(), SLOW)?;
        self.require_success(args, finished)
    }

    fn execute(&self, args: &[&str], input: Stdio, limit: Duration) -> Result<Finished> {
        let finished = subprocess::run_with_input(self.command().args(args), input, &self.options.home, limit);
        finished.at(&doing(args), &self.checkout.root)
    }

    /// Gives what git printed.
    fn require_success(&self, args: &[&str], finished: Finished) -> Result<String> {
        let cause = match finished.status {
            Some(status) if status.success() => return Ok(finished.stdout),
            Some(_) => &finished.stderr,
            None => "the host took its exit status, by ignoring SIGCHLD or reaping every child",
        };
        Err(Error::invalid_state(format!("cannot {} {}: {cause}", doing(args), self.checkout.root)))
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.checkout.root).env_clear();
        command.envs(INHERITED.iter().filter_map(|name| Some((name, self.options.var(name)?))));
        command.env("HOME", &self.options.home).env("PATH", self.program.parent().unwrap_or(&self.program));
        // No refresh of the user's index, and no transport: a partial clone would fetch with the repository's ssh command.
        command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")]);
        command.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=", "-c", "core.quotePath=true"]);
        command.env("GIT_NO_REPLACE_OBJECTS", "1").envs(self.places.iter().cloned());
        command.env("GIT_CONFIG_COUNT", self.overrides.len().to_string());
        for (number, (key, value)) in self.overrides.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        if let Some(stand_in) = &self.stand_in {
            command.env("GIT_DIR", stand_in.path()).env("GIT_WORK_TREE", &self.checkout.root);
            command.env("GIT_INDEX_FILE", self.checkout.git_dir.join("index"));
            command.env("GIT_OBJECT_DIRECTORY", self.checkout.common_dir.join("objects"));
            command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null")]);
        }
        command
    }
}

/// Completes "cannot ...", before a folder.
fn doing(args: &[&str]) -> String {
    format!("run git {} in", args.first().unwrap_or(&""))
}

/// The first git that no worker could have written, and that is not in a working tree of this repository.
fn find(checkout: &Checkout, options: &Options) -> Result<Utf8PathBuf> {
    let Checkout { root, common_dir, .. } = checkout;
    let main_checkout = match common_dir.parent() {
        Some(parent) if common_dir.ends_with(".git") => parent,
        _ => common_dir,
    };
    let written = Written::load(options).and([root, main_checkout]);

    let on_path = std::env::split_paths(options.var("PATH").unwrap_or_default());
    let on_path = on_path.filter_map(|folder| Utf8PathBuf::try_from(folder).ok());
    for folder in on_path.chain(USUAL_PLACES.iter().map(Utf8PathBuf::from)) {
        let program = folder.join(format!("git{}", std::env::consts::EXE_SUFFIX));
        if folder.is_absolute() && is_executable(&program) && !written.covers(&program) {
            return Ok(program);
        }
    }
    Err(Error::invalid_state("this needs git, and the PATH has none outside the folders that workers may write"))
}

fn is_executable(program: &Utf8Path) -> bool {
    which::which_in_global(program, None::<&str>).is_ok_and(|mut found| found.next().is_some())
}
