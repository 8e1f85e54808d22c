//! The default folder, where a client offers MCP roots.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

fn roots(folders: &[&Path]) -> Value {
    let uri = |folder: &Path| {
        let path = folder.to_str().unwrap().replace('\\', "/").replace(' ', "%20").replace('é', "%C3%A9");
        format!("file:///{}", path.trim_start_matches('/'))
    };
    json!({"roots": Vec::from_iter(folders.iter().map(|folder| json!({"uri": uri(folder)})))})
}

fn start_in(world: &World, folder: &Path) -> Client {
    Client::start(world.command(BINARY).current_dir(folder))
}

fn answer(client: &mut Client, mut response: Value) {
    response["id"] = client.receive(|message| message["method"] == "roots/list")["id"].take();
    client.send(response);
}

/// The folder of a task that is created while the server asks for the roots.
fn default_folder(client: &mut Client, response: Value) -> Value {
    let id = client.begin_call("create_task", json!({"description": "later"}));
    answer(client, response);
    client.reply(id)["data"]["cwd"].take()
}

#[test]
fn the_first_root_is_the_default_unless_the_server_was_started_in_one() {
    let world = World::new();
    let (named, below, missing) = (world.home.join("my café"), world.project.join("below"), world.home.join("missing"));
    for folder in [&named, &below] {
        std::fs::create_dir(folder).unwrap();
    }
    for (started_in, response, expected) in [
        (&world.home, json!({"result": roots(&[&missing, &named, &world.project])}), &named),
        (&below, json!({"result": roots(&[&named, &world.project])}), &below),
        (&below, json!({"result": {"roots": [{"uri": "https://example.com/"}]}}), &below),
        (&below, json!({"error": {"code": -32601, "message": "no"}}), &below),
    ] {
        let mut client = start_in(&world, started_in).initialize("editor", json!({"roots": {}}));
        assert_eq!(default_folder(&mut client, response), json!(expected));
    }
}

#[test]
fn the_session_follows_its_roots() {
    let world = World::new();
    let second = world.home.join("second");
    std::fs::create_dir(&second).unwrap();
    let mut client = start_in(&world, &world.home).initialize("editor", json!({"roots": {"listChanged": true}}));
    assert_eq!(default_folder(&mut client, json!({"result": roots(&[&world.project])})), json!(world.project));
    let session = client.session_id();

    client.send(json!({"method": "notifications/roots/list_changed"}));
    let added = json!({"result": roots(&[&second, &world.project])});
    assert_eq!(default_folder(&mut client, added), json!(world.project));
    assert_eq!(client.session_id(), session);

    client.send(json!({"method": "notifications/roots/list_changed"}));
    assert_eq!(default_folder(&mut client, json!({"result": roots(&[&second])})), json!(second));
    assert_eq!(world.rows("SELECT checkout FROM sessions"), json!([[second]]));
}

#[test]
fn a_client_without_a_handshake_is_asked_once_in_a_reply() {
    let world = World::new();
    let mut client = start_in(&world, &world.home).inline("claude-code", json!({"roots": {}}));
    client.request("tools/list", json!({}));
    let mut call = json!({"name": "create_task", "arguments": {"description": "later"}});
    let asked = client.request("tools/call", call.clone())["result"].take();
    assert_eq!(asked["inputRequests"]["roots"]["method"], "roots/list");
    call["requestState"] = asked["requestState"].clone();
    call["inputResponses"] = json!({"roots": roots(&[&world.project])});
    let id = client.begin("tools/call", call);
    assert_eq!(client.reply(id)["data"]["cwd"], json!(world.project));
    assert_eq!(client.dispatch("hi", json!({}))["cwd"], json!(world.project));
    assert_eq!(world.rows("SELECT count(*) FROM tasks"), json!([[2]]));
}

#[test]
fn a_worker_stays_in_its_folder() {
    let world = World::new();
    let mut starter = world.client("claude-code");
    let task = starter.launch("await go");
    let mut worker = Client::start(world.command(BINARY).env("CEMPALA_TASK_ID", text(&task)))
        .initialize("codex", json!({"roots": {}}));
    answer(&mut worker, json!({"result": roots(&[&world.root.join("outside")])}));
    worker.ok("reserve", json!({"resources": ["a.rs"]}));
    assert_eq!(world.rows("SELECT DISTINCT checkout FROM sessions"), json!([[world.project]]));
    world.signal("go");
    starter.outcome(&task);
}
