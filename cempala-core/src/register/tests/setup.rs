//! Whole installs in a home that has no agent CLI. The real CLIs are met in tests/test_install.py.

use std::collections::BTreeMap;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use crate::register::binary;
use crate::{Agent, InstallRequest, Options, SetupReport, StepStatus, UninstallRequest, register};

const ANTIGRAVITY: &str = ".gemini/config/mcp_config.json";

pub(super) struct Home {
    _guard: tempfile::TempDir,
    pub options: Options,
}

impl Home {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let (_guard, mut options) = super::home();
        options.env.insert("SHELL".into(), "/bin/bash".into());
        let home = Self { _guard, options: options.clone().with_binary(options.home.join("download")) };
        files.iter().chain(&[("download", "new binary")]).for_each(|(name, text)| home.write(name, text));
        home
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.options.home.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.options.home.join(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Otherwise a real CLI could be found in a system folder, and started.
    pub fn hide_clis(&self) {
        let settings = Agent::ALL.iter().map(|agent| format!("agents.{agent}.exec_command = ['absent']\n"));
        self.write(self.options.state_dir.join("config.toml").as_str(), &settings.collect::<String>());
    }

    pub fn install(&self) -> SetupReport {
        self.hide_clis();
        register::install(&self.options, &InstallRequest::new()).unwrap()
    }

    pub fn purge(&self) -> SetupReport {
        register::uninstall(&self.options, &UninstallRequest::new().purge(true))
    }

    pub fn contents(&self) -> BTreeMap<Utf8PathBuf, Option<String>> {
        let (mut found, mut pending) = (BTreeMap::new(), vec![self.options.home.clone()]);
        while let Some(path) = pending.pop() {
            pending.extend(path.read_dir_utf8().into_iter().flatten().map(|entry| entry.unwrap().into_path()));
            found.insert(path.clone(), fs::read_to_string(path).ok());
        }
        found
    }
}

fn status(report: &SetupReport, subject: &str) -> StepStatus {
    report.steps.iter().find(|step| step.subject == subject).unwrap().status
}

#[test]
fn purging_restores_the_home_and_dry_runs_write_nothing() {
    for shell in ["/bin/bash", "/bin/zsh", "/usr/bin/fish", "/bin/sh"] {
        let mut home = Home::new(&[(".bashrc", "a"), (".zshrc", "")]);
        home.options.env.insert("SHELL".into(), shell.into());
        let before = home.contents();
        let plan = || register::install(&home.options, &InstallRequest::new().dry_run(true)).unwrap();
        plan();
        assert_eq!(home.contents(), before);
        home.hide_clis();
        let plan = plan();
        assert_eq!(home.install().steps, plan.steps);

        let installed = home.contents();
        assert!(home.install().steps.iter().all(|step| step.status != StepStatus::Changed));
        let plan = register::uninstall(&home.options, &UninstallRequest::new().purge(true).dry_run(true));
        assert_eq!(home.contents(), installed);
        assert_eq!(home.purge().steps, plan.steps);
        assert_eq!(home.contents(), before);
    }
}

#[test]
fn an_entry_for_an_agent_whose_cli_is_absent_says_whom_it_is_for() {
    let report = Home::new(&[]).install();
    let step = report.steps.iter().find(|step| step.subject == "antigravity").unwrap();
    assert_eq!(step.status, StepStatus::Changed);
    assert_eq!(step.detail, "register for its IDE only, as `agy` was not found");
}

#[test]
fn doctor_is_brief_about_an_absent_cli_unless_the_config_names_it() {
    let home = Home::new(&[]);
    home.hide_clis();
    let config = ".cempala/config.toml";
    home.write(config, &home.read(config).replace("agents.antigravity.exec_command = ['absent']\n", ""));
    let diagnosis = register::doctor::diagnose(&home.options);
    let detail = |agent| &diagnosis.agents.iter().find(|found| found.agent == agent).unwrap().findings[0].detail;
    assert_eq!(detail(Agent::Antigravity), "not found");
    assert!(detail(Agent::Codex).contains("there is no `absent`"));
}

#[test]
fn moved_files_are_found_again_without_their_variables() {
    let mut home = Home::new(&[("work/config.toml", "a = 1\n\n[mcp_servers.cempala]\ncommand = 'cempala'\n")]);
    let moved = [("SHELL", "zsh"), ("ZDOTDIR", "~/zsh"), ("CODEX_HOME", "~/work")];
    home.options.env = moved.map(|(name, value)| (name.into(), value.into())).into();
    assert!(home.install().complete);
    assert_eq!(home.options.home.join("zsh/.zshrc").exists(), cfg!(unix));
    home.options.env.clear();
    assert!(home.purge().complete);
    assert_eq!(home.read("work/config.toml"), "a = 1\n");
    assert!(!home.options.home.join("zsh").exists());
}

#[test]
fn an_entry_is_repointed_and_keeps_what_the_user_set() {
    let mut home = Home::new(&[
        (".claude.json", r#"{"mcpServers": {"cempala": {"command": "/old/cempala", "timeout": 5}}}"#),
        (".codex/config.toml", "[mcp_servers.cempala]\ncommand = '/old/cempala' # mine\nenv_vars = []\n"),
        (".config/opencode/opencode.json", r#"{"mcp": {"cempala": {"command": ["cempala"], "timeout": 5}}}"#),
        (".config/opencode/opencode.jsonc", r#"{"mcp": {"cempala": {"enabled": false}}}"#),
    ]);
    home.options.state_dir = home.options.home.join("state");
    assert!(home.install().complete);
    let (binary, env) = (binary::path(&home.options), json!({"CEMPALA_HOME": home.options.state_dir}));
    assert_eq!(
        home.json(".claude.json")["mcpServers"]["cempala"],
        json!({"command": binary, "timeout": 5, "env": env})
    );
    assert_eq!(
        home.json(".config/opencode/opencode.json")["mcp"]["cempala"],
        json!({"command": [binary], "timeout": 5, "environment": env})
    );
    assert_eq!(home.json(".config/opencode/opencode.jsonc")["mcp"]["cempala"], json!({"enabled": false}));
    assert_eq!(home.json(ANTIGRAVITY)["mcpServers"]["cempala"]["env"], env);
    let codex = home.read(".codex/config.toml");
    assert!(codex.contains("# mine"));
    assert_eq!(
        toml::from_str::<Value>(&codex).unwrap()["mcp_servers"]["cempala"],
        json!({"command": binary, "env_vars": [], "env": env})
    );
}

#[test]
fn a_list_of_variables_gains_what_is_new_but_not_what_the_user_took_off() {
    let old = "[mcp_servers.cempala]\ncommand = 'cempala'\nenv_vars = [\n  'CEMPALA_HOME', # first\n  'MINE',\n]\n";
    let mut home = Home::new(&[(".codex/config.toml", old)]);
    let listed = |home: &Home, name: &str| {
        let config: Value = toml::from_str(&home.read(".codex/config.toml")).unwrap();
        config["mcp_servers"]["cempala"]["env_vars"].as_array().unwrap().iter().filter(|it| *it == name).count()
    };
    home.install();
    assert!(home.read(".codex/config.toml").contains("'CEMPALA_HOME', # first\n  'MINE', "));
    for name in ["CEMPALA_HOME", "CLAUDE_CODE_USE_BEDROCK", "AWS_PROFILE", "ANTHROPIC_API_KEY"] {
        assert_eq!(listed(&home, name), 1, "{name}");
    }

    home.write(".codex/config.toml", &home.read(".codex/config.toml").replace(r#", "ANTHROPIC_API_KEY""#, ""));
    home.options.env.insert("VERTEX_REGION_CLAUDE_5_OPUS".into(), "a value".into());
    home.install();
    assert_eq!((listed(&home, "ANTHROPIC_API_KEY"), listed(&home, "VERTEX_REGION_CLAUDE_5_OPUS")), (0, 1));
    assert!(!home.read(".codex/config.toml").contains("a value"));
}

#[test]
fn a_command_of_the_users_own_is_left_alone() {
    let wrapped = r#"{"mcpServers": {"cempala": {"command": "bun", "args": ["run", "index.ts"]}}}"#;
    let home = Home::new(&[(ANTIGRAVITY, wrapped)]);
    assert_eq!(status(&home.install(), "antigravity"), StepStatus::Failed);
    assert_eq!(home.read(ANTIGRAVITY), wrapped);
}

#[test]
fn every_entry_that_would_lose_its_binary_is_removed() {
    let home = Home::new(&[]);
    let servers = |command: &Utf8Path| json!({"mcpServers": {"cempala": {"command": command}}});
    let projects = json!({"/a/~b": servers(&binary::path(&home.options)), "/c": servers("/own/build".into())});
    home.write(".claude.json", &json!({"projects": projects}).to_string());
    let opencode = ["config.json", "opencode.json", "opencode.jsonc"].map(|name| format!(".config/opencode/{name}"));
    opencode.iter().for_each(|file| home.write(file, r#"{"mcp": {"cempala": {}, "other": {}}}"#));
    assert!(home.purge().complete);
    assert!(opencode.iter().all(|file| home.json(file) == json!({"mcp": {"other": {}}})));
    assert_eq!(home.json(".claude.json")["projects"], json!({"/a/~b": {"mcpServers": {}}, "/c": projects["/c"]}));
}

#[test]
fn a_broken_file_gets_a_snippet_and_makes_an_uninstall_partial_only_if_it_names_cempala() {
    let home = Home::new(&[(ANTIGRAVITY, "{\"mcpServers\": {\"cempala\": "), (".cempala/cempala.db", "history")]);
    let report = home.install();
    let failed = report.steps.iter().find(|step| step.status == StepStatus::Failed).unwrap();
    assert!(failed.by_hand.as_ref().unwrap().contains(&json!(binary::path(&home.options)).to_string()));

    assert!(!home.purge().complete);
    assert_eq!(home.read(".cempala/cempala.db"), "history");
    assert!(binary::path(&home.options).exists());

    home.write(ANTIGRAVITY, "{\"mcpServers\": ");
    assert!(home.purge().complete);
    assert_eq!(home.read(ANTIGRAVITY), "{\"mcpServers\": ");
}

#[test]
fn purging_a_shared_folder_deletes_only_what_is_cempalas() {
    let mut home = Home::new(&[("notes.txt", "mine"), ("worktrees/app/file", "mine"), ("snapshots/photo", "mine")]);
    home.options.state_dir = home.options.home.clone();
    let before = home.contents();
    home.install();
    ["cempala.db", "cempala.db-wal", "outputs/t/output.log"].iter().for_each(|name| home.write(name, "ours"));
    assert!(home.purge().complete);
    assert_eq!(home.contents(), before);
}

#[cfg(unix)]
#[test]
fn an_installation_of_0_5_is_upgraded_in_place() {
    use crate::register::path_block::{FROM_0_5, POSIX};
    let (old, edited) = (format!("a\n\n{}", FROM_0_5[0]), FROM_0_5[0].replace("esac", "  *) ;;\nesac"));
    let home = Home::new(&[
        (".cempala/bin/cempala", "old binary"),
        (".bash_profile", &old),
        (".profile", &old),
        (".bashrc", &edited),
    ]);
    assert!(home.install().complete);
    assert_eq!(home.read(".cempala/bin/cempala"), "new binary");
    assert_eq!(home.read(".bash_profile"), format!("a\n\n{POSIX}"));
    assert_eq!(home.read(".profile"), "a\n");
    assert!(home.purge().complete);
    assert_eq!(home.read(".bashrc"), edited);
}
