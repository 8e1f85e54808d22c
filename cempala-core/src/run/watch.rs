//! Runs one attempt's program, ends it on time, and works out how it ended.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::command_output::CommandOutput;
use super::process::{Family, RunsIn};
use super::recorder::Recorder;
use super::steering::Steering;
use super::{Baseline, ExitRecord, Job, Program};
use crate::{Failure, agents, sandbox, text, transcript};

/// How often the agent's activity is published, and a cancellation looked for that no bell has told of.
const TICK: Duration = Duration::from_millis(250);
/// A run that is over by then never pays for a subscription.
const FIRST_TICK: Duration = Duration::from_millis(20);
/// How long an exit is awaited after the final event. The CLI is then stopped, so that it can change nothing later.
const EXIT_MOMENT: Duration = Duration::from_millis(250);
/// How long others wait for a run that has given its answer to clear up.
pub(crate) const TRAILING_RUN_PATIENCE: Duration = Duration::from_secs(10);
/// Between TERM and KILL: for an agent that is stopped in its work, and for what is left after its exit.
const GRACE: Duration = Duration::from_secs(2);
const LEFTOVER_GRACE: Duration = Duration::from_millis(200);
/// How long what an agent left running may hold up its answer. A command that ends by then gets its comment.
const LINGER: Duration = Duration::from_secs(3);
/// How often a CLI is started, if each time it dies at once for a passing reason.
const MOST_STARTS: u32 = 5;

/// Why Cempala ends a run itself.
enum Stop {
    Cancelled,
    TimedOut,
    Hopeless,
    /// The agent has answered, and left something running.
    Lingering,
    TooMuchOutput,
    /// To be resumed with a message.
    Steered,
}

enum End {
    Exited(Option<i32>),
    /// It has given its final event, and did not exit within [`EXIT_MOMENT`].
    Trailing,
    Stopped(Stop),
}

/// Why a program could not be started.
struct NotStarted {
    failure: Failure,
    message: String,
}

/// Returns once no process of it is left. Its sandbox's files are the caller's to clear up, after the answer is out.
pub(crate) fn attempt(job: &Job, runs_in: RunsIn, changes: &mut Baseline) -> ExitRecord {
    let began = Instant::now();
    match run_program(job, runs_in, changes) {
        Ok((mut program, end)) => {
            let mut outcome = program.outcome(job, end);
            outcome.duration_ms = began.elapsed().as_millis().try_into().ok();
            outcome.add(sandbox::finish(job.folder.path()));
            outcome
        }
        Err(NotStarted { failure, message }) => {
            job.folder.unstage(&job.launch.staging);
            ExitRecord::not_started(failure, message)
        }
    }
}

/// Gives the program once all its processes are gone.
fn run_program(job: &Job, runs_in: RunsIn, changes: &mut Baseline) -> Result<(Watched, End), NotStarted> {
    let mut starts = 0;
    loop {
        let mut program = Watched::start(job, runs_in, changes)?;
        starts += 1;
        let end = program.wait(job);
        match end {
            End::Stopped(Stop::Cancelled | Stop::TimedOut | Stop::Lingering) => program.end(job, GRACE),
            _ => program.end(job, LEFTOVER_GRACE),
        }
        let starts_again = matches!(end, End::Exited(_)) && starts < MOST_STARTS && program.heard.is_false_start();
        if !starts_again {
            return Ok((program, end));
        }
        sandbox::clear_up(job.folder.path());
    }
}

/// A program that has been started.
struct Watched {
    family: Family,
    heard: Recorder,
    steering: Steering,
}

impl Watched {
    fn start(job: &Job, runs_in: RunsIn, changes: &mut Baseline) -> Result<Self, NotStarted> {
        let launch = &job.launch;
        let unprepared = |error| NotStarted {
            failure: Failure::AgentError,
            message: format!("cannot prepare the run in {}: {error}", job.folder.path()),
        };
        let transcript = transcript::Writer::open(job.folder.path(), job.cwd).map_err(unprepared)?;
        let logs =
            job.folder.stage(&launch.staging).and_then(|()| job.folder.create_logs(job.program)).map_err(unprepared)?;
        if let Some(setup) = &launch.sandbox {
            let unavailable = |error| NotStarted {
                failure: Failure::SandboxUnavailable,
                message: format!("cannot prepare the sandbox: {error}"),
            };
            setup.apply(job.folder.path(), job.task_id).map_err(unavailable)?;
        }
        let input = changes.prepare(job, runs_in).map_err(unprepared)?;
        let mut command = Command::new(&launch.program);
        command
            .args(&launch.args)
            .current_dir(job.cwd)
            .env_clear()
            .envs(launch.env.iter().map(|(name, value)| (name, value)));
        command.stdin(input.stdio).stdout(Stdio::piped()).stderr(Stdio::piped());

        let family = Family::spawn(command, job.task_id, runs_in).map_err(|error| NotStarted {
            failure: Failure::CliUnavailable,
            message: format!("cannot start {} in {}: {error}; see `cempala doctor`", launch.program, job.cwd),
        })?;
        let explainer = launch.sandbox.as_ref().map(|setup| setup.explainer(&launch.env));
        let mut parser = match job.program {
            Program::Agent { agent, usage_before } => agents::parser(agent, usage_before, explainer),
            Program::Command => Box::new(CommandOutput::new(explainer)),
        };
        let (messages, replies) = match &launch.work_request {
            Some(work_request) => {
                parser.begin(work_request);
                (None, input.more)
            }
            None => (input.more, None),
        };
        let heard = Recorder::new(parser, replies, logs, transcript);
        Ok(Self { family, heard, steering: Steering::new(job.folder.mailbox(), messages) })
    }

    fn listen(&mut self, deadline: Instant) {
        self.family.listen(deadline.saturating_duration_since(Instant::now()), &mut |event| self.heard.hear(event));
    }

    fn wait(&mut self, job: &Job) -> End {
        let began = Instant::now();
        let mut next_tick = began + FIRST_TICK;
        loop {
            self.steering.pass_on_messages(&mut self.heard.reading);
            let now = Instant::now();
            if let Some(end) = self.end_by(now, job) {
                return end;
            }
            if now >= next_tick {
                next_tick = now + TICK;
                self.tick(now - began, job);
            } else {
                self.listen(self.deadline(job).min(next_tick));
            }
        }
    }

    /// The task's deadline, until the final event has come.
    fn deadline(&self, job: &Job) -> Instant {
        match self.heard.reading.final_event_at {
            Some(at) => at + EXIT_MOMENT,
            None => job.deadline,
        }
    }

    /// `None` if the program is to go on.
    fn end_by(&mut self, now: Instant, job: &Job) -> Option<End> {
        if self.heard.has_exited {
            return Some(End::Exited(self.heard.exit_code));
        }
        if let Some(stop) = self.reason_to_stop(job) {
            return Some(End::Stopped(stop));
        }
        let reading = &self.heard.reading;
        if reading.lingering_since.is_some_and(|since| now >= job.deadline.min(since + LINGER)) {
            Some(End::Stopped(Stop::Lingering))
        } else if now < self.deadline(job) {
            None
        } else if reading.final_event_at.is_some() {
            Some(End::Trailing)
        } else {
            Some(End::Stopped(Stop::TimedOut))
        }
    }

    /// `age` is how long the program has run.
    fn tick(&mut self, age: Duration, job: &Job) {
        let is_at_work = self.heard.reading.final_event_at.is_none();
        self.heard.reading.tick(age);
        if let Some(activity) = self.heard.reading.activity.take()
            && is_at_work
        {
            let _only_a_hint = job.folder.show_activity(&text::clip(&activity, 200));
        }
        self.family.wake_on(&job.folder.bell());
    }

    fn reason_to_stop(&mut self, job: &Job) -> Option<Stop> {
        if self.heard.reading.is_hopeless {
            Some(Stop::Hopeless)
        } else if self.heard.is_full() {
            Some(Stop::TooMuchOutput)
        } else if job.folder.is_cancelled() {
            Some(Stop::Cancelled)
        } else {
            self.must_be_steered(job).then_some(Stop::Steered)
        }
    }

    fn must_be_steered(&mut self, job: &Job) -> bool {
        let reading = &self.heard.reading;
        reading.final_event_at.is_none()
            && reading.parser().is_some_and(|parser| self.steering.must_interrupt(parser))
            && !job.folder.is_closed()
    }

    /// Ends every process, reads what they left in the pipes, and clears up.
    fn end(&mut self, job: &Job, grace: Duration) {
        self.family.end(grace, &mut |event| self.heard.hear(event));
        let deadline = Instant::now() + GRACE;
        while !self.heard.has_heard_all() && Instant::now() < deadline {
            self.listen(deadline);
        }
        job.folder.unstage(&job.launch.staging);
    }

    fn outcome(&mut self, job: &Job, end: End) -> ExitRecord {
        let verdict = self.heard.verdict(if let End::Exited(code) = end { code } else { None });
        let record = ExitRecord { exit_code: self.heard.exit_code, ..ExitRecord::default() };
        match end {
            End::Exited(_) | End::Stopped(Stop::Hopeless) => ExitRecord { verdict, ..record },
            End::Trailing | End::Stopped(Stop::Lingering) => {
                let implied = i32::from(verdict.failure.is_some());
                ExitRecord { verdict, exit_code: Some(implied), exit_code_inferred: true, ..record }
            }
            End::Stopped(Stop::Cancelled) => {
                ExitRecord { verdict: verdict.cut_short(None, "The run was cancelled."), cancelled: true, ..record }
            }
            // Without a conversation there is nothing to resume, and the verdict says what went wrong.
            End::Stopped(Stop::Steered) if verdict.conversation.is_none() => ExitRecord { verdict, ..record },
            End::Stopped(Stop::Steered) => ExitRecord { verdict: verdict.interrupted(), exit_code: None, ..record },
            End::Stopped(Stop::TooMuchOutput) => {
                let reason = "The run was stopped: its output passed 1 GiB; ask for less.";
                ExitRecord { verdict: verdict.cut_short(Some(Failure::AgentError), reason), ..record }
            }
            End::Stopped(Stop::TimedOut) => ExitRecord { verdict: verdict.timed_out(job.timeout), ..record },
        }
    }
}
