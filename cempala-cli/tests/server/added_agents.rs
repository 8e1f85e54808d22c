//! Agents that `config.toml` adds. `tests/test_added_agents.py` runs a real one.

use cempala_core::{Agent, Cempala, Options, StatusRequest};
use serde_json::{Value, json};

use crate::support::{BINARY, World, each, text};

const ROBIN: &str = "[agents.robin-2]\nacp_command = ['robin-is-absent', 'acp']\nown_folders = ['~/robin']\n";

fn built_in_and(added: &[&str]) -> Value {
    Agent::ALL.iter().map(Agent::as_str).chain(added.iter().copied()).collect()
}

#[test]
fn an_added_agent_is_offered_like_the_rest() {
    let world = World::new();
    world.configure(ROBIN);
    let mut client = world.client("claude-code");
    let listed = client.request("tools/list", json!({}));
    let dispatch =
        listed["result"]["tools"].as_array().unwrap().iter().find(|tool| tool["name"] == "dispatch").unwrap();
    assert_eq!(dispatch["inputSchema"]["properties"]["target_agent"]["enum"], built_in_and(&["robin-2"]));
    assert!(text(&dispatch["description"]).contains(" or robin-2 to do a task"), "{dispatch}");
    assert_eq!(each(&client.ok("status", json!({}))["agents"], "agent"), built_in_and(&["robin-2"]));

    let refusal = client.refused("invalid_input", "dispatch", json!({"target_agent": "robin", "prompt": "x"}));
    assert!(refusal.contains(" or robin-2"), "{refusal}");
    let sent = client.ok("send_message", json!({"to_agent": "robin-2", "content": "hello"}));
    assert!(sent["known_agents"].is_null() && text(&sent["note"]).contains("use dispatch"), "{sent}");
    let script = world.command(BINARY).args(["completions", "zsh"]).output().unwrap().stdout;
    assert!(String::from_utf8(script).unwrap().contains(" robin-2)"));
}

#[test]
fn its_own_folder_is_no_place_for_a_task() {
    let world = World::new();
    world.configure(ROBIN);
    std::fs::create_dir(world.home.join("robin")).unwrap();
    let arguments = json!({"target_agent": "codex", "prompt": "say hi", "cwd": "~/robin"});
    world.client("claude-code").refused("denylist", "dispatch", arguments);
}

#[test]
fn a_task_still_opens_after_its_agent_has_left_the_config() {
    let world = World::new();
    world.configure(ROBIN);
    let mut client = world.client("claude-code");
    let arguments = json!({"target_agent": "Robin-2", "prompt": "say hi", "fallback": ["codex", "robin-2"]});
    let task_id = client.ok("dispatch", arguments)["task_id"].clone();
    let before = client.outcome(&task_id);
    assert_eq!(each(&before["attempts"], "agent"), json!(["robin-2", "codex"]));

    world.configure("");
    let mut client = world.client("claude-code");
    assert_eq!(client.outcome(&task_id), before);
    let refusal = client.refused("invalid_input", "dispatch", json!({"target_agent": "robin-2", "prompt": "x"}));
    assert!(refusal.contains("config.toml adds no such agent"), "{refusal}");
}

#[tokio::test]
async fn two_hosts_in_one_process_have_each_their_own_agents() {
    let worlds = [World::new(), World::new()];
    worlds[0].configure(ROBIN);
    worlds[1].configure("agents.wren.acp_command = ['wren']");
    let hosts = worlds.each_ref().map(|world| Cempala::new(Options::new(world.home.to_str().unwrap())));
    for (host, added) in hosts.iter().zip(["robin-2", "wren"]).cycle().take(3) {
        let dispatch = host.tools().find(|tool| tool.name == "dispatch").unwrap();
        assert_eq!(dispatch.schema["properties"]["target_agent"]["enum"], built_in_and(&[added]));
        assert!(host.instructions().contains(&format!(" or {added} to do")));
        let agents = host.status(StatusRequest::new()).await.unwrap().agents;
        assert_eq!(agents.iter().map(|it| it.agent.as_str()).collect::<Value>(), built_in_and(&[added]));
    }
}
