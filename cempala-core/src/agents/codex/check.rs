//! Whether Codex would take the user's config and find a sign-in. No model is asked.

use camino::Utf8Path;

use super::{config, folder};
use crate::agents::{Draft, settings};
use crate::{files, subprocess, text};

pub(super) fn set_up(draft: &mut Draft, scratch: &Utf8Path) -> Result<(), String> {
    let config = config::of_user(draft.options).map_err(|unavailable| unavailable.message)?;
    let own = folder(draft.options);
    let mut status = draft.cli.command(draft.options);
    status.args(["login", "status"]).current_dir(scratch);
    // Links keep its litter out of the user's folder. A keyring's entry, though, is found only from there.
    let keeps_sign_in_in_file = config["cli_auth_credentials_store"].as_str().is_none_or(|store| store == "file");
    if keeps_sign_in_in_file && cfg!(unix) {
        for entry in settings::entries(&own).iter().filter(|entry| !entry.ends_with("tmp")) {
            let link = scratch.join(entry.file_name().unwrap_or_default());
            files::link(entry, &link).map_err(|cause| format!("cannot create {link}: {cause}"))?;
        }
        status.env("CODEX_HOME", scratch);
    }
    let said = subprocess::run(&mut status, scratch, draft.cli.patience()).map_err(|cause| cause.to_string())?;
    if let Some((_, problem)) = said.stderr.split_once("Error loading configuration:") {
        let problem = text::clip(problem.trim(), 300).replace(scratch.as_str(), own.as_str()).replace('\n', " ");
        return Err(format!("Codex refuses its config in {own}: {problem}. Correct it."));
    }

    let name = config["model_provider"].as_str().unwrap_or("openai");
    let provider = &config["model_providers"][name];
    if let Some(variable) = provider["env_key"].as_str().filter(|variable| draft.options.var(variable).is_none()) {
        let is_in_file = settings::text(&own.join(".env")).is_some_and(|text| text.contains(variable));
        if !is_in_file {
            return Err(format!("Codex's provider {name:?} takes its key from {variable}, which is not set. Set it."));
        }
    }
    let needs_sign_in = name == "openai" || provider["requires_openai_auth"] == true;
    if needs_sign_in && draft.options.var("CODEX_API_KEY").is_none() && said.stderr.contains("Not logged in") {
        return Err("Codex is not signed in. Run `codex login`.".into());
    }
    Ok(())
}
