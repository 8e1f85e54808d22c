use super::*;

const FROM_0_5: &str = include_str!("../../tests/fixtures/v0_5/config.toml");

fn options() -> Options {
    Options::new("/home/sam")
}

fn uncommented_template() -> String {
    let is_setting = |line: &&str| line.contains(" = ") || line.starts_with('[');
    TEMPLATE.lines().map(|line| line.trim_start_matches("# ")).filter(is_setting).collect::<Vec<_>>().join("\n")
}

fn mistake(text: &str) -> String {
    Config::parse(text, &options()).unwrap_err().to_string()
}

#[test]
fn the_config_of_0_5_opens_whole() {
    let config = Config::parse(FROM_0_5, &options()).unwrap();
    assert_eq!(config.db_path, "/home/sam/.cempala/cempala.db");
    assert_eq!(config.denylist.len(), 8);
    assert_eq!(config.denied_prompts[1], "sudo ");
    for &agent in Agent::ALL {
        assert_eq!(config.agents.of(agent), AgentConfig::new(agent));
    }
}

#[test]
fn the_template_shows_the_defaults() {
    let mut config = Config::parse(&uncommented_template(), &options()).unwrap();
    assert_eq!(config.agents.by_agent.remove(&Agent::Codex), Some(AgentConfig::new(Agent::Codex)));
    assert_eq!(config.agents.by_agent.remove(&Agent::named("kimi").unwrap()).unwrap().arguments, ["acp"]);
    assert_eq!(config, Config::defaults(&options()));
}

#[test]
fn a_file_as_editors_save_it_reads_like_a_clean_one() {
    let home = tempfile::tempdir().unwrap();
    let options = Options::new(home.path().to_str().unwrap());
    files::create_private_dir(&options.state_dir).unwrap();
    let marked = format!("\u{feff}{}", FROM_0_5.replace('\n', "\r\n"));
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let capitals = FROM_0_5.replace("[trust]", "[Trust]").replace("denylist =", "DenyList =");
    for saved in [marked.as_bytes(), &utf16, capitals.as_bytes()] {
        std::fs::write(Config::path(&options), saved).unwrap();
        assert_eq!(Config::load(&options), Config::parse(FROM_0_5, &options));
    }
    std::fs::write(Config::path(&options), b"[trust]\ndenylist = ['~/caf\xe9']").unwrap();
    assert!(Config::load(&options).unwrap_err().to_string().contains("save the file as UTF-8"));
}

#[test]
fn a_mistake_names_file_line_and_the_right_key() {
    let file = Config::path(&options());
    assert_eq!(
        mistake("# mine\n[trust]\ndeny_list = ['~/x']"),
        format!("{file}, line 3: `trust.deny_list`: there is no such key; did you mean `trust.denylist`?")
    );
    assert!(mistake("require_sandbox = true").contains("`dispatch.require_sandbox`?"));
    assert!(mistake("[dispatch]\nmax_wait_seconds = 'long'").contains("line 2: `dispatch.max_wait_seconds`"));
    assert!(mistake("[trust]\ndenylist = [1]").contains("line 2: `trust.denylist`"));
    assert!(mistake("[trust]\n\nhome_root = /x").contains("line 3: `home_root = /x`"));
    assert!(mistake("[trust]\ndenylist = []\nDenylist = []").contains("set twice"));
}

#[test]
fn no_spelling_of_a_loosening_flag_is_accepted() {
    for (agent, words) in [
        ("codex", "'--dangerously-bypass-approvals-and-sandbox'"),
        ("codex", "'-s', 'danger-full-access'"),
        ("codex", "'--sandbox=danger-full-access'"),
        ("codex", "'-csandbox_workspace_write.network_access=true'"),
        ("codex", "'--model', '--yolo'"),
        ("claude", "'--add-dir', '/'"),
        ("claude", "'--permission-mode', 'bypassPermissions'"),
        ("antigravity", "'--mode', 'auto'"),
        ("opencode", "'--agent', 'build'"),
    ] {
        for setting in [format!("exec_command = ['cli', {words}]"), format!("sandbox_args = [{words}]")] {
            assert!(mistake(&format!("[agents.{agent}]\n{setting}")).contains("line 2"), "{setting}");
        }
    }
}

#[test]
fn variables_are_passed_by_their_whole_names() {
    let config = Config::parse("dispatch.pass_variables = ['PGPASSWORD', ' npm_token ']", &options()).unwrap();
    assert_eq!(config.agents.pass_variables, ["PGPASSWORD", "npm_token"]);
    for entry in ["DB_PASS=hunter2", "$DB_PASS", "DB_*"] {
        let message = mistake(&format!("dispatch.pass_variables = ['{entry}']"));
        assert!(message.contains("write whole names") && !message.contains(entry), "{message}");
    }
}

#[test]
fn a_tighter_mode_is_kept() {
    let config = Config::parse("[agents.codex]\nsandbox_args = ['--sandbox', 'read-only']", &options()).unwrap();
    assert!(config.agents.of(Agent::Codex).read_only);
}

#[test]
fn fuzz_the_config() {
    let samples = [
        FROM_0_5.to_owned(),
        uncommented_template(),
        WITH_AN_AGENT.into(),
        "dispatch = { max_wait_seconds = 5 }".into(),
    ];
    crate::fuzz::each(&samples, |text| match Config::parse(&String::from_utf8_lossy(text), &options()) {
        Ok(config) => {
            assert!((0.0..=600.0).contains(&config.max_wait_seconds) && config.default_wait_seconds >= 0.0);
            assert!(config.max_concurrent_runs >= 1 && config.default_timeout_seconds >= 1.0);
            assert!(config.denylist.iter().chain([&config.db_path, &config.home_root]).all(|path| path.has_root()));
        }
        Err(mistake) => assert!(mistake.to_string().contains("config.toml"), "{mistake}"),
    });
}

const WITH_AN_AGENT: &str = "dispatch.fallback = ['My_Agent', 'kimi-code']
[agents.My_Agent]
own_folders = ['~/.mine']
acp_command = ['~/bin/mine', 'acp', '--quiet']
model = 'fast'
[agents.kimi-code]
acp_command = ['kimi', 'acp']";

#[test]
fn an_added_agent_is_named_like_a_built_in_one() {
    let config = Config::parse(WITH_AN_AGENT, &options()).unwrap();
    assert!(config.agents.choices().ends_with(", kimi or my_agent"), "{}", config.agents.choices());
    assert_eq!(config.fallback.iter().map(Agent::title).collect::<Vec<_>>(), ["my_agent", "Kimi Code"]);
    let mine = config.agents.of(config.agents.named(" MY_agent").unwrap());
    assert_eq!(Utf8PathBuf::from(mine.program), "/home/sam/bin/mine");
    assert_eq!(mine.arguments, ["acp", "--quiet"]);
    assert_eq!(mine.own_folders, ["/home/sam/.mine"]);
    assert_eq!(mine.model.as_deref(), Some("fast"));
    assert_eq!(Config::defaults(&options()).agents.named("kimi"), None);
}

#[test]
fn a_mistake_in_an_added_agent_is_named() {
    for (text, words) in [
        ("agents.codex.acp_command = ['x']", "Codex is built in"),
        ("agents.user.acp_command = ['x']", "reserved"),
        ("agents.'a b'.acp_command = ['x']", "no name for an agent"),
        ("agents.'../x'.acp_command = ['x']", "no name for an agent"),
        ("agents.a2345678901234567890123456789012.acp_command = ['x']", "no name for an agent"),
        ("agents.x.acp_command = []", "name the program"),
        ("agents.x.acp_command = 'x acp'", "write a list"),
        ("agents.x.own_folders = ['~/.x']", "add it with an `acp_command`"),
        ("agents.codx.model = 'm'", "`agents.codex.model`?"),
        ("agents.x = { acp_command = ['x'], own_folder = ['~/.x'] }", "`agents.x.own_folders`?"),
        ("agents.x = { acp_command = ['x'], own_folders = ['~/'] }", "all of your home"),
        ("dispatch.fallback = ['kimi']", "adds no such agent"),
    ] {
        assert!(mistake(text).contains(words), "{text}: {}", mistake(text));
    }
}
