//! Codex in Cempala's sandbox. Its commands and file tools all go to an `exec-server`, which runs in the inner layer.
//!
//! Only a file in its home can ask for that, so it is given another home, which holds links to what is in the user's.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::{folder, quick_start, rules, set};
use crate::agents::cache::digest;
use crate::agents::staging::RunFile;
use crate::agents::{Draft, settings};
use crate::files;
use crate::sandbox::{Mechanism, Sandbox, quote};

/// Names the script that starts the server, so that the file below is the same for every run.
const SERVER_VARIABLE: &str = "CEMPALA_EXEC_SERVER";
const ENVIRONMENTS: &str = r#"default = "cempala"
include_local = false

[[environments]]
id = "cempala"
program = "/bin/sh"
args = ["-c", 'exec "$CEMPALA_EXEC_SERVER"']
initialize_timeout_sec = 60
"#;
/// What Codex may create in its home, and the user's own sessions must find there.
const SHARED_FOLDERS: [&str; 3] = ["sessions", "skills", "thread-writer-locks"];

pub(super) fn confine(draft: &mut Draft, sandbox: &mut Sandbox, user: &Value, projects: &[Utf8PathBuf]) {
    let skills = [folder(draft.options).join("skills"), draft.options.home.join(".agents/skills")];
    sandbox.let_program_read_everything();
    let home = stand_in_home(draft, sandbox, projects);
    // It names its own skills from its home, and commands must find them by that name.
    let own_skills = files::resolve(&skills[0]);
    sandbox.commands_view().replace(&home.join("skills"), &own_skills);
    for folder in &skills {
        sandbox.commands_view().show(folder);
        for linked_skill in settings::entries(folder).iter().filter(|skill| skill.is_symlink()) {
            sandbox.commands_view().show(linked_skill);
        }
    }
    if let Some(moved) = user["sqlite_home"].as_str().or(draft.options.var("CODEX_SQLITE_HOME")) {
        sandbox.program_view().show_writable(&draft.options.expand(moved, &draft.options.home));
    }
    run_helpers_outside(draft, sandbox, user);
    keep_hooks(draft, &home, user);

    quick_start::apply(draft, sandbox);
    let start_server = relay_server(draft, sandbox);
    let start = format!("{start_server}exec {} {} exec-server --listen stdio", sandbox.way_in(), program(draft));
    draft.env.set(SERVER_VARIABLE, sandbox.add_script("exec-server", &start));
    for name in [SERVER_VARIABLE, "CODEX_HOME", "CODEX_SQLITE_HOME"] {
        sandbox.set_command_variable(name, None);
    }
    // The name says only that Codex adds no sandbox of its own.
    draft.add(["--sandbox", "danger-full-access"]);
    // The user's start-up files are not there to be read.
    set(draft, "allow_login_shell", json!(false));
}

/// Codex's program, for a shell that Codex starts. npm's launcher will not do, as it would need the commands' `node`.
fn program(draft: &Draft) -> String {
    let is_launcher = |word: &String| files::resolve(word.as_ref()).extension() == Some("js");
    if draft.program.iter().any(is_launcher) {
        // Its package has a layout that `quick_start` does not know, so only the running Codex can tell.
        return r#""$(readlink /proc/$PPID/exe)""#.into();
    }
    draft.program.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

/// What the worker's entry in `mcp_servers` needs here. Codex starts a server only where its commands run, since to
/// give it a local environment too would let the model choose that one. So it starts a relay to a pair of FIFOs.
pub(super) fn server_entry(draft: &Draft) -> Value {
    const RELAY: &str = r#"exec 3>"$1"; "$0" <"$2" 3>&- & exec "$0" >&3"#;
    let [requests, replies] = fifos(draft);
    let cat = draft.cli.tool("cat").unwrap_or_else(|| "/bin/cat".into());
    json!({
        "command": "/bin/sh", "args": ["-c", RELAY, cat, requests, replies], "environment_id": "cempala",
        "cwd": draft.spec.cwd,
    })
}

fn fifos(draft: &Draft) -> [Utf8PathBuf; 2] {
    ["requests", "replies"].map(|name| draft.staging.private().join(name))
}

/// Gives the shell's line that starts the worker's server on the other ends of those FIFOs.
fn relay_server(draft: &mut Draft, sandbox: &mut Sandbox) -> String {
    let Some(server) = draft.server.clone() else { return String::new() };
    let fifos = fifos(draft);
    for fifo in &fifos {
        draft.staging.add_at(fifo.clone(), RunFile::Fifo);
        sandbox.commands_view().replace_writable(fifo, fifo);
        sandbox.program_view().replace_writable(fifo, fifo);
    }
    let [server, requests, replies] = [&server, &fifos[0], &fifos[1]].map(|path| quote(path.as_str()));
    // The outer redirection lets go of Codex's pipes before the FIFOs are waited for.
    format!("(exec {server} <{requests} >{replies}) >/dev/null 2>&1 &\n")
}

/// Gives the path by which Codex knows that home. Codex records it with each conversation, so the folder is kept.
fn stand_in_home(draft: &mut Draft, sandbox: &mut Sandbox, projects: &[Utf8PathBuf]) -> Utf8PathBuf {
    let named = folder(draft.options);
    let own = files::resolve(&named);
    let rules = rules::restricting(draft, &own, projects);
    let mechanism = sandbox.mechanism();
    let kept = files::resolve(&draft.options.state_dir).join("codex-homes").join(digest((&own, &rules, mechanism)));
    let stand_in = kept.join("home");
    let view = sandbox.program_view();
    let (home, users_home) = match mechanism {
        // Its keyring entry is named after its home's path, so that stays the same where mounts allow.
        Mechanism::Namespaces => {
            let alias = draft.staging.add_at(kept.join("real"), RunFile::Folder);
            view.replace_writable(&alias, &own);
            view.replace_writable(&named, &stand_in);
            (own.clone(), alias)
        }
        Mechanism::Landlock => {
            view.replace_writable(&own, &own);
            view.replace_writable(&stand_in, &stand_in);
            draft.env.set("CODEX_HOME", &stand_in);
            (stand_in.clone(), own.clone())
        }
    };
    if draft.options.var("CODEX_SQLITE_HOME").is_none() {
        draft.env.set("CODEX_SQLITE_HOME", &users_home);
    }

    let staging = &mut draft.staging;
    for name in SHARED_FOLDERS {
        staging.add_at(own.join(name), RunFile::Folder);
    }
    // A run can work in one of these, and its folder must keep its true path.
    let worktrees = own.join("worktrees");
    staging.add_at(stand_in.join("worktrees"), RunFile::Folder);
    if mechanism == Mechanism::Namespaces && worktrees.is_dir() {
        view.replace(&worktrees, &worktrees);
    }
    let entries = settings::entries(&own);
    let is_replaced =
        |name: &str| ["environments.toml", "rules", "tmp", "worktrees"].contains(&name) || name.contains(".sqlite");
    let present = entries.iter().filter_map(|entry| entry.file_name()).filter(|name| !is_replaced(name));
    for name in present.chain(SHARED_FOLDERS) {
        staging.add_at(stand_in.join(name), RunFile::Link(users_home.join(name)));
    }
    staging.add_at(stand_in.join("environments.toml"), RunFile::Text(ENVIRONMENTS.into()));
    for (number, text) in rules.into_iter().enumerate() {
        staging.add_at(stand_in.join(format!("rules/{number}.rules")), RunFile::Text(text));
    }
    home
}

/// The user's commands that fetch a token or announce the end of a turn may need to write anything of theirs.
fn run_helpers_outside(draft: &mut Draft, sandbox: &mut Sandbox, user: &Value) {
    let home = draft.options.home.clone();
    let provider = user["model_provider"].as_str().unwrap_or_default();
    let auth = &user["model_providers"][provider]["auth"];
    if let Some(command) = auth["command"].as_str() {
        let cwd = draft.options.expand(auth["cwd"].as_str().unwrap_or("."), &folder(draft.options));
        let program =
            if command.contains('/') { draft.options.expand(command, &cwd).into() } else { command.to_owned() };
        let words = [program].into_iter().chain(settings::strings(&auth["args"]).map(str::to_owned));
        let script = sandbox.add_outside_command("auth", words.collect(), &cwd);
        set(draft, "model_providers", json!({provider: {"auth": {"command": script, "args": []}}}));
    }
    if user["notify"][0].is_string() {
        // Codex adds one argument, and only standard input reaches a command outside.
        let words =
            ["/bin/sh", "-c", r#"exec "$@" "$(cat)""#, "sh"].into_iter().chain(settings::strings(&user["notify"]));
        let script = sandbox.add_outside_command("notify", words.map(str::to_owned).collect(), &home);
        set(draft, "notify", json!(["/bin/sh", "-c", r#"printf %s "$1" | "$0""#, script]));
    }
}

/// The user's hooks run beside Codex, in the outer layer: unconfined, one could run what the worker wrote.
fn keep_hooks(draft: &mut Draft, home: &Utf8Path, user: &Value) {
    let own = files::resolve(&folder(draft.options));
    let in_file = settings::json(&own.join("hooks.json")).unwrap_or_default();
    if settings::has_users_hooks(&in_file["hooks"]) || settings::has_users_hooks(&user["hooks"]) {
        draft.notes.push(format!("The hooks in {own} could change no files, as they ran in the sandbox."));
    }
    // Codex records its trust in a hook under the file's path, and skips any other in silence.
    let mut moved = serde_json::Map::new();
    for (key, state) in settings::members(&user["hooks"]["state"]) {
        if let Some(below) = key.strip_prefix(&format!("{own}/")) {
            moved.insert(home.join(below).into_string(), state.clone());
        }
    }
    if home != own && !moved.is_empty() {
        set(draft, "hooks.state", moved.into());
    }
}
