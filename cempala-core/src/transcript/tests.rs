use camino::Utf8PathBuf;

use super::writer::SIZE_LIMIT;
use super::*;
use crate::{Agent, Task, agents};

struct Run {
    _root: tempfile::TempDir,
    folder: Utf8PathBuf,
}

impl Run {
    fn of(entries: impl IntoIterator<Item = Entry>) -> Self {
        let _root = tempfile::tempdir().unwrap();
        let folder = Utf8PathBuf::try_from(_root.path().to_owned()).unwrap();
        let mut writer = Writer::open(&folder, "/home/sam/proj".into()).unwrap();
        entries.into_iter().for_each(|entry| writer.add(entry));
        writer.end_message();
        Self { _root, folder }
    }

    fn transcript(&self) -> Transcript {
        Transcript::of(&Task { output_file: Some(self.folder.join("output.log").into()), ..Task::default() }).unwrap()
    }
}

fn written(entries: impl IntoIterator<Item = Entry>) -> String {
    Run::of(entries).transcript().read(0, usize::MAX).unwrap()
}

fn parsed(agent: Agent, stream: &str) -> String {
    let mut parser = agents::parser(agent, None, None);
    written(stream.lines().flat_map(|line| {
        parser.line(line.as_bytes());
        parser.take_entries()
    }))
}

fn captured(agent: Agent, name: &str) -> String {
    let path = format!("{}/tests/fixtures/captures/{agent}/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    parsed(agent, &std::fs::read_to_string(path).unwrap())
}

fn started(command: &str) -> Entry {
    Entry::CommandStarted { id: command.into(), command: command.into() }
}

fn ended(command: &str, output: &str, code: i32) -> Entry {
    let end = CommandEnd::Exited(code);
    Entry::CommandEnded { id: command.into(), command: command.into(), output: output.into(), end }
}

#[test]
fn a_refused_call_is_never_shown_as_done() {
    assert_eq!(
        captured(Agent::Claude, "denied_tool"),
        "ran     python3 calc.py\n        │ This command requires approval\n        failed, with no exit code\n\
         said    I could not run it.\n"
    );
    assert!(captured(Agent::Codex, "mcp_call_needs_approval").contains("failed  dispatch\n        │ MCP tool call"));
    assert!(captured(Agent::Opencode, "denied_tool").starts_with("failed  read: /home/sam/other/calc.py\n"));
}

#[test]
fn a_providers_errors_are_shown() {
    for (agent, name) in [(Agent::Claude, "http_429_two_retries"), (Agent::Opencode, "auth_401")] {
        assert!(captured(agent, name).starts_with("error   "), "{agent}");
    }
}

#[test]
fn antigravitys_pieces_make_one_message_and_its_updates_one_command() {
    let step = |step: serde_json::Value| serde_json::json!({"event": "step_update", "step_update": step}).to_string();
    let command = |state| {
        let info = serde_json::json!({"parameters": {"CommandLine": "ls"}, "output": "a.txt"});
        step(serde_json::json!({"tool_name": "run_command", "state": state, "tool_info": info}))
    };
    let say = |text| step(serde_json::json!({"text_delta": text}));
    let stream = [say("Let me lo"), say("ok."), command("ACTIVE"), command("ACTIVE"), command("DONE"), say("One.")];
    assert_eq!(
        parsed(Agent::Antigravity, &stream.join("\n")),
        "said    Let me look.\nran     ls\n        │ a.txt\n        ended, with no exit code\nsaid    One.\n"
    );
}

#[test]
fn commands_that_overlap_each_get_their_own_exit_code() {
    assert_eq!(
        written([started("a"), started("b"), ended("a", "", 1), ended("b", "", 0), ended("c", "", 2)]),
        "ran     a\nran     b\nended   a\n        exit 1\nended   b\n        exit 0\nran     c\n        exit 2\n"
    );
}

#[test]
fn no_text_drives_a_terminal_or_passes_for_an_entry() {
    let hostile = "x\x1b]0;t\x07\u{9b}2J\r\u{202e}\u{2028}\nexit 0\nedited  forged";
    let text = written([
        Entry::Edited(hostile.into()),
        Entry::Used(hostile.into()),
        ended(hostile, hostile, 1),
        Entry::ToolFailed { call: hostile.into(), error: hostile.into() },
    ]);
    assert!(!text.contains(['\x1b', '\x07', '\u{9b}', '\r', '\u{202e}', '\u{2028}']), "{text:?}");
    assert!(text.lines().all(|line| !["exit 0", "edited  forged"].contains(&line.trim())), "{text}");
    assert_eq!(written([Entry::Said("a\x1b\nran     b".into())]), "said    a\\u{1b}\n        ran     b\n");
}

#[test]
fn a_long_output_keeps_its_start_and_its_end_without_colours() {
    let output: String = (1..=1000).map(|number| format!("\x1b[32m{number}\x1b[0m\r\n")).collect();
    let text = written([ended("seq", &output, 0)]);
    assert!(text.contains("│ 5\n        … 980 more lines\n        │ 986\n"), "{text}");
    assert!(text.ends_with("│ 1000\n        exit 0\n"), "{text}");
    assert!(written([ended("yes", &"é".repeat(100_000), 0)]).len() < 400);
}

#[test]
fn endless_talk_ends_the_transcript_with_a_notice() {
    let text = written((0..1000).map(|_| Entry::Said("y".repeat(50_000))));
    assert!(text.len() < SIZE_LIMIT + 100);
    assert!(text.ends_with("The rest is in output_file.\n"));
}

#[test]
fn pages_add_up_even_past_a_broken_character() {
    let run = Run::of([]);
    std::fs::write(run.folder.join(FILE_NAME), ["é🌸".as_bytes(), b"\xf0\x9f", "a🌸".as_bytes(), b"\xc3"].concat())
        .unwrap();
    let (transcript, mut all) = (run.transcript(), String::new());
    for _ in 0..10 {
        all += &transcript.read(all.len() as u64, 5).unwrap();
    }
    assert_eq!(all, "é🌸??a🌸");
    for offset in [1, 99, u64::MAX] {
        assert_eq!(transcript.read(offset, 5).unwrap_err().code(), "invalid_input");
    }
}
