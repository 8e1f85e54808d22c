//! The files on the host from which Cempala's own sandbox starts.

use std::io::{self, Write};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::launch::Launch;
use super::view::Content;
use super::{Mechanism, View};
use crate::repo::Substitution;
use crate::{files, text};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Layers {
    pub launch: Launch,
    pub files: Vec<File>,
    /// The user's home, resolved.
    pub home: Utf8PathBuf,
    /// The run's temporary folder, as the host sees it.
    pub temporary: Utf8PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct File {
    path: Utf8PathBuf,
    text: String,
    is_script: bool,
}

impl File {
    pub fn text(path: Utf8PathBuf, text: String) -> Self {
        Self { path, text, is_script: false }
    }

    pub fn script(path: Utf8PathBuf, text: String) -> Self {
        Self { path, text, is_script: true }
    }

    fn create(&self) -> io::Result<()> {
        files::create_private_dir(self.path.parent().unwrap_or(&self.path))?;
        #[cfg_attr(windows, expect(unused_mut))]
        let mut options = files::private_file();
        #[cfg(unix)]
        if self.is_script {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o700);
        }
        options.open(&self.path)?.write_all(self.text.as_bytes())
    }
}

impl Layers {
    pub fn commands_home(folder: &Utf8Path) -> Utf8PathBuf {
        folder.join("home")
    }

    pub fn program_home(folder: &Utf8Path) -> Utf8PathBuf {
        folder.join("program-home")
    }

    /// Gives commands their own git folders. The program sees the same, and cannot write to them.
    pub fn substitute(&mut self, substitutions: &[Substitution]) {
        for Substitution { path, source, is_writable } in substitutions {
            // Such a mount only keeps a folder from being renamed.
            let is_pin = path == source;
            // A repository in a hidden or protected folder must not open that folder up again.
            match self.launch.commands.mount_of(path).map(|mount| &mount.content) {
                Some(Content::Hidden) => continue,
                Some(Content::ReadOnly(_)) if is_pin && *is_writable => continue,
                _ => {}
            }
            let read_only = Content::ReadOnly(source.clone());
            let for_commands = if *is_writable { Content::Writable(source.clone()) } else { read_only.clone() };
            // A pin must not take its folder from the program's file tools.
            let for_program = if is_pin { for_commands.clone() } else { read_only };
            self.launch.commands.add(path, for_commands);
            // A program that may read everything can write nothing of the project's anyway.
            if !self.launch.program_view.shows("/".into()) {
                self.launch.program_view.add(path, for_program);
            }
            // No hook comes back from a stand-in, so writing one should fail where the worker can see it.
            let hooks = source.join("hooks");
            if !is_pin && hooks.is_dir() && !hooks.is_symlink() {
                self.launch.commands.add(&path.join("hooks"), Content::ReadOnly(hooks));
            }
        }
    }

    /// Without mounts, commands use the real git folder, which may lie outside the folders that they can write.
    pub fn open_git_folder(&mut self, folder: &Utf8Path) {
        if self.launch.policy.is_read_only() {
            self.launch.commands.show(folder);
        } else {
            self.launch.commands.show_writable(folder);
        }
    }

    /// `named_files` are those that the config refers to, such as the user's ignore rules.
    pub fn give_git_config(&mut self, config: String, named_files: &[Utf8PathBuf]) {
        self.files.push(File::text(Self::commands_home(&self.launch.folder).join(".gitconfig"), config));
        for file in named_files {
            let real = files::resolve(file);
            if real.is_file() && !self.launch.policy.is_denied(&real) {
                self.launch.commands.show(file);
            }
        }
    }

    pub fn create(&self) -> io::Result<()> {
        let folder = &self.launch.folder;
        let commands_home = Self::commands_home(folder);
        let program_home = Self::program_home(folder);
        for own in [&commands_home, &program_home, &self.launch.sockets_folder(), &folder.join("root")] {
            files::create_private_dir(own)?;
        }
        // It must be new: in a shared /tmp, a folder that is there already is somebody else's.
        std::fs::create_dir(&self.temporary)?;
        files::make_private(&self.temporary)?;
        self.files.iter().try_for_each(File::create)?;
        if self.launch.mechanism == Mechanism::Landlock {
            self.link_into(&commands_home, &self.launch.commands)?;
            self.link_into(&program_home, &self.launch.program_view)?;
        }
        File::text(Launch::file(folder), text::json(&self.launch)).create()
    }

    /// Without mounts, what a view shows of the user's home is put in the throwaway one as links.
    fn link_into(&self, throwaway_home: &Utf8Path, view: &View) -> io::Result<()> {
        for mount in view.mounts().iter().filter(|mount| !mount.path.starts_with(&self.launch.folder)) {
            let Ok(below_home) = mount.path.strip_prefix(&self.home) else { continue };
            let target = match &mount.content {
                Content::ReadOnly(source) | Content::Writable(source) => source,
                Content::CopyOnWrite | Content::Link(_) => &mount.path,
                Content::Hidden => continue,
            };
            let link = throwaway_home.join(below_home);
            let is_inside_a_link = link.ancestors().take_while(|it| *it != throwaway_home).any(Utf8Path::is_symlink);
            if !is_inside_a_link && !link.exists() {
                files::create_private_dir(link.parent().unwrap_or(throwaway_home))?;
                files::link(target, &link)?;
            }
        }
        Ok(())
    }
}
