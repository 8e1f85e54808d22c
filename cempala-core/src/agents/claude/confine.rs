//! Claude Code in Cempala's sandbox. Its own is off, and a prefix sends each command into the inner layer.

use serde_json::{Value, json};

use super::{extend, user};
use crate::agents::Draft;
use crate::agents::cloud::Cloud;
use crate::agents::staging::RunFile;
use crate::files;
use crate::sandbox::{Sandbox, quote};

/// What in its own folder a later session would run, or take as instructions.
const CODE: &[&str] =
    &["settings.json", "CLAUDE.md", "agents", "commands", "hooks", "local", "plugins", "rules", "skills"];
const CLOUDS: [(&str, Cloud); 3] = [
    ("CLAUDE_CODE_USE_BEDROCK", Cloud::Amazon),
    ("CLAUDE_CODE_USE_VERTEX", Cloud::Google),
    ("CLAUDE_CODE_USE_FOUNDRY", Cloud::Microsoft),
];
const CERTIFICATE_VARIABLES: [&str; 3] = ["CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY", "NODE_EXTRA_CA_CERTS"];

pub(super) fn confine(draft: &mut Draft, sandbox: &mut Sandbox, settings: &mut Value) {
    show_own_files(draft, sandbox);
    // A rule also refuses any whole command that names its path, so there is one only for what is there to be read.
    let shown = draft.run_paths.hidden().iter().filter(|root| sandbox.program_view().shows(root));
    let own = files::resolve(&user::folder(draft.options));
    extend(&mut settings["permissions"]["deny"], shown.filter(|root| **root != own).map(|root| super::read_rule(root)));
    hide_credentials(&settings["sandbox"], sandbox);
    settings["sandbox"] = json!({"enabled": false});
    for name in user::HELPERS {
        if let Some(command) = settings[name].as_str() {
            let words = ["/bin/sh", "-c", command].map(str::to_owned).into();
            settings[name] = json!(quote(sandbox.add_outside_command(name, words, &draft.options.home).as_str()));
        }
    }
    open_folders_to_file_tools(draft, sandbox, settings);

    // It starts its MCP servers through the prefix too, quoted as it sees fit. No shell command of its ends like that.
    let mut script = String::new();
    if let Some(server) = &draft.server {
        let server = quote(server.as_str());
        script += &format!("case $1 in */scripts/cempala | */scripts/cempala[\\'\\\"]) exec {server} ;; esac\n");
    }
    script += &format!("exec {} {} -c \"$1\"", sandbox.way_in(), quote(sandbox.shell().as_str()));
    let prefix = sandbox.add_to_program_path("cempala-prefix", &script);
    // It takes what follows " -" for arguments. The script is on its PATH, so the name alone serves then.
    let prefix = if prefix.as_str().contains(" -") { "cempala-prefix" } else { prefix.as_str() };
    draft.env.set("CLAUDE_CODE_SHELL_PREFIX", prefix);
    draft.env.set("CLAUDE_CODE_SHELL", sandbox.shell());
    draft.env.set("CLAUDE_CODE_TMPDIR", sandbox.temporary_folder());
    sandbox.set_command_variable("CLAUDE_CODE_SHELL_PREFIX", None);
}

fn show_own_files(draft: &mut Draft, sandbox: &mut Sandbox) {
    let options = draft.options;
    let own = user::folder(options);
    let real = files::resolve(&own);
    draft.staging.add_at(real.clone(), RunFile::Folder);
    let view = sandbox.program_view();
    view.replace_writable(&own, &real);
    CODE.iter().for_each(|name| view.protect(&real.join(name)));
    view.show(&options.folder("XDG_CONFIG_HOME", ".config").join("anthropic"));
    CERTIFICATE_VARIABLES.iter().filter_map(|name| draft.env.get(name)).for_each(|file| view.show(file.as_ref()));
    // It rewrites this file at every start, and the file names MCP servers. So it gets a copy.
    let state = options.home.join(".claude.json");
    if state.is_file() {
        draft.staging.add_at(sandbox.program_home().join(".claude.json"), RunFile::CopyOf(state));
    }
    for (variable, cloud) in CLOUDS {
        if draft.env.get(variable).is_some() {
            cloud.show_to_cli(draft, sandbox);
        }
    }
}

/// The variables that the settings keep from commands in Claude Code's own sandbox are kept from them in Cempala's.
fn hide_credentials(own_sandbox: &Value, sandbox: &mut Sandbox) {
    let variables = own_sandbox["credentials"]["envVars"].as_array().into_iter().flatten();
    sandbox.hide_variables(variables.filter_map(|entry| entry["name"].as_str()).map(str::to_owned));
}

/// Its file tools keep to its working folders. The outer layer decides which of those they can change.
fn open_folders_to_file_tools(draft: &Draft, sandbox: &Sandbox, settings: &mut Value) {
    let folders = draft.policy.readable.iter().chain(&draft.policy.writable).map(|folder| folder.as_path());
    let others = folders.chain([sandbox.temporary_folder()]).filter(|folder| *folder != draft.spec.cwd);
    let (plain_files, folders): (Vec<_>, Vec<_>) = others.partition(|path| path.is_file());
    extend(&mut settings["permissions"]["additionalDirectories"], folders);
    extend(&mut settings["permissions"]["allow"], plain_files.into_iter().map(super::read_rule));
}
