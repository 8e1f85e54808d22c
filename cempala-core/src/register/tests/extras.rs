//! The skill, and the approval of the mail tools.

use serde_json::json;

use super::setup::Home;
use crate::{InstallRequest, SetupReport, StepStatus, register};

const SHARED_SKILL: &str = ".agents/skills/cempala/SKILL.md";
const CLAUDES_SKILL: &str = ".claude/skills/cempala/SKILL.md";
const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/config.toml";
const OPENCODE: &str = ".config/opencode/opencode.jsonc";

/// With the entries that the CLIs' own `mcp add` would have made.
fn registered(files: &[(&str, &str)]) -> Home {
    let entries = [
        (".claude.json", r#"{"mcpServers": {"cempala": {"command": "cempala"}}}"#),
        (CODEX, "[mcp_servers.cempala]\ncommand = 'cempala'\n"),
        (OPENCODE, r#"{"mcp": {"cempala": {"command": ["cempala"]}}}"#),
    ];
    Home::new(&[&entries, files].concat())
}

fn approve_mail(home: &Home) -> SetupReport {
    home.hide_clis();
    register::install(&home.options, &InstallRequest::new().approve_mail(true)).unwrap()
}

#[test]
fn the_skill_goes_only_to_registered_agents_and_one_of_the_users_own_stays() {
    let bare = Home::new(&[]);
    bare.install();
    assert!(!bare.options.home.join(".agents").exists());

    let home = registered(&[(CLAUDES_SKILL, "mine")]);
    assert!(home.install().complete);
    assert!(home.read(SHARED_SKILL).starts_with("---"));
    assert!(home.purge().complete);
    assert_eq!(home.read(CLAUDES_SKILL), "mine");
    assert!(!home.options.home.join(".agents").exists());
}

#[cfg(unix)]
#[test]
fn linked_folders_of_skills_get_one_file_and_are_left_as_they_were() {
    let home = registered(&[(".claude/skills/other/SKILL.md", "other"), (".agents/notes", "")]);
    std::os::unix::fs::symlink("../.claude/skills", home.options.home.join(".agents/skills")).unwrap();
    assert_eq!(home.install().steps.iter().filter(|step| step.subject == "skill").count(), 1);
    assert_eq!(home.read(SHARED_SKILL), home.read(CLAUDES_SKILL));
    assert!(home.purge().complete);
    assert!(!home.options.home.join(".claude/skills/cempala").exists());
    assert_eq!(home.read(".agents/skills/other/SKILL.md"), "other");
}

#[test]
fn mail_is_approved_only_when_asked_and_the_users_own_rules_outlast_it() {
    let claude = "\u{feff}{\r\n  \"permissions\": {\"allow\": [\"mcp__cempala__status\"]}\r\n}";
    let codex = "a = 1\r\n\r\n[mcp_servers.cempala]\r\ncommand = 'cempala'\r\n\r\n\
                 [mcp_servers.cempala.tools.status]\r\napproval_mode = 'prompt'\r\n";
    let opencode = r#"{"mcp": {"cempala": {"command": ["cempala"]}}, "permission": {"cempala_status": "deny"}}"#;
    let home = registered(&[(CLAUDE, claude), (CODEX, codex), (OPENCODE, opencode)]);
    home.install();
    assert!([CLAUDE, CODEX, OPENCODE].iter().all(|file| !home.read(file).contains("send_message")));

    assert!(approve_mail(&home).complete);
    for file in [CLAUDE, CODEX, OPENCODE] {
        let text = home.read(file);
        assert!(text.contains("send_message") && !text.contains("dispatch"), "{text}");
        assert_eq!(text.matches("status").count(), 1, "{text}");
    }
    assert!(approve_mail(&home).steps.iter().all(|step| step.status != StepStatus::Changed));

    assert!(home.purge().complete);
    assert_eq!((home.read(CLAUDE).as_str(), home.read(CODEX).as_str()), (claude, "a = 1\r\n"));
    assert_eq!(home.json(OPENCODE)["permission"], json!({"cempala_status": "deny"}));
}

#[test]
fn settings_that_only_the_approval_made_go_with_it() {
    let home = registered(&[]);
    approve_mail(&home);
    assert_eq!(home.json(CLAUDE)["permissions"]["allow"][0], "mcp__cempala__check_messages");
    home.purge();
    assert!(!home.options.home.join(".claude").exists());
    assert_eq!(home.read(OPENCODE), r#"{"mcp": {}}"#);
}
