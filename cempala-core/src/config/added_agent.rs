//! The agents that a config adds: each `[agents.NAME]` with an `acp_command`.

use camino::Utf8PathBuf;

use super::Setting;
use crate::agents::ACP_COMMAND_KEY;
use crate::{Agent, Result, files};

pub(super) const FOLDERS_KEY: &str = "own_folders";
pub(super) const KEYS: [&str; 3] = [ACP_COMMAND_KEY, FOLDERS_KEY, "model"];
/// Identities that mail and tasks already give a meaning.
const RESERVED: [&str; 3] = ["all", "user", "worker"];

/// The agent that this setting adds, if it adds one.
pub(super) fn added_by(setting: &Setting) -> Result<Option<Agent>> {
    let Some((name, ACP_COMMAND_KEY)) = setting.agent_and_key() else { return Ok(None) };
    match Agent::named(name) {
        Some(caller @ Agent::Configured(_)) => Ok(Some(caller)),
        Some(built_in) => Err(setting.mistake(format!(
            "{} is built in; give its path as `exec_command`, or choose another name",
            built_in.title()
        ))),
        None if RESERVED.contains(&name) => Err(setting.mistake(format!("{name:?} is reserved; choose another name"))),
        None => {
            let name = name.parse().map_err(|problem| setting.mistake(problem))?;
            Ok(Some(Agent::Configured(name)))
        }
    }
}

/// They are hidden from every run, so none may hold the home folder and with it the user's projects.
pub(super) fn own_folders(setting: &Setting) -> Result<Vec<Utf8PathBuf>> {
    let folders = setting.paths()?;
    let home = files::resolve(&setting.absolute("~"));
    match folders.iter().find(|folder| files::contains(&files::resolve(folder), &home)) {
        Some(wide) => Err(setting.mistake(format!("{wide} holds all of your home; name the agent's folder in it"))),
        None => Ok(folders),
    }
}
