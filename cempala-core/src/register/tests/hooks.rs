use serde_json::json;

use super::setup::Home;
use crate::register::hooks::{Standing, standing};
use crate::{Agent, InstallRequest, SetupReport, register};

const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/hooks.json";
const PLUGIN: &str = ".config/opencode/plugins/cempala.js";
const OWN_HOOKS: &str =
    "\u{feff}{\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [{\"hooks\": [{\"command\": \"echo cempala hook\"}]}]\r\n\t}\r\n}";

/// A home whose agents count as present, as each has Cempala registered.
fn home(files: &[(&str, &str)]) -> Home {
    let home = Home::new(files);
    home.write(".claude.json", r#"{"mcpServers": {"cempala": {"command": "cempala"}}}"#);
    home.write(".codex/config.toml", "[mcp_servers.cempala]\ncommand = 'cempala'\n");
    home.write(".config/opencode/opencode.json", r#"{"mcp": {"cempala": {"command": ["cempala"]}}}"#);
    home.hide_clis();
    home
}

fn install(home: &Home) -> SetupReport {
    register::install(&home.options, &InstallRequest::new().hooks(true)).unwrap()
}

#[test]
fn hooks_come_only_when_asked_for_and_go_without_trace() {
    let home = home(&[(CLAUDE, OWN_HOOKS), (CODEX, OWN_HOOKS)]);
    let standings = || {
        Agent::ALL
            .iter()
            .filter_map(|&agent| Some(standing(agent, agent.profile().hooks?, &home.options).unwrap()))
            .collect::<Vec<_>>()
    };
    home.install();
    assert!(standings().iter().all(|standing| matches!(standing, Standing::Absent)));

    assert!(install(&home).complete);
    assert!(matches!(standings()[..], [Standing::Ready, Standing::Inactive(..), Standing::Ready, Standing::Ready]));
    assert!(home.read(CODEX).find("echo") < home.read(CODEX).find("hook codex"), "the user's keep their position");
    let installed = home.contents();
    install(&home);
    assert_eq!(home.contents(), installed);

    home.write(PLUGIN, &home.read(PLUGIN).replace("execFile", "older"));
    assert!(matches!(standings()[3], Standing::Outdated));
    home.install();
    assert_eq!(home.contents(), installed);

    assert!(home.purge().complete);
    assert_eq!([home.read(CLAUDE), home.read(CODEX)], [OWN_HOOKS; 2]);
    for made in [".gemini", ".config/opencode/plugins"] {
        assert!(!home.options.home.join(made).exists(), "{made}");
    }
}

#[test]
fn what_the_user_has_made_is_left_alone() {
    let home = home(&[(PLUGIN, "// my cempala plugin"), (CODEX, "{broken")]);
    assert!(!install(&home).complete);
    let mut settings = home.json(CLAUDE);
    settings["hooks"]["Stop"][0]["hooks"].as_array_mut().unwrap().push(json!({"command": "mine"}));
    home.write(CLAUDE, &settings.to_string());

    assert!(home.purge().complete);
    assert_eq!(home.json(CLAUDE), json!({"hooks": {"Stop": [{"hooks": [{"command": "mine"}]}]}}));
    assert_eq!([home.read(PLUGIN), home.read(CODEX)], ["// my cempala plugin", "{broken"]);
}

#[cfg(unix)]
#[test]
fn a_moved_state_folder_reaches_the_hook_as_one_word() {
    let mut home = home(&[]);
    home.write("download", "#!/bin/sh\nprintf '%s\\n' \"$@\"");
    home.options.state_dir = home.options.home.join("it's $(here)");
    home.hide_clis();
    install(&home);
    let command = home.json(CODEX)["hooks"]["Stop"][0]["hooks"][0]["command"].take();
    let output = std::process::Command::new("/bin/sh").args(["-c", command.as_str().unwrap()]).env_clear().output();
    assert_eq!(output.unwrap().stdout, format!("hook\ncodex\nidle\n{}\n", home.options.state_dir).as_bytes());
}
