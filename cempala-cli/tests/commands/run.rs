mod compare;

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{World, assert_has, each, text};
use crate::{Ran, assert_shows};

#[test]
fn only_the_answer_is_on_stdout() {
    let world = World::new();
    world.init_repository();
    let ran = world.cempala(&["run", "codex", "write made.txt\nsay the answer"]).exits(0);
    assert_eq!(ran.out, "the answer\n");
    assert_shows(&ran.err, &["completed · codex", "network  off (", "access   write", "changed  made.txt"]);

    let failed = world.cempala(&["run", "codex", "exit 3"]).exits(1);
    assert_eq!(failed.out, "");
    assert_shows(&failed.err, &["failed (agent_error)", "code 3"]);
}

#[test]
fn with_a_schema_stdout_is_the_bare_json() {
    let world = World::new();
    std::fs::write(world.project.join("list.json"), "\u{feff}{\r\n  \"type\": \"array\"\r\n}\r\n").unwrap();
    for schema in ["list.json", r#"{"type": "array"}"#] {
        let ran = world.cempala(&["run", "codex", "say Here it is: [1, 2]", "--output-schema", schema]).exits(0);
        assert_eq!(ran.out, "[1,2]\n");
    }
    let failed = world.cempala(&["run", "codex", "say 3", "--output-schema", "list.json"]).exits(1);
    assert_eq!(failed.out, "");
    assert_shows(&failed.err, &["failed (output_schema)"]);
}

#[test]
fn advice_names_options_and_a_stop_is_told_once() {
    let world = World::new();
    let id = world.data(&["run", "codex", "--read-only", "hello"])["task_id"].take();
    assert_shows(&world.cempala(&["run", "--resume", text(&id), "again"]).exits(0).err, &["pass --access write."]);

    let folder = world.project.parent().unwrap().join("rates");
    let stop = format!("sandbox stopped reading; readable_folders with {} would allow it", folder.display());
    let report =
        json!({"denied_actions": [format!("shell: cat (the {stop})")], "notes": [format!("The {stop}."), "Another."]});
    let result = "The check failed; see verification. Continue with resume_task.\n\nI would raise retries.";
    let update = "UPDATE tasks SET status = 'failed', result = ?, report = json_patch(report, ?) WHERE id = ?";
    world.database().execute(update, (result, report.to_string(), text(&id))).unwrap();

    let shown = world.shown(&["show", text(&id)]);
    assert_shows(&shown, &["The check failed. Continue with --resume.", "I would raise retries.", "note     Another."]);
    assert_eq!(shown.matches("; --readable-folders with").count(), 1, "{shown}");
    assert!(cfg!(windows) || shown.contains(" ~/rates would"), "{shown}");
    assert_eq!(world.data(&["show", text(&id)])["result"], result);
}

#[test]
fn the_prompt_arrives_as_given() {
    let world = World::new();
    for prompt in ["--yolo $(id) 'é'\n\n  echo \necho\n", "- a list\necho", "-r is an option\necho"] {
        let by_argument = world.data(&["run", "codex", prompt]);
        let by_stdin = world.feed(&["run", "--json", "codex"], prompt.as_bytes()).exits(0).json()["data"].take();
        for task in [by_argument, by_stdin] {
            assert_has(
                &world.data(&["show", text(&task["task_id"])]),
                json!({"description": prompt, "access": "write"}),
            );
            assert_shows(text(&task["result"]), &[prompt.trim_end()]);
        }
    }
    for prompt in ["--json", "--readonly"] {
        world.shown(&["run", "codex", "--", prompt]);
        assert_eq!(world.data(&["tasks", "-n1"])[0]["description"], prompt);
    }
}

#[test]
fn what_is_piped_in_follows_the_argument_in_any_usual_encoding() {
    let world = World::new();
    let utf16 = |bytes: fn(u16) -> [u8; 2]| Vec::from_iter("\u{feff}+café\n".encode_utf16().flat_map(bytes));
    for (input, read) in [
        ("+café\n".into(), "+café"),
        ("\u{feff}+café".into(), "+café"),
        (utf16(u16::to_le_bytes), "+café"),
        (utf16(u16::to_be_bytes), "+café"),
        (b"+caf\xe9\n".to_vec(), "+caf\u{fffd}"),
    ] {
        let whole = format!("Review this\n\n<stdin>\n{read}\n</stdin>");
        let ran = world.feed(&["run", "--json", "codex", "Review this"], &input).exits(0);
        assert_eq!(world.data(&["show", text(&ran.json()["data"]["task_id"])])["description"], whole);
        assert_eq!(ran.err.contains("not UTF-8"), read.contains('\u{fffd}'));
        world.feed(&["send", "user", "Review this"], &input).exits(0);
        assert_eq!(world.data(&["inbox"])[0]["content"], whole);
    }
}

#[test]
fn a_slow_pipe_is_waited_for_and_the_person_is_told() {
    let world = World::new();
    let mut run = world.prepare(&["run", "codex", "Review this"]).stdin(Stdio::piped()).spawn().unwrap();
    let (mut errors, mut remark) = (BufReader::new(run.stderr.take().unwrap()), String::new());
    errors.read_line(&mut remark).unwrap();
    assert_shows(&remark, &["Waiting for standard input"]);
    run.stdin.take().unwrap().write_all(b"say late").unwrap();
    assert_eq!(Ran::of(run).exits(0).out, "late\n");
}

#[test]
fn a_mistyped_option_is_never_taken_for_text() {
    let world = World::new();
    assert_shows(&world.cempala(&["run", "codex", "--readonly"]).exits(2).err, &["'--read-only'"]);
    for option in ["--readonly", "-R", "-no-network", "--modle=two words"] {
        for command in [&["run", "codex"][..], &["run", "--resume=3f9c"], &["send", "codex"], &["send", "-r044c"]] {
            world.cempala(&[command, &[option]].concat()).exits(2);
        }
    }
    assert_eq!((world.data(&["tasks"]), world.data(&["inbox", "codex"])), (json!([]), json!([])));
    let task = world.feed(&["run", "codex", "-t90", "--json"], b"hello").exits(0).json()["data"].take();
    assert_eq!(world.data(&["show", text(&task["task_id"])])["description"], "hello");
}

#[test]
fn a_follow_up_inherits_its_agent() {
    let world = World::new();
    let mut id = world.data(&["run", "codex", "hello"])["task_id"].take();
    for (words, input, prompt) in [
        (&["fix it"][..], "", "fix it"),
        (&["- fix it"], "", "- fix it"),
        (&[], "piped", "piped"),
        (&["codex"], "piped", "piped"),
    ] {
        let ran = world.feed(&[&["run", "--json", "--resume", text(&id)], words].concat(), input.as_bytes());
        id = ran.exits(0).json()["data"]["task_id"].take();
        assert_has(&world.data(&["show", text(&id)]), json!({"assigned_to": "codex", "description": prompt}));
    }
    assert_shows(&world.cempala(&["run"]).exits(2).err, &["<AGENT>"]);
}

#[test]
fn bad_input_starts_nothing() {
    let world = World::new();
    assert_shows(&world.feed(&["run", "codex"], &vec![b'x'; 2_000_000]).exits(2).err, &["1000000 bytes"]);
    world.feed(&["run", "codex"], b" \n").exits(2);
    assert_shows(&world.cempala(&["run", "codex", "--read-onyl", "review this"]).exits(2).err, &["'--read-only'"]);
    world.feed(&["run", "codex", "--read-onyl"], b"review this").exits(2);
    assert_shows(&world.cempala(&["run", "gpt", "hello"]).exits(2).err, &["cempala: \"gpt\" is not claude"]);
    assert_eq!(world.data(&["tasks"]), json!([]));
}

#[test]
fn every_option_reaches_the_core() {
    let world = World::new();
    world.init_repository();
    let given =
        || serde_json::from_str::<Value>(text(&world.data(&["log", "--tool=dispatch"])[0]["args_json"])).unwrap();
    let options = ["-C.", "--read-only", "--allow-network", "--allowed-tools=Read,Grep", "-mbig", "-t2m", "--worktree"];
    let first = world.data(&[&["run", "codex"], &options[..], &["hello"]].concat());
    let expected = json!({"cwd": ".", "access": "read_only", "allow_network": true, "allowed_tools": ["Read", "Grep"],
        "model": "big", "timeout_seconds": 120.0, "worktree": true});
    assert_has(&given(), expected);

    let id = &text(&first["task_id"])[..8];
    let second = world.data(&["run", "codex", "--resume", id, "--no-network", "again"]);
    assert_has(&given(), json!({"resume_task": id, "allow_network": false, "access": null}));
    assert_has(&second, json!({"cwd": first["cwd"], "access": "read_only"}));
}

#[test]
fn it_waits_to_the_end_however_short_a_wait_the_config_allows() {
    let world = World::new();
    world.configure("[dispatch]\nmax_wait_seconds = 0.2\n");
    assert_eq!(world.shown(&["run", "codex", "sleep 1\nsay late"]), "late\n");
    assert!(world.data(&["log", "--tool=check_task"]).as_array().is_some_and(|calls| !calls.is_empty()));
}

#[test]
fn a_task_that_is_not_waited_for_is_followed_or_cancelled_by_its_first_characters() {
    let world = World::new();
    let [kept, dropped] =
        ["await go\nsay finished", "await never"].map(|steps| world.shown(&["run", "-d", "codex", steps]));
    assert_eq!(each(&world.data(&["tasks", "--status=running"]), "task_id"), json!([dropped.trim(), kept.trim()]));
    assert_shows(&world.shown(&["cancel", &dropped[..8]]), &["Cancelled"]);
    world.cempala(&["show", &dropped[..8], "--follow"]).exits(1);
    assert_eq!(world.cempala(&["show", &kept[..8], "--answer"]).exits(1).out, "");

    let follower = world.start(&["show", &kept[..8], "--follow"]);
    world.signal("go");
    assert_shows(&Ran::of(follower).exits(0).out, &["completed", "│ await go", "Answer\n│ finished\n"]);
    assert_eq!(world.shown(&["show", &kept[..8], "--answer"]), "finished\n");
    assert_shows(&world.cempala(&["show", "nosuch"]).exits(4).err, &["see `cempala tasks`"]);
}

#[test]
fn a_folder_outside_home_runs_only_while_it_is_approved() {
    let world = World::new();
    let outside = world.root.join("outside");
    let outside = outside.to_str().unwrap();
    let run = || world.cempala(&["run", "codex", "-C", outside, "hello"]);
    assert_shows(&run().exits(3).err, &["needs_approval", "cempala approve"]);
    world.shown(&["approve", outside]);
    assert_shows(&world.shown(&["approve", "--list"]), &["outside", "user"]);
    run().exits(0);
    world.shown(&["approve", "--revoke", outside]);
    run().exits(3);
    world.cempala(&["approve", "--revoke", outside]).exits(4);
    world.cempala(&["approve", "~/.ssh"]).exits(3);
}
