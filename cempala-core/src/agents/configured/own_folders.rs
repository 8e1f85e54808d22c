//! The folders in which an agent from the config keeps its sign-in, settings and history.
//!
//! Its process may change them, and its file tools run in that process. So the settings there, which the user's next
//! session would obey unconfined, are kept from it. Cempala knows them only by the names that CLIs commonly use.

use camino::{Utf8Path, Utf8PathBuf};

use crate::agents::{Cli, Draft, Unavailable, settings};
use crate::sandbox::Policy;
use crate::{Agent, Failure, Options, files};

/// What names commands to run, in an agent's folder in home or in a project.
const SETTINGS: [&str; 10] = [
    "config.json",
    "config.toml",
    "config.yaml",
    "extensions",
    "hooks",
    "hooks.json",
    "mcp.json",
    "plugins",
    "settings.json",
    "settings.toml",
];
/// What else the user's sessions run or obey, in its folder in home.
const MORE_SETTINGS: [&str; 6] = ["AGENTS.md", "agents", "bin", "commands", "skills", "tui.toml"];
/// Not `json`, which also holds sign-ins that are renewed.
const SETTINGS_EXTENSIONS: [&str; 7] = ["js", "md", "py", "sh", "toml", "yaml", "yml"];

/// Those of the config, and those that Cempala knows of by itself.
pub(super) fn of(cli: &Cli, options: &Options) -> Vec<Utf8PathBuf> {
    let mut folders: Vec<_> = known(cli.agent, options).chain(cli.own_folders.iter().cloned()).collect();
    folders.sort();
    folders.dedup();
    folders
}

fn known(agent: Agent, options: &Options) -> impl Iterator<Item = Utf8PathBuf> {
    agent.profile().moved_by.iter().map(|(variable, usual)| options.folder(variable, usual))
}

/// The config may not open what the denylist closes, such as `~/.ssh` or another agent's sign-in.
pub(super) fn check(folders: &[Utf8PathBuf], draft: &Draft) -> Result<(), Unavailable> {
    let agent = draft.cli.agent;
    let options = draft.options;
    let resolved = |paths: &[Utf8PathBuf]| Vec::from_iter(paths.iter().map(|path| files::resolve(path)));
    let folders = resolved(folders);
    let mut in_profile: Vec<_> = agent.profile().own_paths.iter().map(|name| options.home.join(name)).collect();
    in_profile.extend(known(agent, options));
    let in_profile = resolved(&in_profile);

    // The config has put these very folders on the denylist, so only a root that is denied anyway counts for them.
    let mut closed = resolved(draft.spec.denied);
    closed.retain(|root| !folders.contains(root));
    closed.extend(resolved(&(draft.spec.always_denied)(options)));
    closed.retain(|root| !in_profile.contains(root));
    for folder in &folders {
        if let Some(root) = closed.iter().find(|root| files::contains(root, folder) || files::contains(folder, root)) {
            let message = format!(
                "{agent} was not started: its folder {folder} would open {root}, which is on the denylist. Correct \
                 `own_folders` under [agents.{agent}] in config.toml."
            );
            return Err(Unavailable { failure: Failure::Denied, message });
        }
    }
    Ok(())
}

/// The settings that lie in these folders, or could be put there.
pub(super) fn settings_in(folders: &[Utf8PathBuf]) -> impl Iterator<Item = Utf8PathBuf> {
    folders.iter().flat_map(|folder| {
        let is_named = |file: &Utf8Path| SETTINGS.iter().chain(&MORE_SETTINGS).any(|name| file.ends_with(name));
        let mut others = settings::entries(folder);
        others.retain(|file| !is_named(file) && file.extension().is_some_and(|it| SETTINGS_EXTENSIONS.contains(&it)));
        SETTINGS.iter().chain(&MORE_SETTINGS).map(|name| folder.join(name)).chain(others)
    })
}

/// Has a run of this CLI disable the settings that it plants in its own folders.
pub(in crate::agents) fn protect(policy: &mut Policy, cli: &Cli, options: &Options) {
    if cli.agent.is_configured() {
        policy.programs_own = of(cli, options).iter().map(|folder| files::resolve(folder)).collect();
        policy.protected.extend(settings_in(&policy.programs_own));
    }
}

/// An agent with `~/.name` looks for a project's settings in that project's `.name`.
pub(in crate::agents) fn project_settings<'a>(
    folders: impl Iterator<Item = &'a Utf8PathBuf>,
) -> impl Iterator<Item = String> {
    let hidden = folders.filter_map(|folder| folder.file_name()).filter(|name| name.starts_with('.'));
    hidden.flat_map(|name| SETTINGS.map(|file| format!("{name}/{file}")))
}
