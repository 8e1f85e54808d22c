//! What a run needs in its CLI's own sandbox, whichever CLI that is.

use camino::{Utf8Path, Utf8PathBuf};

use super::Draft;
use super::staging::RunFile;
use crate::sandbox::toolchains::{self, Use};
use crate::{files, repo};

pub(super) struct Surroundings {
    /// The user's home, resolved. It is to be hidden.
    pub home: Utf8PathBuf,
    /// What commands must be able to read all the same. Each is resolved, and none holds home.
    pub visible: Vec<Utf8PathBuf>,
    /// For files that commands read and cannot change.
    pub folder: Utf8PathBuf,
    /// For commands to write in.
    pub temporary: Utf8PathBuf,
}

/// The variables that [`prepare`] sets, and that commands fail without.
pub(super) const VARIABLES: &[&str] = &["GIT_CONFIG_*", "TMPDIR", "TMPPREFIX"];

/// `needed` is what the CLI keeps in its own folder for its commands.
pub(super) fn prepare(draft: &mut Draft, needed: impl IntoIterator<Item = Utf8PathBuf>) -> Surroundings {
    let (spec, options) = (draft.spec, draft.options);
    let folder = draft.staging.add_scratch(spec, options);
    // A short name, as a socket's path must fit below it.
    let temporary = draft.staging.add_at(folder.join("t"), RunFile::Folder);
    draft.env.set("TMPDIR", &temporary);
    // zsh writes a here-document there, and empties the file that it was meant for if it cannot.
    draft.env.set("TMPPREFIX", temporary.join("zsh"));
    let (git_config, named_by_git) = repo::user_config_for_worker(spec.cwd, options);
    draft.env.set("GIT_CONFIG_GLOBAL", draft.staging.add_at(folder.join("gitconfig"), RunFile::Text(git_config)));

    let home = files::resolve(&options.home);
    let mut wanted = toolchains_of_user(draft);
    wanted.extend(named_by_git);
    if let Some(checkout) = draft.run_paths.checkout()
        && checkout.root == draft.run_paths.project()
    {
        wanted.push(checkout.common_dir.clone());
    }
    // The denylist outranks those, but not what the run and its CLI need.
    wanted.retain(|path| !draft.run_paths.covers(&files::resolve(path)));
    wanted.extend_from_slice(&draft.policy.readable);
    wanted.extend_from_slice(&draft.policy.writable);
    wanted.extend(needed);
    wanted.extend(draft.cli.installation(options));

    let mut visible: Vec<_> = wanted.iter().filter(|path| path.exists()).map(|path| files::resolve(path)).collect();
    visible.push(folder.clone());
    visible.retain(|path| !home.starts_with(path) && !draft.run_paths.hidden().contains(path));
    visible.sort();
    visible.dedup();
    Surroundings { home, visible, folder, temporary }
}

/// Git refuses to start if a setting in its variables is missing, so a secret one is emptied instead of hidden.
pub(super) fn empty_secret_git_settings(draft: &mut Draft) {
    for name in draft.env.secrets(&draft.policy).iter().filter(|name| name.starts_with("GIT_CONFIG_VALUE_")) {
        draft.env.set(name, "");
    }
}

fn toolchains_of_user(draft: &Draft) -> Vec<Utf8PathBuf> {
    let untrusted = &draft.cli.untrusted;
    // These sandboxes can show no copy of a file, so one with a secret in it stays hidden.
    let is_harmless = |(path, usage): &(Utf8PathBuf, Use)| *usage != Use::Settings || !toolchains::holds_secret(path);
    let known = toolchains::of_user(draft.options).into_iter().filter(is_harmless).map(|(path, _)| path);
    let on_path = draft.cli.path.iter().filter(|folder| !untrusted.covers(folder));
    // A worker could have made one a link to anywhere.
    let is_suspect = |path: &Utf8Path| files::resolve(path) != path && untrusted.covers(path);
    known.chain(on_path.flat_map(|folder| toolchains::installation(folder))).filter(|path| !is_suspect(path)).collect()
}
