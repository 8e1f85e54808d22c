//! The host's side of starting a run.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use super::supervisor::{HostOptions, PROTOCOL, Prepared};
use super::{Assignment, Queue};
use crate::run::{RunsIn, process};
use crate::{Options, text};

/// A supervisor that holds its task and its folder's lock, and waits for the go-ahead. Dropped, it starts nothing.
pub(crate) enum Standby {
    Process { pid: u32, go_ahead: Box<dyn Write + Send + Sync> },
    Thread { go_ahead: mpsc::Sender<Queue> },
}

impl Standby {
    /// Blocks until the supervisor is ready. The error is for the user.
    pub fn new(assignment: Assignment, options: &Options) -> Result<Self, String> {
        let _span = tracing::info_span!("start_supervisor", task = %assignment.spec.task_id).entered();
        let Some((program, args)) = options.supervisor.as_deref().and_then(<[String]>::split_first) else {
            return Self::in_host(assignment, options).map_err(|error| format!("cannot start the run: {error}"));
        };
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(&options.env);
        Self::in_process(&text::json(&(HostOptions::of(options), assignment)), command).map_err(|error| {
            format!(
                "cannot start the supervisor {program}: {error}; if Cempala was upgraded or moved, restart this session"
            )
        })
    }

    fn in_process(greeting: &str, mut command: Command) -> io::Result<Self> {
        let (mut go_ahead, input) = process::channel()?;
        let mut child = process::spawn_supervisor(command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::null()))?;
        drop(command);
        let sent = go_ahead.write_all(format!("{PROTOCOL}{greeting}\n").as_bytes());
        let mut answer = String::new();
        let answered = read_answer(&mut child, &mut answer);
        let pid = answer.trim_end().strip_prefix("ready ").and_then(|pid| pid.parse().ok());
        if pid.is_none() {
            let _already_gone = child.kill();
        }
        // This is the first of the supervisor's two processes, which exits at once.
        let _reaped_by_the_host = child.wait();

        if let Some(pid) = pid {
            return Ok(Self::Process { pid, go_ahead });
        }
        if !answer.is_empty() {
            return Err(io::Error::other(text::clip(answer.trim_end(), 500)));
        }
        answered?;
        sent?;
        Err(io::Error::other("it exited without a word"))
    }

    fn in_host(assignment: Assignment, options: &Options) -> io::Result<Self> {
        let prepared = Prepared::new(assignment, options.clone()).map_err(io::Error::other)?;
        let (go_ahead, heard) = mpsc::channel();
        std::thread::Builder::new().spawn(move || match heard.recv() {
            Ok(queue) => prepared.run(queue, RunsIn::Host),
            Err(_) => prepared.abandon(),
        })?;
        Ok(Self::Thread { go_ahead })
    }

    /// `None` where the run is supervised inside the host.
    pub fn pid(&self) -> Option<u32> {
        match self {
            Self::Process { pid, .. } => Some(*pid),
            Self::Thread { .. } => None,
        }
    }

    /// A note for the task, if the run may not outlive its host although it has a supervisor of its own.
    pub fn note(&self) -> Option<String> {
        let note = "The program that started this run keeps it in a Windows job object, as Codex does. Closing that \
                    program can stop the run, so keep it open until the run ends.";
        self.pid().is_some_and(process::is_tied_to_host).then(|| note.into())
    }

    /// The supervisor is reading, so this does not wait. If the supervisor has died meanwhile, the next sweep finds the run lost.
    pub fn go(self, queue: Queue) {
        let _heard = match self {
            Self::Process { mut go_ahead, .. } => {
                go_ahead.write_all(format!("{}\n", text::json(&queue)).as_bytes()).is_ok()
            }
            Self::Thread { go_ahead } => go_ahead.send(queue).is_ok(),
        };
    }
}

/// The supervisor's one line: `ready` and its pid, or why it cannot start.
fn read_answer(supervisor: &mut Child, answer: &mut String) -> io::Result<()> {
    if let Some(output) = supervisor.stdout.take() {
        process::await_answer(&output)?;
        BufReader::new(output.take(4096)).read_line(answer)?;
    }
    Ok(())
}
