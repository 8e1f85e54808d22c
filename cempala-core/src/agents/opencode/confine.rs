//! OpenCode in Cempala's sandbox. It is given the way into the inner layer as its shell.

use camino::Utf8PathBuf;

use super::{own_folders, plugins, user};
use crate::agents::cloud::Cloud;
use crate::agents::staging::RunFile;
use crate::agents::{Draft, Unavailable};
use crate::sandbox::{Mechanism, Sandbox, quote};
use crate::{Failure, files};

/// Providers that sign in with a cloud's own credentials.
const CLOUDS: [(&str, Cloud); 3] =
    [("amazon-bedrock", Cloud::Amazon), ("google-vertex", Cloud::Google), ("azure", Cloud::Microsoft)];

pub(super) struct Confined {
    pub shell: Utf8PathBuf,
    /// What OpenCode itself must see, and so only a check can keep from its file tools.
    pub private: Vec<Utf8PathBuf>,
}

pub(super) fn confine(draft: &mut Draft, sandbox: &mut Sandbox, user: &user::Config) -> Result<Confined, Unavailable> {
    let private = show_own_files(draft, sandbox, user);
    mask_project_code(draft, sandbox)?;
    sandbox.hide_variables(user.variables.iter().cloned());
    sandbox.set_command_variable("OPENCODE_TEST_HOME", None);
    sandbox.set_command_variable("OPENCODE_CONFIG_CONTENT", None);
    sandbox.restore_command_variable("XDG_CONFIG_HOME", draft.options);

    // It calls this as `SHELL -c COMMAND`, and tells the model the file's name.
    let run = format!("exec {} {} \"$@\"", sandbox.way_in_until_exit(), quote(sandbox.shell().as_str()));
    Ok(Confined { shell: sandbox.add_script("sandboxed-bash", &run), private })
}

/// Gives what was shown to OpenCode alone.
fn show_own_files(draft: &mut Draft, sandbox: &mut Sandbox, user: &user::Config) -> Vec<Utf8PathBuf> {
    let mut shown = Vec::new();
    for folder in own_folders(draft.options) {
        let real = draft.staging.add_at(files::resolve(&folder), RunFile::Folder);
        sandbox.program_view().replace_writable(&folder, &real);
        shown.push(real);
    }
    // The model is told to look there for the rest of a long output.
    let long_outputs = draft.staging.add_at(shown[0].join("tool-output"), RunFile::Folder);
    sandbox.commands_view().replace(&long_outputs, &long_outputs);

    let providers = format!("{} {} {:?} {:?}", user.kept["provider"], user.kept["model"], user.model, draft.model);
    for (_, cloud) in CLOUDS.iter().filter(|(provider, _)| providers.contains(provider)) {
        shown.extend(cloud.show_to_cli(draft, sandbox));
    }
    let code = user.code.iter().flat_map(|path| plugins::needed_by(path, &draft.options.home));
    let catalogue = draft.options.var("OPENCODE_MODELS_PATH").map(|path| draft.options.expand(path, draft.spec.cwd));
    for path in code.chain(catalogue) {
        let real = files::resolve(&path);
        let holds_denied = draft.run_paths.hidden().iter().any(|root| root.starts_with(&real) && *root != real);
        if !holds_denied && !sandbox.commands_view().shows(&real) {
            sandbox.program_view().show(&path);
            shown.push(path);
        }
    }
    shown.iter().map(|path| files::resolve(path)).collect()
}

/// Behind `barrier.js`, a second defence: with namespaces, OpenCode sees the project's plugins as empty.
/// Commands see them as they are, so that git reports no change, but read-only: removing one would remove its mask.
fn mask_project_code(draft: &mut Draft, sandbox: &mut Sandbox) -> Result<(), Unavailable> {
    for (number, path) in user::project_code(draft).iter().enumerate() {
        if draft.spec.cwd.starts_with(path) {
            let message = format!("the project's OpenCode config is a link to {path}; make it a plain folder");
            return Err(Unavailable { failure: Failure::SandboxUnavailable, message });
        }
        if sandbox.mechanism() == Mechanism::Landlock || !sandbox.program_view().shows(path) {
            continue;
        }
        let blank = if path.is_dir() { RunFile::Folder } else { RunFile::Text("{}".into()) };
        sandbox.deny_writing(path);
        sandbox.program_view().replace(path, &draft.staging.add(&format!("blank-{number}"), blank));
    }
    Ok(())
}
