//! What the program and its commands each see of the file system.

use camino::Utf8Path;

use super::Sandbox;
use crate::repo::{Checkout, Sharing};
use crate::sandbox::layers::{File, Layers};
use crate::sandbox::toolchains::{self, Use};
use crate::sandbox::view::{Alias, Content};
use crate::sandbox::{Mechanism, View};
use crate::written::Written;
use crate::{Options, files};

impl Sandbox {
    /// What the program sees, which starts as what its commands see.
    pub fn program_view(&mut self) -> &mut View {
        &mut self.launch.program_view
    }

    pub fn commands_view(&mut self) -> &mut View {
        &mut self.launch.commands
    }

    /// Shows something of the agent's own, such as its program, to both layers.
    pub fn show(&mut self, path: &Utf8Path) {
        for view in self.both_views() {
            view.show(path);
        }
    }

    /// For a rule of the user's that forbids reading something. The program may still need it, as to sign in.
    pub fn deny_reading(&mut self, path: &Utf8Path) {
        let real = files::resolve(path);
        let mut exists = real.exists();
        if let Some(Sharing { root, checkout, .. }) = self.launch.policy.worktree.clone() {
            // A rule for a file of the checkout's holds for its copy too.
            if let Ok(below) = real.strip_prefix(&checkout)
                && below != ""
            {
                let copy = root.join(below);
                for view in self.both_views() {
                    view.hide(&copy);
                }
                self.launch.policy.hidden.push(copy);
            }
            // What the worktree shares with the checkout is not mounted yet.
            exists |= real.strip_prefix(&root).is_ok_and(|below| checkout.join(below).exists());
        }
        if exists {
            self.launch.commands.hide(&real);
            self.launch.policy.hidden.push(real);
        }
    }

    /// For a rule of the user's that forbids changing something.
    pub fn deny_writing(&mut self, path: &Utf8Path) {
        for view in self.both_views() {
            view.protect(path);
        }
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

    fn both_views(&mut self) -> [&mut View; 2] {
        [&mut self.launch.program_view, &mut self.launch.commands]
    }

    /// Each layer has a home of its own, or a command could put settings where the program looks for them.
    pub(super) fn show_system(&mut self, options: &Options) {
        let homes = [self.program_home(), Layers::commands_home(&self.launch.folder)];
        let mechanism = self.launch.mechanism;
        let temporary = self.temporary.clone();
        let temporary_place = self.temporary_folder().to_owned();
        let user_home = self.home.clone();
        for (view, home) in self.both_views().into_iter().zip(homes) {
            for path in toolchains::SYSTEM {
                view.show(path.as_ref());
            }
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

    pub(super) fn show_toolchains(&mut self, written: &Written, options: &Options) {
        let mut all = toolchains::of_user(options);
        for folder in &self.trusted_path {
            if !self.launch.commands.shows(&files::resolve(folder)) {
                all.extend(toolchains::installation(folder).into_iter().map(|path| (path, Use::Toolchain)));
            }
        }
        for (path, usage) in all {
            let real = files::resolve(&path);
            // It is on the denylist, but its copy holds only the registries.
            let is_npmrc = usage == Use::Settings && path.ends_with(".npmrc");
            if !is_npmrc && !self.may_show(&path, &real, written) {
                continue;
            }
            match usage {
                Use::Settings => self.copy_settings(&path),
                Use::Toolchain => self.show(&path),
                // What the run may write anyway is no cache to it.
                Use::Packages | Use::Cache if self.launch.policy.may_write(&real) => {}
                Use::Packages | Use::Cache => self.show_cache(&path, usage),
            }
        }
    }

    /// `real` is where `path` leads.
    fn may_show(&self, path: &Utf8Path, real: &Utf8Path, written: &Written) -> bool {
        // A worker could have made it a link to anywhere.
        let is_suspect = real != path && written.covers(path);
        let is_too_wide = self.home.starts_with(real) || self.launch.folder.starts_with(real);
        !is_suspect && !is_too_wide && !self.launch.policy.is_denied(real)
    }

    fn show_cache(&mut self, path: &Utf8Path, usage: Use) {
        match self.launch.mechanism {
            Mechanism::Namespaces => {
                self.launch.commands.show_copy_on_write(path);
                self.launch.program_view.show(path);
            }
            // Its tool fails if it cannot write there, and does well with an empty one.
            Mechanism::Landlock if usage == Use::Cache => {}
            Mechanism::Landlock => self.show(path),
        }
    }

    /// Shows commands a copy of the file that holds no secret.
    fn copy_settings(&mut self, file: &Utf8Path) {
        let (Some(folder), Some(name)) = (file.parent(), file.file_name()) else { return };
        let place = files::resolve(folder).join(name);
        let copy = self.launch.folder.join(format!("settings/{}", self.files.len()));
        self.files.push(File::text(copy.clone(), toolchains::settings_without_secrets(file)));
        self.launch.commands.follow_links(folder);
        self.launch.commands.add(&place, Content::ReadOnly(copy));
    }

    pub(super) fn show_project(&mut self) {
        let policy = self.launch.policy.clone();
        let helper_files = self.helper.files();
        let system_secrets: Vec<_> =
            toolchains::SYSTEM_SECRETS.iter().map(Utf8Path::new).filter(|path| path.exists()).collect();
        for view in self.both_views() {
            system_secrets.iter().for_each(|path| view.hide(path));
            // Before the project, which can lie inside a denied root, as `~/.codex/worktrees/x` does.
            policy.hidden.iter().for_each(|root| view.hide(root));
            policy.readable.iter().for_each(|path| view.show(path));
            policy.writable.iter().for_each(|folder| view.show_writable(folder));
            // Again, for the denied roots that lie inside the project.
            policy.hidden.iter().for_each(|root| view.hide(root));
            policy.protected.iter().chain(&helper_files).for_each(|file| view.protect(file));
        }
        match self.launch.mechanism {
            Mechanism::Namespaces => self.show_worktree_as_checkout(),
            Mechanism::Landlock => self.show_real_git_folder(),
        }
    }

    fn show_worktree_as_checkout(&mut self) {
        let policy = &self.launch.policy;
        if let Some(worktree) = &policy.worktree
            && let Some(checkout) = policy.second_place_of_worktree()
        {
            self.launch.commands.alias = Some(Alias { path: checkout.to_owned(), of: worktree.root.clone() });
        }
    }

    /// With mounts, commands are given a git folder of their own instead.
    fn show_real_git_folder(&mut self) {
        let policy = &self.launch.policy;
        let Some(checkout) = Checkout::find(&policy.cwd) else { return };
        let is_in_project = policy.readable.iter().any(|folder| checkout.root.starts_with(folder));
        if !is_in_project || policy.is_denied(&checkout.common_dir) {
            return;
        }
        self.launch.commands.show(&checkout.common_dir);
        if !policy.is_read_only() {
            self.launch.commands.show_writable(&checkout.common_dir);
        }
    }
}
