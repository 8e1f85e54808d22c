//! Plans a sandbox: what each of its two layers sees, and the scripts that lead from the outer into the inner.

mod shells;

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::helper::{self, Helper};
use super::launch::{AllowedSockets, COMMANDS_SOCKET, Launch, OUTSIDE_SOCKET, Outside, PROGRAMS_OWN};
use super::layers::{File, Layers};
use super::setup::Setup;
use super::toolchains::{self, Use};
use super::view::{Alias, Content};
use super::{Mechanism, Policy, View, quote};
use crate::repo::{Checkout, Sharing};
use crate::written::Written;
use crate::{Options, files};

/// Sockets and screens of the user's desktop, which commands cannot reach.
const DESKTOP_VARIABLES: &[&str] =
    &["DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "TMP", "TEMP", "GIT_CONFIG_GLOBAL"];

/// The folder of scripts that is first on the program's PATH.
const PROGRAM_PATH: &str = "path";

/// A sandbox in the planning. Nothing is written or started until its [`Setup`] is applied.
pub(crate) struct Sandbox {
    launch: Launch,
    helper: Helper,
    files: Vec<File>,
    /// Each script's path and body.
    scripts: Vec<(Utf8PathBuf, String)>,
    /// The shell that runs those, as the program sees it.
    interpreter: Utf8PathBuf,
    /// The user's home, resolved.
    home: Utf8PathBuf,
    /// The run's temporary folder, as the host sees it.
    temporary: Utf8PathBuf,
    /// What the program's environment is given.
    program_variables: BTreeMap<String, String>,
    /// The folders of the PATH that no worker could have written.
    trusted_path: Vec<Utf8PathBuf>,
    pub notes: Vec<String>,
}

/// A command that starts a program in its sandbox.
pub(crate) struct Confined {
    pub words: Vec<String>,
    /// To be laid over the program's environment.
    pub variables: BTreeMap<String, String>,
    pub setup: Setup,
}

impl Sandbox {
    /// `run_folder` is private to the run. `path` is the PATH that its commands are to have.
    pub fn new(
        mechanism: Mechanism,
        policy: Policy,
        run_folder: &Utf8Path,
        path: &[Utf8PathBuf],
        helper: Helper,
        options: &Options,
    ) -> Self {
        let written = Written::load(options).and(policy.writable.iter().map(Utf8PathBuf::as_path));
        let trusted_path: Vec<_> = path.iter().filter(|folder| !written.covers(folder)).cloned().collect();
        let folder = Setup::folder(run_folder);
        let temporary = match mechanism {
            Mechanism::Namespaces => folder.join("tmp"),
            // Commands see its true path, which must be short enough for a socket's.
            Mechanism::Landlock => files::short_temporary_name(options.var("TMPDIR"), &policy.cwd),
        };
        let bash = trusted_path.iter().map(|folder| folder.join("bash")).find(|file| file.is_file());
        let launch = Launch {
            mechanism,
            allowed_sockets: allowed_sockets(mechanism, policy.allow_network),
            policy,
            folder,
            program: Vec::new(),
            program_view: View::default(),
            commands: View::default(),
            variables: DESKTOP_VARIABLES.iter().map(|name| ((*name).to_owned(), None)).collect(),
            shell: bash.unwrap_or_else(|| "/bin/sh".into()),
            outside: Vec::new(),
        };
        let mut sandbox = Self {
            launch,
            helper,
            files: Vec::new(),
            scripts: Vec::new(),
            interpreter: "/bin/sh".into(),
            home: files::resolve(&options.home),
            temporary,
            program_variables: BTreeMap::new(),
            trusted_path,
            notes: Vec::new(),
        };
        sandbox.show_system(options);
        sandbox.show_toolchains(&written, options);
        sandbox.show_project();
        sandbox.set_variables(path, options);
        sandbox.add_way_in();
        sandbox.notes.extend(limits(mechanism, sandbox.launch.allowed_sockets));
        sandbox
    }

    pub fn mechanism(&self) -> Mechanism {
        self.launch.mechanism
    }

    /// The shell that commands run in.
    pub fn shell(&self) -> &Utf8Path {
        &self.launch.shell
    }

    /// The temporary folder, as both layers see it.
    pub fn temporary_folder(&self) -> &Utf8Path {
        match self.launch.mechanism {
            Mechanism::Namespaces => "/tmp".into(),
            Mechanism::Landlock => &self.temporary,
        }
    }

    pub fn temporary_folder_on_host(&self) -> &Utf8Path {
        &self.temporary
    }

    /// The folder that is home to the program, as the host sees it. It is thrown away after the run.
    pub fn program_home(&self) -> Utf8PathBuf {
        Layers::program_home(&self.launch.folder)
    }

    /// The same, as the program sees it.
    fn program_home_inside(&self) -> Utf8PathBuf {
        match self.launch.mechanism {
            Mechanism::Namespaces => self.home.clone(),
            Mechanism::Landlock => self.program_home(),
        }
    }

    /// What the program sees, which starts as what its commands see.
    pub fn program_view(&mut self) -> &mut View {
        &mut self.launch.program_view
    }

    pub fn commands_view(&mut self) -> &mut View {
        &mut self.launch.commands
    }

    /// Shows something of the agent's own, such as its program, to both layers.
    pub fn show(&mut self, path: &Utf8Path) {
        self.both_views().into_iter().for_each(|view| view.show(path));
    }

    /// For a rule of the user's that forbids reading something. The program may still need it, as to sign in.
    pub fn deny_reading(&mut self, path: &Utf8Path) {
        let real = files::resolve(path);
        let mut exists = real.exists();
        if let Some(Sharing { root, checkout, .. }) = self.launch.policy.worktree.clone() {
            // A rule for a file of the checkout's holds for its copy, and what is shared is not mounted yet.
            if let Ok(below) = real.strip_prefix(&checkout)
                && below != ""
            {
                let copy = root.join(below);
                self.both_views().into_iter().for_each(|view| view.hide(&copy));
                self.launch.policy.hidden.push(copy);
            }
            exists |= real.strip_prefix(&root).is_ok_and(|below| checkout.join(below).exists());
        }
        if exists {
            self.launch.commands.hide(&real);
            self.launch.policy.hidden.push(real);
        }
    }

    /// For a rule of the user's that forbids changing something.
    pub fn deny_writing(&mut self, path: &Utf8Path) {
        self.both_views().into_iter().for_each(|view| view.protect(path));
    }

    /// Lets the program read all that the user can. It is for a program whose file tools go through the inner layer.
    pub fn let_program_read_everything(&mut self) {
        let mut view = View::default();
        view.show("/".into());
        view.add(&self.program_home(), Content::Writable(self.program_home()));
        self.launch.program_view = view;
        self.program_variables.remove("HOME");
        self.program_variables.insert("TMPDIR".into(), self.program_home().into());
    }

    /// Gives commands a variable, or with `None` takes it from them.
    pub fn set_command_variable(&mut self, name: &str, value: Option<&str>) {
        self.launch.variables.insert(name.into(), value.map(str::to_owned));
    }

    /// Gives commands the user's value of a variable, where the program is given another.
    pub fn restore_command_variable(&mut self, name: &str, options: &Options) {
        self.launch.variables.entry(name.into()).or_insert_with(|| options.var(name).map(str::to_owned));
    }

    pub fn hide_variables(&mut self, names: impl IntoIterator<Item = String>) {
        self.launch.policy.hidden_variables.extend(names);
    }

    /// The start of a shell command that runs the words after it in the inner layer.
    pub fn way_in(&self) -> String {
        self.helper.line(helper::RELAY, &self.launch.sockets_folder().join(COMMANDS_SOCKET))
    }

    /// The same, for a program that would wait for whatever a command has left in the background.
    pub fn way_in_until_exit(&self) -> String {
        self.helper.line(helper::RELAY_UNTIL_EXIT, &self.launch.sockets_folder().join(COMMANDS_SOCKET))
    }

    /// Adds a shell script that the program can start, and gives its path.
    pub fn add_script(&mut self, name: &str, body: &str) -> Utf8PathBuf {
        let path = self.launch.folder.join("scripts").join(name);
        self.scripts.push((path.clone(), body.to_owned()));
        path
    }

    /// Adds a shell script that the program, and not its commands, finds first under this name. Gives its path.
    pub fn add_to_program_path(&mut self, name: &str, body: &str) -> Utf8PathBuf {
        self.add_script(&format!("{PROGRAM_PATH}/{name}"), body)
    }

    /// Adds a script by which the program starts exactly this command outside the sandbox, and gives its path.
    pub fn add_outside_command(&mut self, name: &str, words: Vec<String>, cwd: &Utf8Path) -> Utf8PathBuf {
        let env = BTreeMap::from([
            ("HOME".into(), self.home.to_string()),
            ("PATH".into(), joined(&self.trusted_path)),
            ("TMPDIR".into(), "/tmp".into()),
        ]);
        let number = self.launch.outside.len();
        self.launch.outside.push(Outside { words, cwd: cwd.to_owned(), env });
        let relay = self.helper.line(helper::RELAY, &self.launch.sockets_folder().join(OUTSIDE_SOCKET));
        self.add_script(name, &format!("exec {relay} {number}"))
    }

    pub fn confine(mut self, program: Vec<String>, options: &Options) -> Confined {
        let folder = self.launch.folder.clone();
        for needed in self.helper.needs() {
            self.launch.program_view.show(&needed);
        }
        // These do not exist yet.
        for own in [folder.join("scripts"), self.launch.sockets_folder()] {
            self.launch.program_view.add(&own, Content::ReadOnly(own.clone()));
        }
        let script = |(path, body)| File::script(path, format!("#!{}\n{body}\n", self.interpreter));
        self.files.extend(self.scripts.into_iter().map(script));
        self.launch.program = program;
        let layers = Layers { launch: self.launch, files: self.files, home: self.home, temporary: self.temporary };
        Confined {
            words: self.helper.words(helper::LAUNCH, &folder),
            variables: self.program_variables,
            setup: Setup::for_layers(layers, options),
        }
    }

    fn program_path_folder(&self) -> Utf8PathBuf {
        self.launch.folder.join("scripts").join(PROGRAM_PATH)
    }

    fn both_views(&mut self) -> [&mut View; 2] {
        [&mut self.launch.program_view, &mut self.launch.commands]
    }

    /// Each layer has a home of its own, or a command could put settings where the program looks for them.
    fn show_system(&mut self, options: &Options) {
        let folder = self.launch.folder.clone();
        let homes = [self.program_home(), Layers::commands_home(&folder)];
        let mechanism = self.launch.mechanism;
        let temporary = self.temporary.clone();
        let temporary_place = self.temporary_folder().to_owned();
        let user_home = self.home.clone();
        for (view, home) in self.both_views().into_iter().zip(homes) {
            toolchains::SYSTEM.iter().for_each(|path| view.show(path.as_ref()));
            view.add(&temporary_place, Content::Writable(temporary.clone()));
            match mechanism {
                Mechanism::Namespaces => {
                    view.follow_links(&options.home);
                    view.add(&user_home, Content::Writable(home));
                }
                Mechanism::Landlock => {
                    // It can lie in one of the system's folders.
                    view.hide(&user_home);
                    view.add(&home, Content::Writable(home.clone()));
                }
            }
        }
    }

    fn show_toolchains(&mut self, written: &Written, options: &Options) {
        let on_path = self.trusted_path.iter().filter(|folder| !self.launch.commands.shows(&files::resolve(folder)));
        let installations: Vec<_> = on_path.flat_map(|folder| toolchains::installation(folder)).collect();
        let mut all = toolchains::of_user(options);
        all.extend(installations.into_iter().map(|path| (path, Use::Toolchain)));
        for (path, usage) in all {
            let real = files::resolve(&path);
            // A worker could have made it a link to anywhere.
            let is_suspect = real != path && written.covers(&path);
            let is_too_wide = self.home.starts_with(&real) || self.launch.folder.starts_with(&real);
            match (usage, self.launch.mechanism) {
                (Use::Settings, _) if path.ends_with(".npmrc") => self.copy_settings(&path),
                _ if is_suspect || is_too_wide || self.launch.policy.is_denied(&real) => {}
                (Use::Settings, _) => self.copy_settings(&path),
                // What the run may write anyway is no cache to it.
                (Use::Packages | Use::Cache, _) if self.launch.policy.may_write(&real) => {}
                (Use::Packages | Use::Cache, Mechanism::Namespaces) => {
                    self.launch.commands.show_copy_on_write(&path);
                    self.launch.program_view.show(&path);
                }
                // Its tool fails if it cannot write there, and does well with an empty one.
                (Use::Cache, Mechanism::Landlock) => {}
                (Use::Toolchain | Use::Packages, _) => self.both_views().into_iter().for_each(|view| view.show(&path)),
            }
        }
    }

    fn copy_settings(&mut self, file: &Utf8Path) {
        let (Some(folder), Some(name)) = (file.parent(), file.file_name()) else { return };
        let place = files::resolve(folder).join(name);
        let copy = self.launch.folder.join(format!("settings/{}", self.files.len()));
        self.files.push(File::text(copy.clone(), toolchains::settings_without_secrets(file)));
        self.launch.commands.follow_links(folder);
        self.launch.commands.add(&place, Content::ReadOnly(copy));
    }

    fn show_project(&mut self) {
        let policy = self.launch.policy.clone();
        let helper_files = self.helper.files();
        let system_secrets: Vec<_> =
            toolchains::SYSTEM_SECRETS.iter().map(Utf8Path::new).filter(|it| it.exists()).collect();
        for view in self.both_views() {
            // Before the project, which can lie inside a denied root, as `~/.codex/worktrees/x` does.
            system_secrets.iter().for_each(|path| view.hide(path));
            policy.hidden.iter().for_each(|root| view.hide(root));
            policy.readable.iter().for_each(|path| view.show(path));
            policy.writable.iter().for_each(|folder| view.show_writable(folder));
            policy.hidden.iter().for_each(|root| view.hide(root));
            policy.protected.iter().chain(&helper_files).for_each(|file| view.protect(file));
        }
        if let (Some(worktree), Some(path)) = (&policy.worktree, policy.second_place_of_worktree())
            && self.launch.mechanism == Mechanism::Namespaces
        {
            self.launch.commands.alias = Some(Alias { path: path.to_owned(), of: worktree.root.clone() });
        }
        // With mounts, commands are given a git folder of their own instead.
        if let Some(checkout) = Checkout::find(&policy.cwd).filter(|_| self.launch.mechanism == Mechanism::Landlock) {
            let is_in_project = policy.readable.iter().any(|folder| checkout.root.starts_with(folder));
            if is_in_project && !policy.is_denied(&checkout.common_dir) {
                self.launch.commands.show(&checkout.common_dir);
                if !policy.writable.is_empty() {
                    self.launch.commands.show_writable(&checkout.common_dir);
                }
            }
        }
    }

    fn set_variables(&mut self, path: &[Utf8PathBuf], options: &Options) {
        let more = toolchains::command_folders(options).filter(|folder| !path.contains(folder));
        let path = joined(&path.iter().cloned().chain(more).collect::<Vec<_>>());
        let commands_home = Layers::commands_home(&self.launch.folder);
        // A login shell would otherwise end up with the system's PATH.
        for name in [".profile", ".zprofile"] {
            self.files.push(File::text(commands_home.join(name), format!("export PATH={}\n", quote(&path))));
        }
        self.set_command_variable("PATH", Some(&path));
        let temporary = self.temporary_folder().to_string();
        self.set_command_variable("TMPDIR", Some(&temporary));
        self.set_command_variable("TMPPREFIX", Some(&format!("{temporary}/zsh")));
        self.program_variables.insert("TMPDIR".into(), temporary);
        // A program built on Bun unpacks libraries there and loads them, so commands must not share that folder.
        self.program_variables.insert("BUN_TMPDIR".into(), self.program_home_inside().into());
        self.set_command_variable("BUN_TMPDIR", None);
        if self.launch.mechanism == Mechanism::Namespaces {
            return;
        }
        // Without mounts, home is another folder, which holds links to what may be seen.
        self.program_variables.insert("HOME".into(), self.program_home().into());
        self.set_command_variable("HOME", Some(commands_home.as_str()));
        for (name, folder) in toolchains::moved_folders(options) {
            let moved = files::resolve(&folder).strip_prefix(&self.home).map(|below| commands_home.join(below));
            if let Ok(moved) = moved {
                self.set_command_variable(name, Some(moved.as_str()));
            }
        }
    }

    /// The CLIs run git themselves, and git runs what a repository names. So theirs, too, runs in the inner layer.
    fn add_way_in(&mut self) {
        self.add_to_program_path("git", &format!("exec {} {PROGRAMS_OWN} git \"$@\"", self.way_in()));
        let mut path = vec![self.program_path_folder()];
        path.extend_from_slice(&self.trusted_path);
        self.program_variables.insert("PATH".into(), joined(&path));
        self.program_variables.insert("SHELL".into(), self.launch.shell.to_string());
    }
}

/// What ordinary work this sandbox would stop, and a whole one would not.
fn limits(mechanism: Mechanism, sockets: AllowedSockets) -> Option<String> {
    match mechanism {
        Mechanism::Namespaces if sockets.unix => None,
        Mechanism::Namespaces => Some(
            "Commands could create no Unix sockets: with allow_network, Linux before 6.12 cannot keep them from the \
             desktop's."
                .into(),
        ),
        Mechanism::Landlock => {
            let mut lacking = vec!["/tmp (only $TMPDIR)", "terminals", "the user's npm, pip and build caches"];
            lacking.extend((!sockets.internet).then_some("loopback"));
            lacking.extend((!sockets.unix).then_some("Unix sockets"));
            Some(format!("Commands went without {}. Allow user namespaces for a whole sandbox.", lacking.join(", ")))
        }
    }
}

#[cfg(target_os = "linux")]
fn allowed_sockets(mechanism: Mechanism, allow_network: bool) -> AllowedSockets {
    let landlock = super::linux::LandlockSupport::of_kernel();
    match mechanism {
        Mechanism::Namespaces => {
            let could_reach_host = allow_network && !landlock.abstract_sockets && super::linux::has_abstract_listener();
            AllowedSockets { unix: !could_reach_host, internet: true }
        }
        Mechanism::Landlock => {
            AllowedSockets { unix: landlock.abstract_sockets && landlock.socket_files, internet: allow_network }
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn allowed_sockets(_: Mechanism, allow_network: bool) -> AllowedSockets {
    AllowedSockets { unix: false, internet: allow_network }
}

fn joined(folders: &[Utf8PathBuf]) -> String {
    folders.iter().map(|folder| folder.as_str()).collect::<Vec<_>>().join(":")
}
