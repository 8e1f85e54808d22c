//! Whether Claude Code would take the user's settings and find a sign-in. No model is asked.

use camino::Utf8Path;

use super::user;
use crate::agents::Draft;
use crate::{subprocess, text};

const SIGN_IN_VARIABLES: &[&str] =
    &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*"];

pub(super) fn set_up(draft: &mut Draft, scratch: &Utf8Path) -> Result<(), String> {
    let settings = user::read(draft).map_err(|unavailable| unavailable.message)?.settings;
    let own = user::folder(draft.options);
    let file = scratch.join("settings.json");
    std::fs::write(&file, settings.to_string()).map_err(|cause| format!("cannot write {file}: {cause}"))?;
    // With no prompt, it reads the settings and ends.
    let mut load = draft.cli.command(draft.options);
    load.args(["-p", "--settings", file.as_str()]).env("CLAUDE_CONFIG_DIR", scratch).current_dir(scratch);
    let loaded = subprocess::run(&mut load, scratch, draft.cli.patience()).map_err(|cause| cause.to_string())?;
    let mut complaint = loaded.stderr.lines().skip_while(|line| !line.contains("settings did not load"));
    if let Some(problem) = complaint.nth(1) {
        let problem = text::clip(problem.rsplit(file.as_str()).next().unwrap_or(problem).trim(), 300);
        return Err(format!("Claude Code refuses a value in {}: {problem}. Correct it.", own.join("settings.json")));
    }

    let has_variable = draft.env.names().any(|name| text::fits_any(SIGN_IN_VARIABLES, name));
    if has_variable || settings["apiKeyHelper"].is_string() || own.join(".credentials.json").is_file() {
        return Ok(());
    }
    // Only it can look in the keychain.
    let mut status = draft.cli.command(draft.options);
    status.args(["auth", "status"]).current_dir(scratch);
    let said = subprocess::run(&mut status, scratch, draft.cli.patience()).map_err(|cause| cause.to_string())?;
    if serde_json::from_str::<serde_json::Value>(&said.stdout).is_ok_and(|said| said["loggedIn"] == false) {
        return Err("Claude Code is not signed in. Run `claude auth login`.".into());
    }
    Ok(())
}
