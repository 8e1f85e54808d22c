//! What is done on the host before a confined run starts, and after its processes are gone.

use std::ffi::OsString;
use std::io;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::launch::Launch;
use super::layers::Layers;
use super::protected::Protected;
use super::{Explainer, Mechanism, Policy};
use crate::repo::{self, GitGuard, Scope};
use crate::{Options, files, text};

/// All of the user's environment that Cempala's own use of git needs.
const GIT_VARIABLES: &[&str] =
    &["PATH", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "DEVELOPER_DIR"];
const MOST_DISCARDED_FILES: usize = 5;

#[derive(Serialize, Deserialize)]
pub(crate) struct Setup {
    policy: Policy,
    user: User,
    /// `None` where the CLI's own sandbox holds the run.
    layers: Option<Layers>,
}

/// The user's options, without the secrets in their environment, so that they can be kept on disk.
#[derive(Clone, Serialize, Deserialize)]
struct User {
    home: Utf8PathBuf,
    state_dir: Utf8PathBuf,
    env: Vec<(String, String)>,
}

/// What [`finish`] needs. It is kept on disk, so that whoever settles a lost run can finish it.
#[derive(Serialize, Deserialize)]
struct Unfinished {
    policy: Policy,
    user: User,
    git: GitGuard,
    protected: Vec<Protected>,
    temporary: Option<Utf8PathBuf>,
}

/// What a finished run's task should say.
#[derive(Default)]
pub(crate) struct Aftermath {
    pub notes: Vec<String>,
    pub denied_actions: Vec<String>,
    /// Those that a look at the working tree would miss.
    pub changed_files: Vec<String>,
    /// Why the sandbox could not be made, in which case its program never started.
    pub failure: Option<String>,
}

impl Setup {
    /// For a run in a sandbox that another program makes, such as the agent's own CLI.
    pub fn for_vendor(policy: Policy, options: &Options) -> Self {
        let env = GIT_VARIABLES.iter().filter_map(|name| Some(((*name).to_owned(), options.var(name)?.to_owned())));
        let user = User { home: options.home.clone(), state_dir: options.state_dir.clone(), env: env.collect() };
        Self { policy, user, layers: None }
    }

    pub(super) fn for_layers(layers: Layers, options: &Options) -> Self {
        let policy = layers.launch.policy.clone();
        Self { layers: Some(layers), ..Self::for_vendor(policy, options) }
    }

    pub(super) fn folder(run_folder: &Utf8Path) -> Utf8PathBuf {
        run_folder.join("sandbox")
    }

    /// Call it before the program starts, and then [`finish`] and [`clear_up`] however the run ends.
    pub fn apply(&self, run_folder: &Utf8Path, task_id: &str) -> io::Result<()> {
        let options = self.user.options();
        let private = git_folder(run_folder);
        files::create_private_dir(&private)?;
        files::create_private_dir(&Self::folder(run_folder))?;
        let mut layers = self.layers.clone();
        let has_mounts = layers.as_ref().is_some_and(|layers| layers.launch.mechanism == Mechanism::Namespaces);
        let Policy { cwd, writable, .. } = &self.policy;
        let git =
            GitGuard::prepare(&Scope { cwd, writable, private: &private, has_mounts, task_id, options: &options })?;
        if let Some(layers) = &mut layers {
            self.add_git_to(layers, &git, &options)?;
        }
        let unfinished = Unfinished {
            policy: self.policy.clone(),
            user: self.user.clone(),
            git,
            protected: self.policy.protected.iter().map(|path| Protected::record(path)).collect(),
            temporary: layers.as_ref().map(|layers| layers.temporary.clone()),
        };
        files::write_atomically(&Unfinished::file(run_folder), text::json(&unfinished).as_bytes())?;
        layers.as_ref().map_or(Ok(()), Layers::create)
    }

    /// Shows commands the git folders that the guard has made for them, and the user's git config.
    fn add_git_to(&self, layers: &mut Layers, git: &GitGuard, options: &Options) -> io::Result<()> {
        layers.substitute(git.mounts());
        if let Some(sharing) = &self.policy.worktree
            && layers.launch.mechanism == Mechanism::Namespaces
        {
            super::worktree::prepare(sharing)?;
            layers.substitute(&git.mounts_over_secrets(sharing, options)?);
        }
        if let Some(checkout) = self.second_place_of_worktree() {
            layers.substitute(&git.mounts_away_from(checkout)?);
        }
        if let Some(folder) = git.folder_to_open() {
            layers.open_git_folder(folder);
        }
        let (config, named_files) = repo::user_config_for_worker(&self.policy.cwd, options);
        layers.give_git_config(config, &named_files);
        Ok(())
    }

    /// The checkout's path, if commands find the run's worktree there.
    pub fn second_place_of_worktree(&self) -> Option<&Utf8Path> {
        Some(&self.layers.as_ref()?.launch.commands.alias.as_ref()?.path)
    }

    /// Whether the run can change no file at all, so that every change during it is somebody else's.
    pub fn is_read_only(&self) -> bool {
        self.policy.is_read_only()
    }

    /// `env` is the program's environment.
    pub fn explainer(&self, env: &[(OsString, OsString)]) -> Explainer {
        let home = files::resolve(&self.user.home);
        let variables = env.iter().filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?)));
        let hidden = variables.filter(|(name, value)| self.policy.hides_variable(name, value));
        let mut explainer = Explainer {
            policy: self.policy.clone(),
            view: None,
            entries: None,
            toolchains: Vec::new(),
            commands_home: home.clone(),
            home,
            hidden_variables: hidden.map(|(name, _)| name.to_owned()).collect(),
        };
        if let Some(Layers { launch, .. }) = &self.layers {
            explainer.view = Some(launch.commands.clone());
            explainer.entries = Some(Launch::entries_file(&launch.folder));
            explainer.commands_home = Layers::commands_home(&launch.folder);
        } else {
            let toolchains = super::toolchains::of_user(&self.user.options());
            explainer.toolchains = toolchains.iter().map(|(path, _)| files::resolve(path)).collect();
        }
        explainer
    }
}

impl User {
    fn options(&self) -> Options {
        let mut options = Options::new(&self.home);
        options.state_dir = self.state_dir.clone();
        options.env = self.env.iter().map(|(name, value)| (name.into(), value.into())).collect();
        options
    }
}

impl Unfinished {
    fn file(run_folder: &Utf8Path) -> Utf8PathBuf {
        Setup::folder(run_folder).join("unfinished.json")
    }

    fn read(run_folder: &Utf8Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(Self::file(run_folder)).ok()?).ok()
    }
}

/// What the guard takes out of a repository it keeps beside this, so it is not in the sandbox's own folder.
fn git_folder(run_folder: &Utf8Path) -> Utf8PathBuf {
    run_folder.join("git")
}

/// Brings the worker's git work back, and disarms what it left. No process of the run may be alive. It does nothing
/// for a run that had no sandbox, or that has been cleared up.
pub(crate) fn finish(run_folder: &Utf8Path) -> Aftermath {
    let Some(unfinished) = Unfinished::read(run_folder) else { return Aftermath::default() };
    let folder = Setup::folder(run_folder);
    let git = unfinished.git.finish(&unfinished.user.options());
    let mut aftermath = Aftermath { notes: git.notes, changed_files: git.changed_files, ..Aftermath::default() };
    aftermath.failure = files::read_text(&Launch::failure_file(&folder)).ok().filter(|cause| !cause.is_empty());
    aftermath.notes.extend(files::read_text(&Launch::note_file(&folder)).ok());
    aftermath.notes.extend(unfinished.policy.worktree.as_ref().and_then(super::worktree::changes_note));
    aftermath.notes.extend(unfinished.protected.iter().filter_map(|file| file.settle(&unfinished.policy)));
    for file in discarded_files(&Layers::commands_home(&folder)) {
        aftermath.denied_actions.push(format!("writing ~/{file} (it went to a throwaway home)"));
    }
    if !aftermath.denied_actions.is_empty() {
        let options = format!("writable_folders{}", unfinished.policy.and_write_access());
        aftermath.notes.push(format!("Files written elsewhere in home were discarded; {options} would keep them."));
    }
    aftermath
}

/// Removes the sandbox's files, which can be many.
pub(crate) fn clear_up(run_folder: &Utf8Path) {
    if !git_folder(run_folder).exists() {
        return;
    }
    let temporary = Unfinished::read(run_folder).and_then(|unfinished| unfinished.temporary);
    // First, so that nothing is finished from a folder that is half gone.
    let _never_written = std::fs::remove_file(Unfinished::file(run_folder));
    for folder in temporary.into_iter().chain([git_folder(run_folder), Setup::folder(run_folder)]) {
        if let Err(cause) = files::remove_tree(&folder) {
            tracing::warn!("cannot remove {folder}: {cause}");
        }
    }
}

/// What a worker wrote in its throwaway home as if to keep it. Tools' hidden files and folders are not that.
fn discarded_files(home: &Utf8Path) -> Vec<String> {
    let is_for_people = |name: &str| (!name.starts_with('.') && name != "go") || [".bashrc", ".zshrc"].contains(&name);
    let mut found = Vec::new();
    let mut folders = vec![home.to_owned()];
    while found.len() < MOST_DISCARDED_FILES
        && let Some(folder) = folders.pop()
    {
        for entry in folder.read_dir_utf8().into_iter().flatten().flatten().filter(|it| is_for_people(it.file_name())) {
            let Ok(metadata) = entry.metadata() else { continue };
            let is_mount_point = metadata.len() == 0 && metadata.permissions().readonly();
            if metadata.is_dir() {
                folders.push(entry.into_path());
            } else if metadata.is_file() && !is_mount_point {
                let name = entry.path().strip_prefix(home).unwrap_or(entry.path());
                found.push(text::clip(name.as_str(), 120).replace(char::is_control, " "));
            }
        }
    }
    found.truncate(MOST_DISCARDED_FILES);
    found
}
