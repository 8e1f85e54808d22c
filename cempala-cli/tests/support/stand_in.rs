//! Stands in for Codex where a test needs a fault or an instant answer. Each line of the prompt is a step; a line
//! that is no step does nothing. For a fallback it also stands in for OpenCode.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

fn emit(event: Value) {
    println!("{event}");
}

fn say(text: &str) {
    emit(json!({"type": "item.completed", "item": {"id": "a", "type": "agent_message", "text": text}}));
}

fn finish() {
    emit(
        json!({"type": "turn.completed", "usage": {"input_tokens": 100, "cached_input_tokens": 0, "output_tokens": 20}}),
    );
}

/// Writes `mebibytes` of filler between `before` and `after` without holding it.
fn flood(mebibytes: u32, before: &str, filler: &str, after: &str) {
    let (mut output, mebibyte) = (std::io::stdout().lock(), filler.repeat((1 << 20) / filler.len()));
    write!(output, "{before}").unwrap();
    (0..mebibytes).for_each(|_| output.write_all(mebibyte.as_bytes()).unwrap());
    writeln!(output, "{after}").unwrap();
}

fn write_pid(file: &str) {
    let draft = format!("{file}.tmp");
    std::fs::write(&draft, std::process::id().to_string()).unwrap();
    std::fs::rename(draft, file).unwrap();
}

/// A descendant that is as hard to end as can be: orphaned, in its own session, with no environment, deaf to TERM.
fn leave_a_stray(pid_file: &str) {
    let mut parent = Command::new(std::env::current_exe().unwrap());
    parent.args(["abandon", pid_file]).stdin(Stdio::null()).env_clear();
    // Where a supervisor cannot adopt orphans, this mark is all that it knows them by.
    if cfg!(any(target_os = "macos", feature = "test-portable-processes")) {
        parent.env("CEMPALA_TASK_ID", std::env::var_os("CEMPALA_TASK_ID").unwrap());
    }
    assert!(parent.status().unwrap().success());
    await_file(pid_file);
}

/// The stray's parent, which exits at once.
#[expect(clippy::zombie_processes)]
fn abandon(pid_file: &str) {
    let own_program = std::env::current_exe().unwrap();
    #[cfg(unix)]
    let mut stray = {
        rustix::process::setsid().unwrap();
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"trap "" TERM; exec "$0" "$@""#]).arg(own_program);
        shell
    };
    #[cfg(windows)]
    let mut stray = Command::new(own_program);
    stray.args(["linger", pid_file]).spawn().unwrap();
}

fn linger(pid_file: &str) {
    write_pid(pid_file);
    std::thread::sleep(Duration::from_secs(300));
}

/// Runs a command as its child, as a client or a shell does.
fn wrap(command: &[String]) -> ! {
    let status = Command::new(&command[0]).args(&command[1..]).status().unwrap();
    std::process::exit(status.code().unwrap_or(1))
}

fn await_file(path: &str) {
    for _ in 0..12_000 {
        if std::path::Path::new(path).exists() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn append(file: &str, text: &str) {
    std::fs::File::options().create(true).append(true).open(file).unwrap().write_all(text.as_bytes()).unwrap();
}

fn fail(message: &str) -> ! {
    emit(json!({"type": "turn.failed", "error": {"message": message}}));
    std::process::exit(1)
}

/// For the line `attempt NAME`: counts itself in that file, and gives what the test then writes to `NAME.COUNT`.
fn await_ending(prompt: &str) -> Option<String> {
    let name = prompt.lines().find_map(|line| line.strip_prefix("attempt "))?;
    append(name, ".");
    let ending = format!("{name}.{}", std::fs::read(name).unwrap().len());
    await_file(&ending);
    Some(std::fs::read_to_string(ending).unwrap())
}

/// Answers with its prompt. Its steps are its own, as it is given the prompt that Codex had.
fn play_opencode() {
    let prompt = std::io::read_to_string(std::io::stdin()).unwrap();
    if let Some(file) = prompt.lines().find_map(|line| line.strip_prefix("opencode appends ")) {
        append(file, ".");
    }
    if prompt.lines().any(|line| line == "opencode exits") || await_ending(&prompt).is_some_and(|it| it != "Success") {
        std::process::exit(3);
    }
    let session = format!("ses_{}", std::process::id());
    let answer = prompt.lines().find_map(|line| line.strip_prefix("opencode says ")).unwrap_or(&prompt);
    emit(json!({"type": "text", "sessionID": session, "part": {"text": answer}}));
    emit(json!({"type": "step_finish", "sessionID": session, "part": {"reason": "stop"}}));
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.first().map(String::as_str) {
        Some("--version") => return println!("codex-cli 0.177.4"),
        Some("mcp") => return println!("[]"),
        Some("abandon") => return abandon(&arguments[1]),
        Some("linger") => return linger(&arguments[1]),
        Some("wrap") => wrap(&arguments[1..]),
        Some("run") => return play_opencode(),
        Some("exec") => {}
        _ => std::process::exit(2),
    }
    let prompt = std::io::read_to_string(std::io::stdin()).unwrap();
    let thread = "01a2d530-9c87-7fb3-8ab0-";
    let resumed = arguments.iter().find(|word| word.starts_with(thread)).cloned();
    let thread = resumed.unwrap_or(format!("{thread}{:012x}", std::process::id()));
    emit(json!({"type": "thread.started", "thread_id": thread}));
    match await_ending(&prompt).as_deref() {
        Some("Failure") => std::process::exit(3),
        Some("Quota") => fail("You've hit your usage limit."),
        _ => {}
    }
    let mut has_spoken = false;
    // A patch has lines such as `rename from`.
    let steps = prompt.lines().take_while(|line| !line.starts_with("diff --git"));
    for (step, rest) in steps.map(|line| line.split_once(' ').unwrap_or((line, ""))) {
        has_spoken |= ["say", "echo", "arguments", "shout"].contains(&step);
        match step {
            "say" => say(rest),
            "echo" => say(&prompt),
            "arguments" => say(&arguments.join(" ")),
            "run" => {
                emit(json!({"type": "item.started", "item": {"id": "c", "type": "command_execution", "command": rest}}))
            }
            "write" => std::fs::write(rest, "written").unwrap(),
            "rename" => rest.split_once(' ').map(|(from, to)| std::fs::rename(from, to).unwrap()).unwrap(),
            "sh" => assert!(Command::new("sh").args(["-ec", rest]).stdout(Stdio::null()).status().unwrap().success()),
            "prompt" => std::fs::write(rest, &prompt).unwrap(),
            "copy" => {
                let (from, to) = rest.split_once(' ').unwrap();
                std::fs::copy(from, to).unwrap();
            }
            "append" => append(rest, "."),
            "log" => append("log", &format!("{rest}\n")),
            "thread" => append(rest, &format!("{thread}\n")),
            "fail" => fail(rest),
            "pid" => write_pid(rest),
            "await" => await_file(rest),
            "sleep" => std::thread::sleep(Duration::from_secs_f64(rest.parse().unwrap())),
            "stray" => leave_a_stray(rest),
            "child" => drop(Command::new("setsid").args(["sleep", "300"]).spawn().unwrap()),
            "grumble" => {
                let mebibyte = vec![b'z'; 1 << 20];
                (0..rest.parse().unwrap()).for_each(|_: u32| std::io::stderr().write_all(&mebibyte).unwrap());
            }
            "flood" => flood(
                rest.parse().unwrap(),
                "",
                &format!(
                    "{}\n",
                    json!({"type": "item.completed", "item": {"type": "reasoning", "text": "x".repeat(970)}})
                ),
                "",
            ),
            "shout" => flood(
                rest.parse().unwrap(),
                r#"{"type":"item.completed","item":{"type":"agent_message","text":""#,
                "y",
                r#""}}"#,
            ),
            "finish" => finish(),
            "finish-for-ever" => loop {
                finish();
                std::thread::sleep(Duration::from_millis(5));
            },
            "exit" => std::process::exit(rest.parse().unwrap()),
            _ => {}
        }
    }
    if !has_spoken {
        say("done");
    }
    finish();
}
