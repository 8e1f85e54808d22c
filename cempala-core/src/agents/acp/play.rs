//! Plays a turn to its end with no supervisor, as the proof does.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use camino::Utf8Path;

use crate::agents::{Parser, Signal};
use crate::subprocess::{self, Finished};

/// Far more than an agent prints for a few tool calls.
const OUTPUT_LIMIT: u64 = 16 << 20;

/// Kills the CLI at the turn's end, or after `limit`. Its last words are the verdict's, where the turn failed.
pub(in crate::agents) fn play(
    mut command: Command,
    greeting: &str,
    mut parser: Box<dyn Parser>,
    scratch: &Utf8Path,
    limit: Duration,
) -> io::Result<Finished> {
    let (mut input, stdin) = subprocess::input_channel()?;
    let errors = tempfile::tempfile_in(scratch)?;
    let mut child = subprocess::spawn(command.stdin(stdin).stdout(Stdio::piped()).stderr(errors.try_clone()?))?;
    // It holds the child's end of the input, which must close with the child.
    drop(command);

    // Each has a thread, as an agent that neither reads nor prints must not hold up the deadline.
    let (to_agent, unsent) = mpsc::channel::<String>();
    let writer = move || unsent.iter().try_for_each(|line| input.write_all(line.as_bytes()));
    let (heard, from_agent) = mpsc::channel();
    let output = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?.take(OUTPUT_LIMIT));
    let reader = move || output.split(b'\n').map_while(Result::ok).try_for_each(|line| heard.send(line));
    let started = std::thread::Builder::new().spawn(writer).and_then(|_| std::thread::Builder::new().spawn(reader));

    let deadline = Instant::now() + limit;
    let _cli_has_gone = to_agent.send(greeting.to_owned());
    while let Ok(line) = from_agent.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
        if matches!(parser.line(&line), Signal::Final | Signal::Hopeless) {
            break;
        }
        parser.give_messages(None);
        let _cli_has_gone = parser.take_input().into_iter().try_for_each(|line| to_agent.send(line));
    }
    let _has_already_ended = subprocess::kill(&mut child);
    started?;

    let verdict = parser.finish(None, &subprocess::end_of(errors)?);
    // Its last line is advice on a task.
    let cause = verdict.result.rsplit_once('\n').map_or(verdict.result.as_str(), |(cause, _)| cause);
    Ok(Finished { status: None, stdout: cause.to_owned(), stderr: String::new() })
}
