//! The files in which an administrator sets up Claude Code. It reads them whatever its flags say.

use camino::{Utf8Path, Utf8PathBuf};

use crate::agents::settings;

const FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else if cfg!(windows) {
    r"C:\Program Files\ClaudeCode"
} else {
    "/etc/claude-code"
};

pub(super) fn files() -> Vec<Utf8PathBuf> {
    settings_files().into_iter().chain([servers_file()]).collect()
}

/// The lowest in rank first.
pub(super) fn settings_files() -> Vec<Utf8PathBuf> {
    let folder = Utf8Path::new(FOLDER);
    let parts = settings::entries(&folder.join("managed-settings.d"));
    let parts = parts.into_iter().filter(|file| file.extension() == Some("json"));
    [folder.join("managed-settings.json")].into_iter().chain(parts).collect()
}

/// Where this exists, Claude Code starts the MCP servers in it and no others.
pub(super) fn servers_file() -> Utf8PathBuf {
    Utf8Path::new(FOLDER).join("managed-mcp.json")
}

/// The file, if any, that makes Claude Code refuse a server that is named on its command line.
pub(super) fn forbids_other_servers() -> Option<Utf8PathBuf> {
    let forbids = |file: &Utf8PathBuf| settings::json(file).is_ok_and(|all| all["disableSideloadFlags"] == true);
    if servers_file().exists() {
        return Some(servers_file());
    }
    settings_files().into_iter().find(forbids)
}

/// Says so if commands are let out of Claude Code's own sandbox. They need not be among the probes.
pub(super) fn exempts_commands() -> Option<String> {
    let exempts = |file: &Utf8PathBuf| {
        let sandbox = &settings::json(file).unwrap_or_default()["sandbox"];
        sandbox["allowUnsandboxedCommands"] == true || sandbox["excludedCommands"][0].is_string()
    };
    let file = settings_files().into_iter().find(exempts)?;
    Some(format!("{file} outranks Cempala's settings and loosens them; ask your administrator."))
}
