//! Planning, with stand-ins for the CLIs. What the command lines achieve is tested on the real ones, under tests/.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use camino::Utf8PathBuf;

use crate::agents::{Launch, RunSpec, Unavailable, litter::Litter, plan};
use crate::config::Config;
use crate::{Access, Agent, Enforcement, Failure, Options};

struct Home {
    options: Options,
    _folder: tempfile::TempDir,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut options = Options::new(Utf8PathBuf::try_from(folder.path().canonicalize().unwrap()).unwrap());
        options.env.insert("PATH".into(), options.home.join("bin").into());
        std::fs::create_dir(options.home.join("project")).unwrap();
        Self { options, _folder: folder }
    }

    fn write(&self, name: &str, text: &str, mode: u32) -> Utf8PathBuf {
        let path = self.options.home.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        // A file that this process has held open for writing can be "busy" to run, if another test forks meanwhile.
        let mut write = std::process::Command::new("sh");
        assert!(write.args(["-c", r#"printf %s "$0" > "$1""#, text, path.as_str()]).status().unwrap().success());
        std::fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
        path
    }

    fn plan(&self, agent: Agent, conversation: Option<&str>) -> Result<Launch, Unavailable> {
        let spec = RunSpec {
            task_id: "task",
            prompt: "hello",
            briefing: Some("a briefing"),
            cwd: &self.options.home.join("project"),
            access: Access::Write,
            allow_network: false,
            choices: &Default::default(),
            images: &[],
            timeout: Duration::from_secs(60),
            conversation,
            denied: std::slice::from_ref(&self.options.state_dir),
            always_denied: crate::policy::always_denied,
            writable: &[],
            readable: &[],
            run_dir: &self.options.state_dir.join("run"),
        };
        plan(agent, &spec, &self.options, &Config::defaults(&self.options).agents)
    }
}

#[test]
fn the_codex_inside_a_desktop_app_is_found_unless_another_is_installed() {
    let home = Home::new();
    // By another name, as this machine may have a Codex of its own in a system folder.
    let config = Config::parse("agents.codex.exec_command = ['codex-for-a-test']", &home.options).unwrap();
    for folder in
        ["Applications/Codex.app/Contents/Resources", "Applications/ChatGPT.app/Contents/Resources", ".bun/bin"]
    {
        let program = home.write(&format!("{folder}/codex-for-a-test"), "", 0o755);
        assert_eq!(crate::agents::locate(Agent::Codex, &home.options, &config.agents).unwrap().program, program);
    }
}

#[test]
fn a_cli_is_probed_once_and_again_after_an_upgrade() {
    let home = Home::new();
    let log = home.options.home.join("started");
    let claude = |version: &str| format!("#!/bin/sh\necho $1 >> '{log}'; echo '{version} (Claude Code)'");
    home.write("bin/claude", &claude("1.0.0"), 0o755);
    for _ in 0..3 {
        let launch = home.plan(Agent::Claude, None).unwrap();
        assert_eq!((launch.access, launch.network), (Enforcement::ToolsOnly, Enforcement::ToolsOnly));
        assert!(launch.notes[0].contains("never asked the test's model"), "{:?}", launch.notes);
        assert!(!launch.args.concat().contains("Bash"));
    }
    assert_eq!(std::fs::read_to_string(&log).unwrap(), "--version\n-p\n");
    home.write("bin/claude", &claude("10.0.0"), 0o755);
    home.plan(Agent::Claude, None).unwrap();
    assert_eq!(std::fs::read_to_string(&log).unwrap(), "--version\n-p\n".repeat(2));
}

#[test]
fn a_codex_that_confines_nothing_is_not_called_sandboxed() {
    let home = Home::new();
    home.write("bin/codex", "#!/bin/sh\necho codex-cli 9.0.0", 0o755);
    assert_eq!(home.plan(Agent::Codex, None).unwrap().access, Enforcement::ToolsOnly);
}

#[test]
fn a_conversation_id_cannot_become_a_flag() {
    let home = Home::new();
    home.write("bin/agy", "#!/bin/sh", 0o755);
    assert!(home.plan(Agent::Antigravity, Some("ses_1-a")).is_ok());
    assert_eq!(home.plan(Agent::Antigravity, Some("--yolo")).err().unwrap().failure, Failure::AgentError);
}

#[test]
fn settings_are_read_as_people_save_them_or_refused_by_name() {
    let home = Home::new();
    home.write("bin/codex", "#!/bin/sh", 0o755);
    home.write(".codex/config.toml", "\u{feff}# mine\r\n[mcp_servers.\"a.b\"]\r\ncommand = 'x'\r\n", 0o600);
    let args = home.plan(Agent::Codex, None).unwrap().args;
    assert!(args.contains(&r#"mcp_servers={"a.b"={"enabled"=false}}"#.into()), "{args:?}");
    let file = home.write(".codex/config.toml", "[mcp_servers", 0o600);
    assert!(home.plan(Agent::Codex, None).err().unwrap().message.contains(file.as_str()));
}

#[test]
fn staged_secrets_are_private_and_do_not_outlive_the_run() {
    let home = Home::new();
    home.write("bin/opencode", "#!/bin/sh", 0o755);
    home.write(".config/opencode/opencode.jsonc", r#"{"provider": {"p": {"apiKey": "hush"}}, /* */}"#, 0o600);
    let launch = home.plan(Agent::Opencode, None).unwrap();
    let copy = launch.staging.private().join("opencode/opencode.json");
    let kept = launch.staging.for_clearing();
    assert!(!copy.exists() && !launch.args.concat().contains("hush"));
    assert!(!serde_json::to_string(&kept).unwrap().contains("hush"));
    launch.staging.set_up().unwrap();
    assert!(std::fs::read_to_string(&copy).unwrap().contains("hush"));
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o077, 0);
    kept.clear();
    assert!(!launch.staging.private().exists());
}

#[test]
fn only_new_placeholders_are_cleared_and_only_by_the_last_run() {
    let home = Home::new();
    let names = ["old", "stub", "written", "emptied", "link/stub"];
    let [first, second] = ["first", "second"]
        .map(|run| Litter::new(&home.options.home.join("project"), &names, &home.write(run, "", 0o600), &home.options));
    let old = home.write("project/old", "", 0o444);
    first.enter().unwrap();
    let stub = home.write("project/stub", "", 0o444);
    second.enter().unwrap();
    let elsewhere = home.write("elsewhere/stub", "", 0o444);
    std::os::unix::fs::symlink(elsewhere.parent().unwrap(), home.options.home.join("project/link")).unwrap();
    let kept = [old, elsewhere, home.write("project/written", "x", 0o444), home.write("project/emptied", "", 0o644)];
    first.leave().unwrap();
    assert!(stub.exists());
    second.leave().unwrap();
    assert!(!stub.exists() && kept.iter().all(|file| file.exists()));
}
