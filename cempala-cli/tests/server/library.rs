//! What only a Rust host meets: typed replies and errors, the dry check, and its own executor.

use std::error::Error as _;

use cempala_core::*;
use serde_json::json;

use crate::support::{BINARY, World};

fn options(world: &World) -> Options {
    let mut options = Options::new(world.home.to_str().unwrap()).with_binary(BINARY);
    let command = world.command(BINARY);
    options.env = command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
    options.project = world.project.to_str().unwrap().into();
    options
}

#[tokio::test]
async fn an_error_has_the_fault_of_the_file_or_of_sqlite_as_its_source() {
    let world = World::new();
    std::fs::write(world.home.join("file"), "").unwrap();
    let mut below_a_file = options(&world);
    below_a_file.state_dir = below_a_file.home.join("file/state");
    let error = Cempala::open(below_a_file).await.unwrap_err();
    assert!(error.source().is_some_and(|source| source.is::<std::io::Error>()), "{error:?}");

    world.configure("");
    std::fs::write(world.state().join("cempala.db"), "not a database ".repeat(100)).unwrap();
    let error = Cempala::open(options(&world)).await.unwrap_err();
    let source = error.source().unwrap().downcast_ref::<rusqlite::Error>().unwrap();
    assert_eq!(source.sqlite_error_code(), Some(rusqlite::ErrorCode::NotADatabase));
    assert_eq!(error.clone(), error);
}

#[tokio::test]
async fn a_typed_reply_has_the_inbox() {
    let world = World::new();
    let person = Cempala::new(options(&world));
    let editor = person.with_caller(Caller::agent("editor"));
    assert_eq!(editor.request(StatusRequest::new()).await.unwrap().inbox, None);
    person.send_message(SendMessageRequest::new("hello").to_agent("editor")).await.unwrap();
    let listed = editor.request(ListTasksRequest::new()).await.unwrap();
    assert_eq!((listed.data.len(), listed.inbox.unwrap().unread_messages), (0, 1));
}

#[tokio::test]
async fn the_dry_check_agrees_with_dispatch_and_leaves_nothing() {
    let world = World::new();
    world.init_repository();
    let cempala = Cempala::new(options(&world));
    let outside = world.root.join("outside").to_str().unwrap().to_owned();
    let ask = |prompt: &str| CheckPolicyRequest::new(prompt).target_agent(Agent::Codex);

    let allowed = cempala.check_policy(ask("write file").worktree(true)).await.unwrap();
    assert_eq!((allowed.decision, allowed.denied_without_sandbox), (PolicyDecision::Allowed, None));
    let unapproved = cempala.check_policy(ask("x").cwd(&outside)).await.unwrap();
    assert_eq!(unapproved.decision, PolicyDecision::NeedsApproval);
    let denied = cempala.check_policy(ask("x").cwd("~/.ssh")).await.unwrap();
    assert_eq!(denied.decision, PolicyDecision::Denied);
    let depends = cempala.check_policy(ask("cat ~/.ssh/id_rsa")).await.unwrap();
    assert_eq!((depends.decision, depends.denied_without_sandbox.is_some()), (PolicyDecision::Allowed, true));
    let never_held = cempala.check_policy(ask("cat ~/.ssh/id_rsa").target_agent(Agent::Antigravity)).await.unwrap();
    assert_eq!(never_held.code.as_deref(), Some("denylist_prompt"));
    assert_eq!(cempala.check_policy(ask("x").cwd("absent")).await.unwrap_err().code(), "invalid_input");

    assert_eq!(world.rows("SELECT (SELECT count(*) FROM tasks), (SELECT count(*) FROM audit_log)"), json!([[0, 0]]));
    for made_by_a_run in ["outputs", "probes", "worktree-layers"] {
        assert!(!world.state().join(made_by_a_run).exists(), "{made_by_a_run}");
    }

    let dispatch = |cwd: &str| cempala.dispatch(DispatchRequest::to(Agent::Codex, "x").cwd(cwd));
    let task = dispatch(&outside).await.unwrap();
    assert_eq!((task.path, task.reason), (unapproved.path, unapproved.reason));
    let error = dispatch("~/.ssh").await.unwrap_err();
    assert_eq!((Some(error.code()), Some(error.message())), (denied.code.as_deref(), denied.message.as_deref()));
    cempala.approve_path(ApprovePathRequest::new(&outside)).await.unwrap();
    assert_eq!(cempala.check_policy(ask("x").cwd(&outside)).await.unwrap().decision, PolicyDecision::Allowed);
}

#[tokio::test]
async fn a_long_search_finds_what_a_short_one_does() {
    let world = World::new();
    let cempala = Cempala::new(options(&world));
    cempala.create_task(CreateTaskRequest::new("one")).await.unwrap();
    let short = cempala.list_tasks(ListTasksRequest::new()).await.unwrap();
    assert_eq!(short.len(), 1);
    assert_eq!(cempala.list_tasks(ListTasksRequest::new().limit(u32::MAX)).await.unwrap(), short);
    let audited = cempala.audit_log(AuditLogRequest::new().tool("create_task").limit(u32::MAX)).await.unwrap();
    assert_eq!(audited.len(), 1);
}

/// The CLI's `--version`, which begins the sandbox's proof, ends only once the other future has made a call.
#[cfg(unix)]
#[tokio::test(flavor = "current_thread")]
async fn a_slow_phase_does_not_stall_another_future() {
    use std::os::unix::fs::PermissionsExt;

    let world = World::new();
    let script = format!(
        "#!/bin/sh\nif [ \"$1\" = --version ]; then\n  touch '{root}/asked'\n  \
         until [ -e '{root}/go' ]; do sleep 0.02; done\n  touch '{root}/released'\nfi\nexec '{stand_in}' \"$@\"\n",
        root = world.root.display(),
        stand_in = crate::support::stand_in().display(),
    );
    let codex = world.root.join("bin/codex");
    std::fs::remove_file(&codex).unwrap();
    std::fs::write(&codex, script).unwrap();
    std::fs::set_permissions(&codex, std::fs::Permissions::from_mode(0o755)).unwrap();

    let cempala = Cempala::new(options(&world));
    let slow = async {
        let task = cempala.dispatch(DispatchRequest::to(Agent::Codex, "say done").wait_seconds(0)).await.unwrap();
        cempala.finished_task(FinishedTaskRequest::new(task.task_id)).await.unwrap()
    };
    let other = async {
        while !world.root.join("asked").exists() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        let tasks_meanwhile = cempala.list_tasks(ListTasksRequest::new()).await.unwrap();
        std::fs::write(world.root.join("go"), "").unwrap();
        tasks_meanwhile
    };
    let both = tokio::time::timeout(crate::support::PATIENCE, async { tokio::join!(slow, other) });
    let (task, tasks_meanwhile) = both.await.unwrap();
    assert!(world.root.join("released").exists(), "the executor was held until the proof gave up");
    assert_eq!(tasks_meanwhile, []);
    assert_eq!(task.result.as_deref(), Some("done"));
}
