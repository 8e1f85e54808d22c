//! Makes each repository that appeared during a run harmless. It keeps its history, and runs nothing.

use std::io;
use std::path::{Path, PathBuf};

use camino::Utf8Path;

use super::hooks::{self, HOOK_NAMES};
use super::log::GuardLog;
use super::repository::{Protection, Repository, Survey, is_git_folder, is_registered, target_of};
use super::stand_in::BORROWED_OBJECTS;
use super::{Run, keys, overlap, state, tree};
use crate::Options;
use crate::files::resolve;
use crate::repo::config::{self, Setting};
use crate::repo::index::Index;
use crate::repo::settings::{self, Loaded};
use crate::repo::{Checkout, read};

/// What git reads or writes in a git folder, beside files named in capitals. A bare repository may share its folder
/// with the user's own files.
const GITS_OWN: &str = "branches commondir config config.worktree gitdir hooks index info lfs logs modules objects \
                        packed-refs rebase-apply rebase-merge refs reftable remotes rr-cache sequencer shallow worktrees";

struct Disarmer<'a> {
    survey: &'a Survey,
    run: &'a Run,
    options: &'a Options,
    log: &'a mut GuardLog,
}

/// `candidates` are the folders that hold a `.git` or a `HEAD`, parents first.
pub(super) fn new_repositories(
    candidates: &[PathBuf],
    survey: &Survey,
    run: &Run,
    options: &Options,
    log: &mut GuardLog,
) {
    let mut disarmer = Disarmer { survey, run, options, log };
    // Git folders first, as a `.git` file is judged by what it points at.
    for folder in candidates.iter().filter(|folder| !is_dot_git(folder) && is_git_folder(folder)) {
        let outcome = disarmer.look_at_git_folder(folder);
        disarmer.tell_if_failed(folder, outcome);
    }
    for dot_git in candidates.iter().map(|folder| folder.join(".git")).filter(|it| tree::is_folder(it)) {
        let outcome = disarmer.look_at_git_folder(&dot_git);
        disarmer.tell_if_failed(&dot_git, outcome);
    }
    // Innermost first, as a submodule's git folder may lie in another's that is about to move.
    for dot_git in candidates.iter().rev().map(|folder| folder.join(".git")) {
        if tree::kind(&dot_git).is_some_and(|kind| !kind.is_dir()) {
            let outcome = disarmer.look_at_pointer(&dot_git);
            disarmer.tell_if_failed(&dot_git, outcome);
        }
    }
}

impl Disarmer<'_> {
    fn look_at_git_folder(&mut self, folder: &Path) -> io::Result<()> {
        if self.is_known(folder) || !is_reached_directly(folder) {
            return Ok(());
        }
        let mut has_taken_out = self.disarm(folder)?;
        let place = if is_dot_git(folder) { folder.parent().unwrap_or(folder) } else { folder };
        if is_dot_git(folder) {
            has_taken_out |= self.take_out_hooks_of_checkout(place)?;
        }
        if has_taken_out {
            overlap::record_disarming(folder, self.options)?;
            overlap::record_disarming(place, self.options)?;
        }
        // A `.git` that is no repository yet would still lend its hooks and config to a later `git init`.
        if has_taken_out || (is_git_folder(folder) && !folder.ancestors().skip(1).any(is_git_folder)) {
            self.log.list(folder);
            let mut note = format!("A new git repository is in {}. It runs no hook or program.", self.log.show(place));
            if has_taken_out {
                note += &format!(" What was taken out of it is kept in {}.", self.log.kept);
            }
            self.log.note(note);
        }
        Ok(())
    }

    fn is_known(&self, folder: &Path) -> bool {
        match self.survey.holding(folder) {
            Some(repository) if repository.protection == Protection::StandIn => repository.is_in_place(),
            _ => self.survey.git_folders.iter().any(|known| known == folder) && !self.was_disarmed(folder),
        }
    }

    fn was_disarmed(&self, folder: &Path) -> bool {
        overlap::was_disarmed(folder, self.run, self.options)
    }

    /// Takes out all that could run a program or lead elsewhere, and says whether there was any.
    fn disarm(&self, folder: &Path) -> io::Result<bool> {
        tree::unlock(folder);
        // These go first, so that no later step follows a link or waits on a FIFO.
        let mut has_taken_out = self.take_out_all(&unlock_and_find_special_files(folder))?;
        has_taken_out |= self.take_out_all(&dangerous_files(folder))?;
        for name in ["config", "config.worktree"] {
            has_taken_out |= self.keep_harmless_settings(&folder.join(name))?;
        }
        has_taken_out |= self.mend_alternates(&folder.join("objects"))?;
        Ok(has_taken_out)
    }

    fn keep_harmless_settings(&self, file: &Path) -> io::Result<bool> {
        if !file.is_file() {
            return Ok(false);
        }
        let settings = settings::in_valid_file(file);
        let is_kept = |setting: &Setting| keys::is_harmless(setting) || self.names_own_checkout(setting, file);
        let kept: Vec<_> = settings.iter().flatten().filter(|setting| is_kept(setting)).cloned().collect();
        if settings.as_ref() == Some(&kept) {
            return Ok(false);
        }
        self.log.take_out(file)?;
        tree::write(file, config::to_text(&kept))?;
        Ok(true)
    }

    /// A submodule's git folder names its checkout, whose `.git` file names it in turn.
    fn names_own_checkout(&self, setting: &Setting, file: &Path) -> bool {
        let Some(git_dir) = file.parent().and_then(Utf8Path::from_path) else { return false };
        let root = resolve(&git_dir.join(&setting.value));
        setting.is("core", "worktree")
            && self.run.can_write(&root)
            && target_of(&root.join(".git")).is_some_and(|target| target == git_dir)
    }

    /// A clone of the project borrows from the stand-in, which is gone. Objects that the run could not see are not
    /// lent, or the next run would be shown them.
    fn mend_alternates(&self, objects: &Path) -> io::Result<bool> {
        let file = objects.join("info/alternates");
        if !tree::exists(&file) {
            return Ok(false);
        }
        let mut lenders = Utf8Path::from_path(objects).map(state::alternates_of).unwrap_or_default();
        let count = lenders.len();
        for lender in &mut lenders {
            if let Some(repository) = self.survey.holding(&lender)
                && lender.ends_with(BORROWED_OBJECTS)
            {
                *lender = repository.common_dir.join("objects");
            }
        }
        lenders.retain(|lender| self.run.can_write(lender) || self.survey.holding(lender).is_some());
        let is_taken_out = lenders.is_empty() || lenders.len() < count;
        if is_taken_out {
            self.log.take_out(&file)?;
        }
        if !lenders.is_empty() {
            tree::write(&file, lenders.iter().map(|lender| state::alternates_line(lender)).collect::<String>())?;
        }
        Ok(is_taken_out)
    }

    /// A relative `core.hooksPath` of the user's finds hooks in any new checkout.
    fn take_out_hooks_of_checkout(&self, root: &Path) -> io::Result<bool> {
        let checkout = Utf8Path::from_path(root).and_then(Checkout::at);
        let loaded = match &checkout {
            Some(checkout) => Loaded::all(checkout, self.options),
            None => Loaded::of_user(None, self.options),
        };
        let mut unwanted = Vec::new();
        for folder in hooks::hook_folders(&loaded, "".into(), self.options).iter().filter(|it| it.is_relative()) {
            let folder = root.join(folder);
            match folder.ancestors().take_while(|above| *above != root).filter(|it| it.is_symlink()).last() {
                Some(link) => unwanted.push(link.to_owned()),
                None => unwanted.extend(HOOK_NAMES.iter().map(|name| folder.join(name))),
            }
        }
        unwanted.retain(|path| {
            let folder = path.parent().and_then(|folder| dunce::canonicalize(folder).ok());
            folder.is_some_and(|folder| self.run.can_write(folder))
        });
        self.take_out_all(&unwanted)
    }

    /// A `.git` file or symlink.
    fn look_at_pointer(&mut self, dot_git: &Path) -> io::Result<()> {
        let target = Utf8Path::from_path(dot_git).and_then(target_of);
        let is_known =
            self.survey.pointers.iter().any(|(file, earlier_target)| file == dot_git && *earlier_target == target);
        let root = dot_git.parent().unwrap_or(dot_git);
        if (is_known && !self.was_disarmed(root)) || !is_reached_directly(dot_git) {
            return Ok(());
        }
        overlap::record_disarming(root, self.options)?;
        if let Some(git_folder) = target.and_then(|target| self.made_in_stand_in(&target)) {
            // A new submodule. Its git folder would go with the stand-in, so it moves into its checkout.
            tree::remove(dot_git)?;
            tree::rename(git_folder, dot_git)?;
            return self.look_at_git_folder(dot_git);
        }
        self.log.list(dot_git);
        let shown = self.log.show(dot_git);
        let kept = self.log.kept.clone();
        if !Utf8Path::from_path(root).and_then(Checkout::at).is_some_and(|it| self.may_stay(&it)) {
            self.log.note(format!(
                "{shown} would have led git to a folder that is missing or is not its own, so it was moved to {kept}."
            ));
            return self.log.take_out(dot_git);
        }
        let mut note = format!("A new git checkout is in {}.", self.log.show(root));
        if self.take_out_hooks_of_checkout(root)? {
            note += &format!(" Its hooks were moved to {kept}.");
        }
        self.log.note(note);
        Ok(())
    }

    /// The repository that the worker saw at `target`, if that was only in a stand-in.
    fn made_in_stand_in(&self, target: &Utf8Path) -> Option<PathBuf> {
        let repository = self.survey.holding(target).filter(|it| it.protection == Protection::StandIn)?;
        let below = target.strip_prefix(&repository.common_dir).ok()?;
        if !below.iter().any(|name| name == "modules") {
            return None;
        }
        let folder = repository.stand_in().join(below).into_std_path_buf();
        let is_repository = is_git_folder(&folder) && !tree::exists(folder.join("commondir"));
        (is_repository && is_reached_directly(&folder) && !tree::exists(target)).then_some(folder)
    }

    /// Whether the new `.git` file of this checkout leads to a git folder that is its own and is safe.
    fn may_stay(&self, checkout: &Checkout) -> bool {
        let Checkout { git_dir, common_dir, .. } = checkout;
        if !git_dir.starts_with(common_dir) {
            return false;
        }
        if self.run.can_write(common_dir) && !self.is_known(common_dir.as_ref()) {
            return true;
        }
        // Without mounts a worker can write in places that were not searched, such as /tmp.
        let is_trusted = self.run.has_mounts || (self.run.can_write(git_dir) && self.survey.holding(git_dir).is_some());
        // Checking a submodule out again names the checkout only in the stand-in's config.
        let is_idle_submodule = |it: &Repository| {
            it.checkouts == [Checkout::bare(git_dir)]
                && git_dir.iter().any(|name| name == "modules")
                && config::value_of(&settings::in_file(&git_dir.join("config")), "core", "worktree").is_none()
        };
        is_trusted && (is_registered(checkout) || self.survey.repositories.iter().any(is_idle_submodule))
    }

    fn take_out_all(&self, paths: &[PathBuf]) -> io::Result<bool> {
        let mut has_taken_out = false;
        for path in paths.iter().filter(|path| tree::exists(path)) {
            self.log.take_out(path)?;
            has_taken_out = true;
        }
        Ok(has_taken_out)
    }

    fn tell_if_failed(&mut self, path: &Path, outcome: io::Result<()>) {
        if let Err(cause) = outcome {
            self.log.list(path);
            let shown = self.log.show(path);
            self.log.note(format!("{shown} is new, and could not be made harmless: {cause}. Do not run git there."));
        }
    }
}

/// The symlinks, FIFOs and the like in those parts of a git folder that git uses.
fn unlock_and_find_special_files(folder: &Path) -> Vec<PathBuf> {
    let mut special = Vec::new();
    for (child, kind) in tree::children(folder) {
        let name = child.file_name().unwrap_or_default().to_string_lossy();
        let is_gits_own = is_dot_git(folder)
            || GITS_OWN.split(' ').any(|own| own.eq_ignore_ascii_case(&name))
            || !name.contains(char::is_lowercase);
        if !is_gits_own {
            continue;
        }
        tree::unlock_all(&child);
        for (path, kind) in tree::descendants(&child).into_iter().chain([(child, kind)]) {
            if !kind.is_dir() && !kind.is_file() {
                special.push(path);
            }
        }
    }
    special
}

/// What in a git folder, besides its config, would run a program or lead git elsewhere. They need not exist.
fn dangerous_files(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = HOOK_NAMES.iter().map(|name| folder.join("hooks").join(name)).collect();
    files.extend(["rebase-merge", "rebase-apply", "sequencer", "remotes"].map(|name| folder.join(name)));
    if !is_linked_worktrees_folder(folder) {
        files.push(folder.join("commondir"));
    }
    if has_unsafe_index(folder) {
        files.push(folder.join("index"));
    }
    files
}

fn is_dot_git(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(".git"))
}

/// Whether no folder above is a symlink. A repair since the search may have put one back.
fn is_reached_directly(path: &Path) -> bool {
    !path.ancestors().skip(1).any(Path::is_symlink)
}

/// Whether this is `worktrees/NAME` of a git folder, and says so.
fn is_linked_worktrees_folder(folder: &Path) -> bool {
    folder.parent().is_some_and(|above| above.ends_with("worktrees") && above.parent().is_some_and(is_git_folder))
        && read::text(folder.join("commondir")).is_some_and(|pointer| pointer == "../..")
}

/// Git trusts its index, so an entry such as `.git/hooks/x` would be checked out to that very place.
pub(super) fn has_unsafe_index(git_dir: &Path) -> bool {
    let Some(git_dir) = Utf8Path::from_path(git_dir) else { return tree::exists(git_dir.join("index")) };
    let common_dir = git_dir.join(read::text(git_dir.join("commondir")).unwrap_or_default());
    let settings = settings::in_file(&common_dir.join("config"));
    let sha256 = config::is_sha256(&settings);
    let is_unsafe = |part: &[u8]| part == b".." || part.eq_ignore_ascii_case(b".git");
    let index = Index::read(git_dir, sha256);
    index.paths().any(|path| path.starts_with(b"/") || path.split(|byte| b"/\\".contains(byte)).any(is_unsafe))
}
