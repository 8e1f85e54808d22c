//! The environments of a sandbox's program and of its commands.

use camino::Utf8PathBuf;

use super::Sandbox;
use crate::sandbox::layers::{File, Layers};
use crate::sandbox::{Mechanism, path_variable, quote, toolchains};
use crate::{Options, files};

/// They name sockets, screens and files of the user's, which commands cannot reach.
const UNREACHABLE_VARIABLES: &[&str] =
    &["DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "TMP", "TEMP", "GIT_CONFIG_GLOBAL"];

impl Sandbox {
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

    /// `path` is the PATH that commands are to have.
    pub(super) fn set_variables(&mut self, path: &[Utf8PathBuf], options: &Options) {
        for name in UNREACHABLE_VARIABLES {
            self.set_command_variable(name, None);
        }
        self.set_commands_path(path, options);
        self.set_program_path();
        self.program_variables.insert("SHELL".into(), self.launch.shell.to_string());
        self.set_temporary_folders();
        if self.launch.mechanism == Mechanism::Landlock {
            self.move_homes(options);
        }
    }

    fn set_commands_path(&mut self, given: &[Utf8PathBuf], options: &Options) {
        let mut folders = given.to_vec();
        folders.extend(toolchains::command_folders(options).filter(|folder| !given.contains(folder)));
        let path = path_variable(&folders);
        self.set_command_variable("PATH", Some(&path));

        // A login shell would otherwise end up with the system's PATH.
        let commands_home = Layers::commands_home(&self.launch.folder);
        for name in [".profile", ".zprofile"] {
            self.files.push(File::text(commands_home.join(name), format!("export PATH={}\n", quote(&path))));
        }
    }

    fn set_program_path(&mut self) {
        let mut folders = vec![self.program_path_folder()];
        folders.extend_from_slice(&self.trusted_path);
        self.program_variables.insert("PATH".into(), path_variable(&folders));
    }

    fn set_temporary_folders(&mut self) {
        let temporary = self.temporary_folder().to_string();
        self.set_command_variable("TMPDIR", Some(&temporary));
        self.set_command_variable("TMPPREFIX", Some(&format!("{temporary}/zsh")));
        self.program_variables.insert("TMPDIR".into(), temporary);

        // A program built on Bun unpacks libraries there and loads them, so commands must not share that folder.
        self.program_variables.insert("BUN_TMPDIR".into(), self.program_home_inside().into());
        self.set_command_variable("BUN_TMPDIR", None);
    }

    /// Without mounts, home is another folder, which holds links to what may be seen.
    fn move_homes(&mut self, options: &Options) {
        let commands_home = Layers::commands_home(&self.launch.folder);
        self.program_variables.insert("HOME".into(), self.program_home().into());
        self.set_command_variable("HOME", Some(commands_home.as_str()));
        for (name, folder) in toolchains::moved_folders(options) {
            if let Ok(below_home) = files::resolve(&folder).strip_prefix(&self.home) {
                self.set_command_variable(name, Some(commands_home.join(below_home).as_str()));
            }
        }
    }

    /// The program's home, as the program sees it.
    fn program_home_inside(&self) -> Utf8PathBuf {
        match self.launch.mechanism {
            Mechanism::Namespaces => self.home.clone(),
            Mechanism::Landlock => self.program_home(),
        }
    }
}
