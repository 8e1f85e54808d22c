//! The way in for a program that has no setting for one: every shell that it can start is a wrapper.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::Sandbox;
use crate::files;
use crate::sandbox::{Mechanism, quote};

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "fish"];
/// Programs start these by their full paths, whatever the PATH says.
const SYSTEM_FOLDERS: [&str; 3] = ["/bin", "/usr/bin", "/usr/local/bin"];
/// Where the program has the real shells. A `#!` line cannot hold a long path or a space.
const REAL_SHELLS: &str = "/.real-shells";

impl Sandbox {
    /// Puts a wrapper first on the program's PATH, and with namespaces also over each shell's own file. Gives the path of
    /// a real shell, as the program sees it.
    pub fn wrap_shells(&mut self) -> Utf8PathBuf {
        let shell = self.launch.shell.clone();
        for (name, real) in [("bash", shell.as_str()), ("sh", "/bin/sh")] {
            // Some programs would wait for whatever a command has left in the background.
            let body = format!("exec {} {} \"$@\"", self.way_in_until_exit(), quote(real));
            self.add_to_program_path(name, &body);
        }
        self.program_variables.insert("SHELL".into(), self.wrapped_shell().into());
        self.set_command_variable("SHELL", Some(shell.as_str()));
        if self.launch.mechanism == Mechanism::Landlock {
            return shell;
        }

        // Commands see the real file at whichever path the wrapper was started by.
        let wrapper = self.add_script("any-shell", &format!("exec {} \"$0\" \"$@\"", self.way_in()));
        for file in self.shell_files() {
            self.launch.program_view.replace(&file, &wrapper);
        }
        self.interpreter = self.keep_real("sh", "/bin/sh".into());
        self.keep_real("bash", &shell)
    }

    /// The wrapper for the shell that commands run in.
    pub fn wrapped_shell(&self) -> Utf8PathBuf {
        self.program_path_folder().join("bash")
    }

    /// The resolved file of each shell that the program can see.
    fn shell_files(&self) -> BTreeSet<Utf8PathBuf> {
        let folders = self.trusted_path.iter().map(Utf8PathBuf::as_path).chain(SYSTEM_FOLDERS.map(Utf8Path::new));
        let mut shells = BTreeSet::new();
        for file in folders.flat_map(|folder| SHELLS.map(|name| folder.join(name))) {
            if !file.is_file() {
                continue;
            }
            let real = files::resolve(&file);
            // BusyBox is every other program too.
            let is_only_a_shell = real.file_name().is_some_and(|name| name.contains("sh"));
            if is_only_a_shell && self.launch.program_view.shows(&real) {
                shells.insert(real);
            }
        }
        shells
    }

    /// Shows the program a shell at a path that no wrapper covers, and gives that path.
    fn keep_real(&mut self, name: &str, shell: &Utf8Path) -> Utf8PathBuf {
        let path = Utf8Path::new(REAL_SHELLS).join(name);
        self.launch.program_view.replace(&path, &files::resolve(shell));
        path
    }
}
