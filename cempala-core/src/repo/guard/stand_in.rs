//! The git folder that a worker gets in place of the real one. It has copies of the refs and the index, and borrows
//! the real objects read-only.

use std::fs;
use std::io;

use camino::{Utf8Path, Utf8PathBuf};

use super::repository::{Repository, Survey};
use super::{Run, Substitution, keys, state, tree};
use crate::Options;
use crate::files::resolve;
use crate::repo::config::{self, Setting};
use crate::repo::read;
use crate::repo::settings::Loaded;

/// Where the real objects show in a stand-in. Git LFS looks for its own beside them.
pub(super) const BORROWED_OBJECTS: &str = "borrowed/objects";
/// Real folders that the worker may read, and where they show.
const BORROWED: &[(&str, &str)] =
    &[("objects", BORROWED_OBJECTS), ("lfs/objects", "borrowed/lfs/objects"), ("annex/objects", "annex/objects")];
/// Git follows alternates this far.
const MAX_ALTERNATES: usize = 5;

/// Makes the stand-in, and returns the mounts that put it in place.
pub(super) fn make(
    repository: &Repository,
    survey: &Survey,
    run: &Run,
    options: &Options,
) -> io::Result<Vec<Substitution>> {
    let (common_dir, stand_in) = (&repository.common_dir, repository.stand_in());
    state::capture(repository, &stand_in)?;
    copy_config_and_hooks(repository, options)?;
    if !run.writable.is_empty() {
        tree::copy(&stand_in, repository.before())?;
    }
    copy_what_only_the_worker_needs(repository)?;

    let mut mounts = vec![Substitution { path: common_dir.clone(), source: stand_in.clone(), is_writable: true }];
    for (real, shown) in BORROWED {
        let source = resolve(&common_dir.join(real));
        if source.is_dir() && source.ends_with("objects") {
            fs::create_dir_all(stand_in.join(shown))?;
            mounts.push(Substitution { path: common_dir.join(shown), source, is_writable: false });
        }
    }
    let mut alternates = state::alternates_line(&common_dir.join(BORROWED_OBJECTS));
    for objects in lenders(&common_dir.join("objects")) {
        alternates += &state::alternates_line(&objects);
        if survey.holding(&objects).is_none() {
            mounts.push(Substitution { path: objects.clone(), source: objects, is_writable: false });
        }
    }
    tree::write(stand_in.join("objects/info/alternates"), alternates)?;

    // A submodule's git folder lies in this one, and its own stand-in needs a place to be mounted on.
    for inner in survey.repositories.iter().filter_map(|other| other.common_dir.strip_prefix(common_dir).ok()) {
        fs::create_dir_all(stand_in.join(inner))?;
    }
    Ok(mounts)
}

fn copy_config_and_hooks(repository: &Repository, options: &Options) -> io::Result<()> {
    let (common_dir, stand_in) = (&repository.common_dir, repository.stand_in());
    let checkout = repository.checkouts.first();
    let settings_in = |file: Utf8PathBuf| keys::for_worker(Loaded::from_files(&[file], checkout, options).settings);

    // An `includeIf` can give each repository its own identity, and the worker's `~/.gitconfig` holds only one.
    let users = Loaded::of_user(checkout, options).settings;
    let own = settings_in(common_dir.join("config"));
    let mut settings = Vec::new();
    for name in ["name", "email"].into_iter().filter(|name| config::value_of(&own, "user", name).is_none()) {
        settings.extend(config::value_of(&users, "user", name).map(|value| Setting::new("user", name, value)));
    }
    settings.extend(own);
    settings.retain(|setting| !setting.is("gc", "auto") && !setting.is("maintenance", "auto"));
    settings.extend([Setting::new("gc", "auto", "0"), Setting::new("maintenance", "auto", "false")]);
    fs::write(stand_in.join("config"), config::to_text(&settings))?;

    for checkout in &repository.checkouts {
        let own = settings_in(checkout.git_dir.join("config.worktree"));
        if !own.is_empty() {
            tree::write(repository.git_dir_in(&stand_in, checkout).join("config.worktree"), config::to_text(&own))?;
        }
    }

    // The user's hooks check the worker's commits too, inside its sandbox.
    let hooks = common_dir.join("hooks");
    if hooks.is_symlink() {
        return tree::copy(hooks, stand_in.join("hooks"));
    }
    fs::create_dir(stand_in.join("hooks"))?;
    for (hook, _) in tree::children(&hooks) {
        let is_sample = hook.extension().is_some_and(|ending| ending == "sample");
        if !is_sample && let Some(name) = hook.file_name() {
            tree::copy(&hook, stand_in.as_std_path().join("hooks").join(name))?;
        }
    }
    Ok(())
}

fn copy_what_only_the_worker_needs(repository: &Repository) -> io::Result<()> {
    let (common_dir, stand_in) = (&repository.common_dir, repository.stand_in());
    // Without its key, git-crypt fails every `git status`. The key unlocks only what the checkout shows anyway.
    for name in ["info/exclude", "info/attributes", "git-crypt"] {
        tree::copy(resolve(&common_dir.join(name)), stand_in.join(name))?;
    }
    for checkout in &repository.checkouts {
        let (from, to) = (&checkout.git_dir, repository.git_dir_in(&stand_in, checkout));
        for name in ["info/sparse-checkout", "ORIG_HEAD"] {
            tree::copy(resolve(&from.join(name)), to.join(name))?;
        }
        // `git pull URL` logs the URL as it was typed.
        if let Some(log) = read::text(from.join("logs/HEAD")).filter(|log| !log.is_empty()) {
            tree::write(to.join("logs/HEAD"), keys::without_passwords(&log) + "\n")?;
        }
    }
    Ok(())
}

/// The folders of objects that this one borrows from, as after `git clone --reference`.
fn lenders(objects: &Utf8Path) -> Vec<Utf8PathBuf> {
    let mut all = Vec::new();
    let mut latest = vec![resolve(objects)];
    for _ in 0..MAX_ALTERNATES {
        latest = latest.iter().flat_map(|objects| state::alternates_of(objects)).collect();
        latest.retain(|it| it.ends_with("objects") && it.join("pack").is_dir() && !all.contains(it));
        all.extend(latest.clone());
    }
    all
}

/// Leaves only folders and regular files, so that nothing that reads the stand-in is led elsewhere or made to wait.
pub(super) fn remove_special_files(repository: &Repository) {
    let stand_in = repository.stand_in();
    tree::unlock_all(stand_in.as_ref());
    let hooks = stand_in.join("hooks");
    for (path, kind) in tree::descendants(&stand_in) {
        // Hooks are only compared, never opened.
        let is_special = !kind.is_dir() && !kind.is_file() && !path.starts_with(&hooks);
        if is_special && let Err(cause) = fs::remove_file(&path) {
            tracing::warn!("cannot remove {}: {cause}", path.display());
        }
    }
}
