//! Any agent that speaks the Agent Client Protocol, and that `config.toml` adds by its command and its own folders.
//!
//! Cempala cannot point it at the proof's model, so it gets the sandbox that holds a plain command, as `partial`.

mod own_folders;
pub(super) mod profile;

use camino::Utf8PathBuf;
pub(super) use own_folders::{project_settings, protect};

use super::acp::{Dialect, Plan};
use super::{Draft, Unavailable, command};
use crate::Options;
use crate::sandbox::{Kind, Mechanism, Proof, Sandbox};

/// What most CLIs take servers or a provider from, in any project.
const COMMON_PROJECT_FILES: [&str; 2] = [".mcp.json", ".env"];
const LANDLOCK_NOTE: &str = "With no mounts, the agent's commands too could reach the network, its own folders and \
    secret variables. Allow user namespaces to confine them.";
static DIALECT: Dialect = Dialect::PLAIN;

/// The error says why it would run with none.
pub(super) fn best_sandbox(options: &Options) -> Result<Proof, String> {
    if !cfg!(target_os = "linux") {
        return Err("Cempala has a sandbox for an agent from config.toml only on Linux and WSL 2.".into());
    }
    match command::best_sandbox(options) {
        Ok(proof) if matches!(proof.kind(), Kind::Own(_)) => Ok(proof.for_untested_program()),
        _ => Err("Cempala's sandbox cannot be made here; allow unprivileged user namespaces.".into()),
    }
}

fn plan(draft: &mut Draft, sandbox: Option<&mut Sandbox>) -> Result<(), Unavailable> {
    let folders = own_folders::of(draft.cli, draft.options);
    own_folders::check(&folders, draft)?;
    let mut plan = Plan::new(draft, sandbox);
    folders.iter().for_each(|folder| plan.show_writable(folder));
    if let Some(sandbox) = &mut plan.sandbox {
        own_folders::settings_in(&folders).for_each(|file| sandbox.program_view().protect(&file));
        if sandbox.mechanism() == Mechanism::Landlock {
            plan.draft.notes.push(LANDLOCK_NOTE.into());
        }
    }
    mask_project_settings(&mut plan, &folders);
    plan.finish(&DIALECT);
    Ok(())
}

fn mask_project_settings(plan: &mut Plan, folders: &[Utf8PathBuf]) {
    let own: Vec<String> = project_settings(folders.iter()).collect();
    let names: Vec<&str> = own.iter().map(String::as_str).chain(COMMON_PROJECT_FILES).collect();
    let mut found = plan.project_files(&names);
    // A folder of this name is a virtual environment.
    found.retain(|path| !(path.ends_with(".env") && path.is_dir()));
    if plan.mask(&found) {
        plan.draft.left_out.extend(found.into_iter().map(String::from));
    } else {
        let found: Vec<_> = found.iter().map(|path| path.as_str()).collect();
        plan.draft.notes.push(format!("Cempala could not keep the agent from loading {}.", found.join(", ")));
    }
}
