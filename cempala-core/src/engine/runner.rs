//! Takes a task through its attempts, in its supervisor.

mod worktree;

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::advance::{Step, advance};
use super::history::{History, PastAttempt};
use super::narrator::Narrator;
use super::{Limit, NotStarted, Planner, Queue, Review, Spec, Turn};
use crate::agents::{Launch, Unavailable};
use crate::bell::Bell;
use crate::config::Config;
use crate::policy::{self, Boundary};
use crate::run::{self, Baseline, ExitRecord, Job, Labels, Program, RunFolder, RunsIn};
use crate::store::Store;
use crate::{
    Access, Agent, Enforcement, Failure, Options, Verification, VerificationStatus, now, presence, sandbox, text,
};

const NOTEBOOK_PATIENCE: Duration = Duration::from_secs(5);
/// One a second, for an hour.
const MOST_TRIES_TO_RECORD: u32 = 3600;
const FOLDER_DELETED: &str = "The run's folder was deleted, and output_file with it.";

/// All that a host gives a supervisor.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub spec: Spec,
    pub opening: Opening,
}

/// How a task begins.
#[derive(Serialize, Deserialize)]
pub(crate) enum Opening {
    /// With an agent's turn, which the host has planned unless that agent cannot be started.
    Agent(Agent, Option<Box<Launch>>),
    /// With the answer of a session that did the work itself, which is only to be checked.
    Reported(String),
    /// With reviewers, each of which gets a run of its own.
    Review(Box<Review>),
}

struct Runner<'a> {
    spec: &'a Spec,
    options: &'a Options,
    runs_in: RunsIn,
    /// The agent that the task asks for.
    agent: Option<Agent>,
    /// The first attempt, if the host's plan of it is still fresh.
    planned: Option<Box<Launch>>,
    /// No attempt runs under weaker labels than the first had, or would have had.
    weakest_allowed: Option<Labels>,
    deadline: Instant,
    history: History,
    baseline: Baseline,
    narrator: Narrator,
}

/// Returns when the outcome is recorded and no process or file of the sandbox is left.
pub(super) fn run(assignment: Assignment, queue: Queue, options: &Options, runs_in: RunsIn) {
    let _span = tracing::info_span!("task", id = %assignment.spec.task_id).entered();
    let Assignment { spec, opening } = assignment;
    let folder = &spec.folder;
    let mut history = History::default();
    let (agent, mut planned) = match opening {
        Opening::Agent(agent, planned) => (Some(agent), planned),
        Opening::Reported(answer) => {
            history.push(PastAttempt::Reported(answer));
            (None, None)
        }
        Opening::Review(review) => {
            return review.run(&spec, queue, options, |outcome| finish(folder, outcome, options));
        }
    };
    let weakest_allowed = planned.as_deref().map(Launch::labels).or_else(|| agent.map(least_labels));
    let has_waited = queue.must_wait();
    if has_waited {
        planned = None;
        queue.wait(options, || spec.is_called_off());
    }
    history.started_at = Some(now());
    let deadline = Instant::now() + spec.timeout();
    let mut runner = Runner {
        spec: &spec,
        options,
        runs_in,
        agent,
        planned,
        weakest_allowed,
        deadline,
        history,
        baseline: spec.baseline(options),
        narrator: Narrator::new(&spec),
    };
    if has_waited {
        runner.show_progress(agent);
    }
    let set_up_note = runner.set_up_worktree();
    runner.run_attempts();
    let mut outcome = runner.final_outcome();
    outcome.verdict.notes.extend(set_up_note);
    finish(folder, outcome, options);
}

fn finish(folder: &RunFolder, outcome: ExitRecord, options: &Options) {
    write_record_patiently(folder, outcome);
    Bell::common(options).ring();
    Queue::bell(options).ring();
    sandbox::clear_up(folder.path());
}

impl Runner<'_> {
    fn run_attempts(&mut self) {
        let folder = &self.spec.folder;
        while !self.spec.is_called_off() {
            let mailbox = folder.mailbox();
            let messages = mailbox.waiting();
            let past = match advance(self.spec, self.agent, &self.history, messages.text().as_deref()) {
                Step::Settle if mailbox.close_after(&messages) => return,
                // A message came in this very moment.
                Step::Settle => continue,
                Step::Agent(turn) => {
                    if messages.text().is_some() {
                        self.planned = None;
                    }
                    mailbox.mark_delivered(&messages);
                    self.take_turn(&turn, messages.text().as_deref())
                }
                Step::Verify => self.verify(),
            };
            self.history.push(past);
            self.prepare_account_for_a_fallback();
        }
    }

    fn take_turn(&mut self, turn: &Turn, messages: Option<&str>) -> PastAttempt {
        let _span = tracing::info_span!("attempt", agent = %turn.agent).entered();
        let agent = turn.agent;
        let model = if turn.is_fallback { None } else { self.spec.terms.choices.model.clone() };
        if let Some(skipped) = self.skip_while_limited(turn, model.as_deref()) {
            self.planned = None;
            return skipped;
        }
        // The task already has the notes of a launch that its host planned.
        let is_planned_by_host = self.planned.is_some();
        let launch = match self.planned.take() {
            Some(launch) => *launch,
            None => match self.plan_turn(turn) {
                Ok(launch) => launch,
                Err(refusal) => return self.refuse_turn(turn, refusal),
            },
        };
        let notes = if is_planned_by_host { Vec::new() } else { launch.notes.clone() };
        self.narrator.turn_begins(agent, messages);
        let labels = launch.labels();
        let usage_before = turn.conversation.as_ref().and_then(|conversation| conversation.usage_so_far);
        let mut outcome = self.attempt(launch, Program::Agent { agent, usage_before });
        self.narrator.turn_ended(&outcome);
        outcome.verdict.notes.splice(..0, notes);
        match (outcome.verdict.failure, outcome.verdict.resets_at) {
            (Some(Failure::Quota), Some(resets_at)) => Limit { resets_at, model }.record(agent, self.options),
            (None, _) if !outcome.cancelled => Limit::lift(agent, model.as_deref(), self.options),
            _ => {}
        }
        if let Some(answer) = self.spec.folder.take_reported_answer()
            && outcome.verdict.failure.is_none()
        {
            outcome.verdict.result = answer;
        }
        self.hold_to_schema(&mut outcome);
        PastAttempt::Turn { agent, labels: Some(labels), outcome }
    }

    /// Makes a turn's answer the bare JSON, or fails the turn.
    fn hold_to_schema(&mut self, outcome: &mut ExitRecord) {
        let Some(schema) = &self.spec.terms.choices.output_schema else { return };
        // A turn that was stopped for a message has not given its answer yet.
        let will_resume =
            outcome.verdict.conversation.is_some() && self.spec.folder.mailbox().waiting().text().is_some();
        if outcome.cancelled || outcome.verdict.failure.is_some() || will_resume {
            return;
        }
        match schema.read(&outcome.verdict.result) {
            Ok(output) => outcome.verdict.result = output.to_string(),
            Err(problem) => {
                // The schema of a review is Cempala's own, and its caller knows nothing of it.
                let reason = if self.spec.terms.review.is_some() && self.spec.follows.is_none() {
                    format!("The answer is not a list of findings: {problem}")
                } else {
                    format!("The answer does not fit output_schema: {problem}")
                };
                outcome.verdict = std::mem::take(&mut outcome.verdict).cut_short(Some(Failure::OutputSchema), &reason);
                self.narrator.answer_rejected(reason);
            }
        }
    }

    /// A task with no fallback still asks its agent, as the limit may have been lifted.
    fn skip_while_limited(&self, turn: &Turn, model: Option<&str>) -> Option<PastAttempt> {
        let has_fallback = self.spec.terms.fallback.iter().any(|other| Some(*other) != self.agent);
        if !has_fallback || self.history.has_asked(turn.agent) {
            return None;
        }
        let limit = Limit::of(turn.agent, self.options).filter(|limit| limit.model.as_deref() == model)?;
        let until = text::moment(limit.resets_at);
        let reason = format!("{} was skipped: its provider's limit lasts until {until}.", turn.agent.title());
        Some(PastAttempt::Skipped { agent: turn.agent, failure: Failure::Quota, reason })
    }

    fn plan_turn(&self, turn: &Turn) -> Result<Launch, Unavailable> {
        let planned = self.judge(|planner| {
            if let Some(cause) = self.widens_terms(turn.agent, planner.config) {
                return Err(NotStarted::Unavailable(Unavailable { failure: Failure::Denied, message: cause.into() }));
            }
            planner.agent(turn)
        });
        let launch = planned.map_err(explain)?;
        if let Some(least) = self.weakest_allowed
            && launch.labels().is_weaker_than(least)
        {
            let message =
                format!("it would run as `{}`, which is weaker than the task's `{}`.", launch.access, least.access);
            return Err(Unavailable { failure: Failure::SandboxUnavailable, message });
        }
        Ok(launch)
    }

    /// A fallback that cannot start is passed over. Any other agent's turn has failed.
    fn refuse_turn(&mut self, turn: &Turn, refusal: Unavailable) -> PastAttempt {
        let agent = turn.agent;
        let Unavailable { failure, message } = refusal;
        if turn.is_fallback && !self.history.has_asked(agent) {
            return PastAttempt::Skipped {
                agent,
                failure,
                reason: format!("{} was skipped: {message}", agent.title()),
            };
        }
        let outcome = ExitRecord::not_started(failure, message);
        self.narrator.turn_begins(agent, None);
        self.narrator.turn_ended(&outcome);
        PastAttempt::Turn { agent, labels: None, outcome }
    }

    /// Why this agent could not keep to the terms that the task was given, if it could not.
    fn widens_terms(&self, agent: Agent, config: &Config) -> Option<&'static str> {
        let terms = &self.spec.terms;
        let first_was_narrowed = self.agent.is_some_and(|first| first.profile().takes_allowed_tools);
        if terms.access == Access::Write && config.agents.of(agent).read_only {
            Some("config.toml limits it to read-only runs.")
        } else if terms.choices.allowed_tools.is_some() && first_was_narrowed && !agent.profile().takes_allowed_tools {
            Some("it cannot be held to allowed_tools.")
        } else {
            None
        }
    }

    fn verify(&mut self) -> PastAttempt {
        let _span = tracing::info_span!("attempt").entered();
        let command = self.spec.terms.verify.clone().unwrap_or_default();
        self.narrator.check_begins(&command);
        let planned = self.judge(|planner| planner.command(&command).map_err(NotStarted::NoSupervisor));
        let outcome = match planned {
            Ok(launch) => self.attempt(launch, Program::Command),
            Err(refusal) => ExitRecord::not_started(Failure::SandboxUnavailable, explain(refusal).message),
        };
        let is_conclusive = !outcome.cancelled && outcome.verdict.failure.is_none();
        let exit_code = if is_conclusive { outcome.exit_code } else { None };
        let status = if !is_conclusive {
            VerificationStatus::Inconclusive
        } else if exit_code == Some(0) {
            VerificationStatus::Passed
        } else {
            VerificationStatus::Failed
        };
        let verification = Verification { status, command, exit_code, output: outcome.verdict.text() };
        self.narrator.check_ended(&verification);
        PastAttempt::Check { verification, outcome }
    }

    /// Asks policy afresh, since the config or an approval may have changed since the task was accepted.
    fn judge<T>(&self, plan: impl FnOnce(Planner) -> Result<T, NotStarted>) -> Result<T, NotStarted> {
        let Self { spec, options, .. } = *self;
        let config = Config::load(options)?;
        let approvals = Store::join(&config.db_path, &presence::System, NOTEBOOK_PATIENCE)
            .and_then(|store| store.read(|db| db.approvals()));
        // Without them only the folders that need none are allowed, which is the safe side.
        let boundary = Boundary::new(options, &config, approvals.unwrap_or_default());
        let permit = policy::judge(&spec.proposal(), &boundary)?;
        plan(Planner { spec, permit: &permit, boundary: &boundary, config: &config, options })
    }

    fn attempt(&mut self, launch: Launch, program: Program) -> ExitRecord {
        let Spec { task_id, cwd, folder, .. } = self.spec;
        if self.history.last().is_some() {
            sandbox::clear_up(folder.path());
            let _only_a_hint = folder.show_activity(program.first_activity());
            self.show_progress(program.agent());
        }
        let job = Job {
            task_id,
            program,
            launch,
            cwd,
            options: self.options,
            timeout: self.spec.timeout(),
            deadline: self.deadline,
            folder,
        };
        let _span = match program.agent() {
            Some(_) => tracing::info_span!("agent_run").entered(),
            None => tracing::info_span!("check").entered(),
        };
        if self.history.last().is_none() {
            worktree::explain_paths_in_transcript(&job, &mut self.narrator);
        }
        let mut outcome = run::attempt(&job, self.runs_in, &mut self.baseline);
        worktree::explain_paths(&job, &mut outcome);
        outcome
    }

    /// Lets others see the attempts so far, and keeps them for whoever finds this supervisor gone.
    fn show_progress(&self, agent: Option<Agent>) {
        let so_far = self.history.outcome();
        let _shown_at_the_end =
            self.spec.folder.write_progress(&ExitRecord { agent: agent.or(so_far.agent), ..so_far });
    }

    fn prepare_account_for_a_fallback(&mut self) {
        let has_failed = match self.history.last() {
            Some(PastAttempt::Turn { outcome, .. }) => outcome.verdict.failure.is_some(),
            Some(PastAttempt::Skipped { .. }) => true,
            _ => false,
        };
        if has_failed && !self.spec.terms.fallback.is_empty() {
            self.history.delivered = self.spec.folder.mailbox().delivered().text();
            self.history.changed_files = self.baseline.so_far();
        }
    }

    fn final_outcome(&mut self) -> ExitRecord {
        let mut outcome = self.history.outcome();
        outcome.cancelled |= self.spec.folder.is_cancelled();
        if outcome.attempts.is_empty() && outcome.verdict.failure.is_none() {
            outcome.started_at = None;
            outcome.cancelled = true;
            outcome.verdict = outcome.verdict.cut_short(None, "The task was called off before it started.");
        }
        // The call that closed it may have died before its commit, and unchecked work must not then pass for complete.
        let awaits_check =
            self.spec.terms.verify.is_some() && !matches!(self.history.last(), Some(PastAttempt::Check { .. }));
        outcome.cancelled |= awaits_check && outcome.verdict.failure.is_none();
        let undelivered = self.spec.folder.mailbox().close();
        if undelivered > 0 {
            let note = format!("The task ended before {undelivered} of the messages to it reached its agent.");
            outcome.verdict.notes.push(note);
        }
        outcome.add_impact(std::mem::take(&mut self.baseline).conclude(&self.spec.folder, self.options));
        if let Some(changes) = &mut outcome.changes {
            changes.not_covered.extend(self.spec.terms.writable_folders.iter().map(|folder| format!("{folder}/")));
        }
        ExitRecord { ended_at: now(), ..outcome }
    }
}

/// The least that an agent which cannot be started would have had.
fn least_labels(agent: Agent) -> Labels {
    let label: Enforcement = agent.profile().without_sandbox.label;
    Labels { network: Enforcement::Allowed, access: label }
}

fn explain(refusal: NotStarted) -> Unavailable {
    match refusal {
        NotStarted::Unavailable(unavailable) => unavailable,
        NotStarted::NoSupervisor(message) => Unavailable { failure: Failure::CliUnavailable, message },
        NotStarted::NeedsApproval(unapproved) => {
            Unavailable { failure: Failure::Denied, message: unapproved.explain() }
        }
        NotStarted::Denied(error) => Unavailable { failure: Failure::Denied, message: error.to_string() },
    }
}

/// A full disk may clear, and giving up turns a finished run into a lost one.
fn write_record_patiently(folder: &RunFolder, mut record: ExitRecord) {
    // An agent that a signal ended has no outcome to keep: the sweep that found it lost has killed it.
    let has_exited_by_itself = record.exit_code.is_some_and(|code| code <= 128);
    for _ in 0..MOST_TRIES_TO_RECORD {
        if folder.was_deleted() {
            if !has_exited_by_itself || !folder.restore() {
                return;
            }
            if !record.verdict.notes.iter().any(|note| note == FOLDER_DELETED) {
                record.verdict.notes.push(FOLDER_DELETED.into());
            }
        }
        if folder.write_record(&record).is_ok() {
            return;
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}
