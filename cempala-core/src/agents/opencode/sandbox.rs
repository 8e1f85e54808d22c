//! Two layers of bubblewrap. The outer holds OpenCode and so its file tools, and leaves it the network for its model.
//! The inner, which OpenCode is given as its shell, also takes away the network and OpenCode's own files.

use camino::Utf8PathBuf;

use super::{own_folders, seccomp, user};
use crate::agents::bubblewrap::Bubblewrap;
use crate::agents::probe::Prober;
use crate::agents::staging::Entry;
use crate::agents::{Draft, Unavailable, quote, settings};
use crate::{Failure, files};

/// Providers that sign in with a cloud's own credentials, below home.
const CLOUD_CREDENTIALS: [(&str, &str); 3] =
    [("amazon-bedrock", ".aws"), ("google-vertex", ".config/gcloud"), ("azure", ".azure")];
/// Starts the worker's Cempala server outside the sandbox, where the notebook is, on a pair of FIFOs.
const RELAY_OUTSIDE: &str = r#""$1" 2>/dev/null <"$2" >"$3" & shift 3; exec "$@""#;
const RELAY_INSIDE: &str = r#"exec 3>"$1"; cat <"$2" 3>&- & exec cat >&3"#;

pub(super) struct Confined {
    pub shell: Utf8PathBuf,
    pub scratch: Utf8PathBuf,
    /// The command that reaches the worker's Cempala server from inside.
    pub server: Option<Vec<String>>,
}

pub(super) fn confine(
    draft: &mut Draft,
    user: &user::Config,
    project_code: &[Utf8PathBuf],
) -> Result<Confined, Unavailable> {
    let unavailable = |message| Unavailable { failure: Failure::SandboxUnavailable, message };
    let program = Prober::cached(draft.options, draft.cli).bubblewrap().map_err(unavailable)?;
    let filter = seccomp::no_local_sockets().ok_or_else(|| unavailable("this processor is not supported".into()))?;
    let scratch = draft.staging.add_scratch(draft.spec, draft.options);
    draft.env.set("TMPDIR", &scratch);
    let private = draft.staging.private().to_owned();
    let own = own_folders(draft.options);
    for folder in &own {
        draft.staging.add_at(folder.clone(), Entry::Folder);
    }

    let mut outer = Bubblewrap::for_cli(&program);
    let mut inner = Bubblewrap::for_command(&program, draft.spec.allow_network);
    let [data, ..] = &own;
    let needed = needed_by_opencode(draft, user);
    for root in draft.boundary.hidden() {
        if !own.contains(root) && !needed.contains(root) {
            outer.hide(root);
        }
        inner.hide(root);
    }
    if !draft.boundary.covers(data) {
        inner.hide_folder(data);
    }
    needed.iter().chain([&private]).for_each(|path| outer.read_only(path));
    own.iter().for_each(|folder| outer.writable(folder));
    // OpenCode stops if it can neither find nor write this file.
    let legacy_folder = files::resolve(&draft.options.home.join(".opencode"));
    if legacy_folder.is_dir() && draft.boundary.covers(&legacy_folder) {
        outer.hide(&legacy_folder.join(".gitignore"));
    }
    inner.read_only(&data.join("tool-output"));
    for layer in [&mut outer, &mut inner] {
        draft.boundary.exceptions([]).iter().for_each(|path| layer.read_only(path));
        for folder in draft.boundary.writable() {
            layer.writable(folder);
            let repository = files::resolve(&folder.join(".git"));
            if repository.starts_with(folder) {
                layer.read_only(&repository);
            }
        }
        layer.writable(&scratch);
    }
    // OpenCode sees these empty. Commands see them as they are, so that git reports no change, but read-only.
    for (index, path) in project_code.iter().enumerate().filter(|(_, path)| draft.boundary.may_read(path)) {
        let blank = || if path.is_dir() { Entry::Folder } else { Entry::Text("{}".into()) };
        let original = draft.staging.add(&format!("original-{index}"), blank());
        outer.replace(&original, path);
        outer.replace(path, &draft.staging.add(&format!("blank-{index}"), blank()));
        inner.replace(path, &original);
    }

    let shell = shell_wrapper(draft, user, inner, filter);
    let server = draft.options.server.as_ref().map(|server| {
        let [requests, replies] =
            ["requests", "replies"].map(|name| draft.staging.add(name, Entry::Fifo).into_string());
        draft.outer =
            ["/bin/sh", "-c", RELAY_OUTSIDE, "sh", server.as_str(), &requests, &replies].map(Into::into).into();
        ["/bin/sh", "-c", RELAY_INSIDE, "sh", &requests, &replies].map(Into::into).into()
    });
    draft.outer.extend(outer.finish());
    Ok(Confined { shell, scratch, server })
}

/// What OpenCode itself must read below denied roots: its program, and the credentials that its config points to.
fn needed_by_opencode(draft: &Draft, user: &user::Config) -> Vec<Utf8PathBuf> {
    let providers = format!("{} {} {:?} {:?}", user.kept["provider"], user.kept["model"], user.model, draft.model);
    let clouds = CLOUD_CREDENTIALS.iter().filter(|(provider, _)| providers.contains(provider));
    let named = clouds.map(|(_, folder)| (*folder).to_owned()).chain(user.references("file"));
    let instructions = settings::strings(&user.kept["instructions"]).map(str::to_owned);
    let named = named.chain(instructions).map(|path| draft.options.expand(&path, &draft.options.home));
    let mut paths = draft.boundary.exceptions([draft.cli.installation(), draft.cli.real_file.clone()]);
    paths.extend(named.map(|path| files::resolve(&path)).filter(|path| draft.boundary.covers(path)));
    paths
}

/// OpenCode calls this as `WRAPPER -c COMMAND`. It would silently run plain bash if the file were missing.
fn shell_wrapper(draft: &mut Draft, user: &user::Config, mut inner: Bubblewrap, filter: Vec<u8>) -> Utf8PathBuf {
    let providers = settings::members(&user.kept["provider"]).flat_map(|(_, it)| settings::strings(&it["env"]));
    let named = providers.chain(["OPENCODE_CONFIG_CONTENT", "XDG_CONFIG_HOME"]).map(str::to_owned);
    let secrets = draft.env.secrets().into_iter().chain(user.references("env")).chain(named);
    // Not `--unsetenv`: bubblewrap stays in the sandbox as its first process, whose environment is readable.
    let is_name = |name: &String| {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let is_needed = |name: &String| matches!(name.as_str(), "HOME" | "PATH" | "USER");
    let unset: Vec<_> = secrets.filter(|name| is_name(name) && !is_needed(name)).collect();
    if let Some(folder) = draft.options.var("XDG_CONFIG_HOME") {
        inner.add(["--setenv", "XDG_CONFIG_HOME", folder]);
    }
    if let Some(path) = draft.env.take_from_path(draft.spec.cwd) {
        inner.add(["--setenv", "PATH", &path]);
    }
    inner.add(["--seccomp", "9"]);
    let bash = draft.cli.tool("bash").unwrap_or_else(|| "/bin/sh".into());
    let words: Vec<_> = inner.finish().iter().map(|word| quote(word)).chain([quote(bash.as_str())]).collect();
    let filter = draft.staging.add("seccomp", Entry::Bytes(filter));
    let (unset, words, filter) = (unset.join(" "), words.join(" "), quote(filter.as_str()));
    // The model is told the shell's file name.
    draft
        .staging
        .add("bin/sandboxed-bash", Entry::Script(format!("#!/bin/sh\nunset {unset}\nexec {words} \"$@\" 9<{filter}\n")))
}
