use serde_json::json;

use crate::support::*;

const CONFIG_OF_0_5: &str = include_str!("../../../cempala-core/tests/fixtures/v0_5/config.toml");
const SCHEMA: &str = "SELECT type, name, sql FROM sqlite_schema WHERE name <> 'sqlite_sequence' ORDER BY name";

#[test]
fn the_files_of_0_5_open_with_nothing_lost() {
    let world = World::new();
    world.configure(CONFIG_OF_0_5);
    world.database().execute_batch(DATABASE_OF_0_5).unwrap();
    let original = rusqlite::Connection::open_in_memory().unwrap();
    original.execute_batch(DATABASE_OF_0_5).unwrap();
    assert!(world.command(BINARY).output().unwrap().status.success());

    let backup = rusqlite::Connection::open(world.state().join("cempala.db.0.5.bak")).unwrap();
    for table in ["agents", "messages", "tasks", "approved_paths", "audit_log"] {
        let columns = rows(&original, &format!("SELECT group_concat(name) FROM pragma_table_info('{table}')"));
        let all = format!("SELECT {} FROM {table} ORDER BY 1", text(&columns[0][0]));
        assert_eq!(rows(&backup, &all), rows(&original, &all));
        let respelled = all.replace(
            "to_agent",
            "CASE to_agent WHEN 'Claude' THEN 'claude' WHEN 'agy' THEN 'antigravity' ELSE to_agent END",
        );
        assert_eq!(world.rows(&all), rows(&original, &respelled), "{table}");
    }
    let fresh = World::new();
    fresh.client("cursor").ok("status", json!({}));
    assert_eq!(world.rows(SCHEMA), fresh.rows(SCHEMA));

    let mut claude = world.client("claude-code");
    let unread = each(&claude.ok("check_messages", json!({})), "content");
    assert_eq!(unread[2], "Tagging 1.4.0 this afternoon unless you object.");
    assert_has(
        &claude.outcome(&json!("f209a39c")),
        json!({"result": "Résumé : trois décisions, deux questions ouvertes. ✅", "pid": 8574}),
    );
    let in_flight = claude.outcome(&json!("2190401c"));
    assert_has(&in_flight, json!({"status": "failed", "failure": "lost"}));
    let how_to_stop = if cfg!(windows) { "/PID 9123" } else { "`kill 9123`" };
    for words in ["Cempala 0.5", "codex may still be running", "/home/sam/code/ledger", how_to_stop] {
        assert!(text(&in_flight["result"]).contains(words), "{in_flight}");
    }
    claude.ok("claim_task", json!({"task_id": "737163f6-c3dd-4c3e-87cb-90fcdac56e72"}));
    assert_eq!(claude.dispatch("say still works", json!({}))["result"], "still works");
}

#[test]
fn sixteen_servers_start_at_once_on_a_new_or_an_old_database() {
    for (dump, messages_before) in [("", 0), (DATABASE_OF_0_5, 10)] {
        let world = World::new();
        if !dump.is_empty() {
            world.database().execute_batch(dump).unwrap();
        }
        std::thread::scope(|threads| {
            for _ in 0..16 {
                threads
                    .spawn(|| world.client("cursor").ok("send_message", json!({"to_agent": "codex", "content": "up"})));
            }
        });
        assert_eq!(world.rows("SELECT count(*) FROM messages"), json!([[messages_before + 16]]));
    }
}

#[test]
fn a_newer_damaged_or_foreign_database_is_refused_and_left_alone() {
    for (sql, advice) in
        [("PRAGMA user_version = 99", "upgrade Cempala"), ("CREATE TABLE other (a)", "not a Cempala"), ("", "damaged")]
    {
        let world = World::new();
        world.database().execute_batch(sql).unwrap();
        let file = world.state().join("cempala.db");
        if sql.is_empty() {
            std::fs::write(&file, "not a database, though long enough to have a header".repeat(99)).unwrap();
        }
        let before = std::fs::read(&file).unwrap();
        let mut client = world.client("claude-code");
        let message = client.refused("storage", "check_messages", json!({}));
        assert!(message.contains(advice) && message.contains("cempala.db"), "{message}");
        assert!(!client.hang_up().success());
        assert_eq!(std::fs::read(&file).unwrap(), before);
    }
}

#[cfg(unix)]
#[test]
fn state_is_private_whatever_the_umask_and_wherever_it_is() {
    let world = World::new();
    let state = world.root.join("moved state");
    std::fs::create_dir(&state).unwrap();
    let mut command = world.command("sh");
    command.args(["-c", "umask 0; exec \"$0\"", BINARY]).env("CEMPALA_HOME", &state);
    let mut client = Client::start(&mut command).initialize("claude-code", json!({}));
    assert_eq!(client.dispatch("hi", json!({}))["status"], "completed");
    let open_to_others =
        world.command("find").arg(&state).args(["(", "-perm", "-040", "-o", "-perm", "-004", ")"]).output().unwrap();
    assert_eq!(
        (open_to_others.status.success(), String::from_utf8(open_to_others.stdout).unwrap()),
        (true, String::new())
    );
    assert!(state.join("cempala.db-wal").exists() && !world.state().exists());
    client.refused("denylist", "create_task", json!({"description": "d", "cwd": state}));
}

#[cfg(unix)]
#[test]
fn a_purge_is_refused_while_a_task_runs_but_waits_out_a_trailing_exit() {
    let world = World::new();
    let purge = || world.command(BINARY).args(["uninstall", "--purge"]).output().unwrap();
    let mut client = world.client("claude-code");
    let id = client.launch("await go\nsay early\nfinish\nsleep 300");
    let refused = purge();
    assert!(!refused.status.success() && String::from_utf8(refused.stdout).unwrap().contains(text(&id)));
    world.signal("go");
    assert_eq!(client.outcome(&id)["exit_code_inferred"], true);
    drop(client);
    assert!(purge().status.success() && !world.state().exists());
}

/// The notebook and its log, as anyone who can read the files sees them.
fn stored_bytes(world: &World) -> String {
    let files =
        ["cempala.db", "cempala.db-wal"].map(|name| std::fs::read(world.state().join(name)).unwrap_or_default());
    String::from_utf8_lossy(&files.concat()).into_owned()
}

fn prune_everything(world: &World) -> std::process::Output {
    world.command(BINARY).args(["prune", "--older-than=0"]).output().unwrap()
}

#[test]
fn pruned_text_leaves_the_files_and_its_space_is_returned() {
    let world = World::new();
    let mut open = world.client("claude-code");
    open.dispatch("say PRUNED answer", json!({}));
    for number in 0..50 {
        let content = format!("PRUNED {number} ").repeat(number * 80 + 1);
        open.ok("send_message", json!({"to_agent": "codex", "content": content}));
    }
    while open.ok("check_messages", json!({"agent_id": "codex"})) != json!([]) {}
    open.ok("send_message", json!({"to_agent": "codex", "content": "still unread"}));
    open.ok("set_intent", json!({"summary": "PRUNED intent"}));
    world.database().execute_batch("UPDATE sessions SET intent = NULL").unwrap();
    let before = stored_bytes(&world);
    assert!(before.contains("PRUNED"));

    assert!(prune_everything(&world).status.success());
    let after = stored_bytes(&world);
    assert!(!after.contains("PRUNED"));
    assert!(after.len() < before.len() / 5, "{} of {}", after.len(), before.len());
    assert_eq!(each(&open.ok("check_messages", json!({"agent_id": "codex"})), "content"), json!(["still unread"]));
}

#[test]
fn a_prune_that_cannot_erase_says_so_and_the_next_one_does() {
    let world = World::new();
    let mut open = world.client("claude-code");
    open.dispatch("say PRUNED", json!({}));
    let reader = world.database();
    reader.execute_batch("BEGIN; SELECT count(*) FROM tasks").unwrap();
    let hindered = prune_everything(&world);
    assert!(String::from_utf8(hindered.stderr).unwrap().contains("until prune is run again"));
    reader.execute_batch("COMMIT").unwrap();

    // With the usual age, this one finds nothing to delete.
    assert!(world.command(BINARY).arg("prune").output().unwrap().status.success());
    assert!(!stored_bytes(&world).contains("PRUNED"));
}
