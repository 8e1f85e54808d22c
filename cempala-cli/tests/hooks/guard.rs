use serde_json::json;

use crate::support::{BINARY, Client, World, text};
use crate::{Claude, hook, refusal, run};

#[test]
fn a_reserved_file_is_refused_by_any_name_until_its_holder_is_gone() {
    let world = World::new();
    world.init_repository();
    world.git(&["worktree", "add", "../second"]);
    std::fs::create_dir(world.project.join("src")).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink("src", world.project.join("link")).unwrap();
    #[cfg(windows)]
    std::os::windows::fs::symlink_dir("src", world.project.join("link")).unwrap();
    let (mut holder, other) = (Claude::open(&world), Claude::open(&world));
    holder.client.ok("reserve", json!({"resources": ["src/a.rs", "docs/**"], "reason": "renaming"}));

    let absolute = world.project.join("src/a.rs");
    for name in [absolute.to_str().unwrap(), "./src/../src/a.rs", "link/a.rs", "~/second/src/a.rs", "docs/new/b.md"] {
        let reason = other.edit(name).unwrap_or_else(|| panic!("{name} was let through"));
        assert!(reason.contains(text(&holder.id)) && reason.contains("renaming"), "{reason}");
        assert_eq!(holder.edit(name), None);
    }
    for name in ["src/a.rs.bak", "docs.md", "../src/a.rs", ""] {
        assert_eq!(other.edit(name), None, "{name}");
    }
    let from_outside = json!({"cwd": world.home, "tool_input": {"notebook_path": absolute}});
    assert!(refusal(&run(&mut other.hook("edit"), &from_outside)).is_some());
    holder.client.hang_up();
    assert_eq!(other.edit("src/a.rs"), None);
}

#[test]
fn a_shared_file_is_open_to_those_who_share_it() {
    let world = World::new();
    let (mut claude, mut peer) = (Claude::open(&world), world.client("peer"));
    peer.ok("reserve", json!({"resources": ["a.rs"], "shared": true}));
    assert!(claude.edit("a.rs").unwrap().contains("reserve it shared"));
    claude.client.ok("reserve", json!({"resources": ["a.rs"], "shared": true}));
    assert_eq!(claude.edit("a.rs"), None);
}

#[test]
fn every_file_of_a_patch_counts() {
    let world = World::new();
    let mut holder = world.client("codex-mcp-client");
    holder.meta = json!({"threadId": "holder"});
    holder.ok("reserve", json!({"resources": ["held one.rs"]}));
    for (body, is_refused) in [
        ("*** Add File: free.rs\n+x\n*** Delete File: held one.rs", true),
        ("*** Update File: free.rs\r\n*** Move to: held one.rs\r\n@@", true),
        ("  *** Update File: held one.rs \n*** Move to: free.rs", true),
        ("*** Add File: free.rs\n+*** Delete File: held one.rs", false),
    ] {
        let patch = format!("*** Begin Patch\n{body}\n*** End Patch");
        let by_codex = |thread| {
            let payload = json!({"session_id": thread, "tool_name": "apply_patch", "tool_input": {"command": patch}});
            refusal(&run(&mut hook(&world, "codex", "edit"), &payload)).is_some()
        };
        let by_opencode = run(&mut hook(&world, "opencode", "edit"), &json!({"pid": 1, "patchText": patch}));
        assert_eq!((by_codex("other"), by_opencode["refusal"].is_string()), (is_refused, is_refused), "{body}");
        assert!(!by_codex("holder"));
    }
}

#[test]
fn opencodes_conversations_share_their_folders_session() {
    let world = World::new();
    let mut opencode = world.client("opencode");
    opencode.ok("reserve", json!({"resources": ["a.rs"]}));
    let is_refused = |session, directory| {
        let file = world.project.join("a.rs");
        let payload = json!({"pid": std::process::id(), "session": session, "directory": directory, "filePath": file});
        !run(&mut hook(&world, "opencode", "edit"), &payload).is_null()
    };
    assert!(!is_refused("first", &world.project) && !is_refused("subagent", &world.project));
    assert!(is_refused("elsewhere", &world.home));
}

#[test]
fn a_server_behind_a_wrapper_is_not_refused_its_own_file() {
    let world = World::new();
    let mut claude = Claude::open(&world);
    claude.client.ok("reserve", json!({"resources": ["a.rs"]}));
    assert!(run(claude.hook("edit").env("CLAUDE_PID", "1"), &json!({"tool_input": {"file_path": "a.rs"}})).is_null());
}

#[test]
fn a_worker_may_edit_its_own_and_its_starters_files_only() {
    let world = World::new();
    let (mut starter, mut peer) = (world.client("claude-code"), world.client("peer"));
    let task = starter.launch("await end");
    let mut worker =
        Client::start(world.command(BINARY).env("CEMPALA_TASK_ID", text(&task))).initialize("codex", json!({}));
    for (client, file, is_refused) in [(&mut starter, "a", false), (&mut worker, "b", false), (&mut peer, "c", true)] {
        client.ok("reserve", json!({"resources": [file]}));
        let payload = json!({"tool_name": "apply_patch", "tool_input": {"command": format!("*** Add File: {file}")}});
        let reply = run(hook(&world, "codex", "edit").env("CEMPALA_TASK_ID", text(&task)), &payload);
        assert_eq!(refusal(&reply).is_some(), is_refused, "{file}");
    }
    world.signal("end");
    starter.outcome(&task);
}

#[test]
fn protection_is_guarded_only_once_hooks_have_run_in_every_session() {
    let world = World::new();
    let (mut first, second) = (Claude::open(&world), Claude::open(&world));
    first.turn("go");
    let mut protection = || first.client.ok("status", json!({}))["protection"].take();
    assert_eq!(protection(), "advisory");
    second.turn("go");
    assert_eq!(protection(), "guarded");
    let mut without_hooks = world.client("cursor");
    without_hooks.session_id();
    assert_eq!(protection(), "advisory");
}

#[test]
fn a_mistake_in_the_config_leaves_open_sessions_guarded_and_told() {
    for config in ["", "[server]\ndb_path = '~/moved.db'\n"] {
        let world = World::new();
        world.configure(config);
        let (mut holder, other) = (Claude::open(&world), Claude::open(&world));
        holder.turn("go");
        other.turn("go");
        holder.client.ok("reserve", json!({"resources": ["a.rs"]}));
        for broken in ["[dispatch]\nmax_wait = 5", "[server\ndb_path = '~/moved.db'", "[server]\ndbpath = 'x'"] {
            world.configure(broken);
            assert_eq!(holder.client.ok("status", json!({}))["protection"], "guarded");
            assert!(other.edit("a.rs").is_some(), "{broken}");
            assert_eq!(holder.edit("a.rs"), None);
        }
        holder.client.ok("send_message", json!({"to_agent": other.id, "content": "still here"}));
        assert!(other.turn("go").contains("still here"));
    }
}
