//! Takes a review through its steps, in its supervisor: the reviewers at once, and then their repros one by one.

mod outcome;
mod part;
mod repros;

use std::sync::mpsc;
use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use self::outcome::Reviewed;
use self::part::Part;
use super::{Opening, Queue, Spec};
use crate::bell::Bell;
use crate::config::Config;
use crate::review::{self, Change, Copies, Side, Subject};
use crate::run::{ExitRecord, RunFolder};
use crate::schema::Schema;
use crate::{Access, Agent, Error, Failure, Options, Result, files, now, text, transcript};

/// A part that was killed rings no bell, and neither does its activity.
const POLL: Duration = Duration::from_millis(250);
/// How long the findings wait for the copies to be deleted, which for a large project can take a minute.
const REMOVAL_PATIENCE: Duration = Duration::from_secs(2);

/// What a review's supervisor is given besides its spec.
#[derive(Serialize, Deserialize)]
pub(crate) struct Review {
    subject: Subject,
    change: Change,
    /// With what each may do to its copy. A follow-up has one.
    reviewers: Vec<(Agent, Access)>,
    /// For one run of one repro.
    repro_timeout: Duration,
}

impl Review {
    /// Captures the change. `agent` is the task's, with whom a follow-up goes on. It blocks, and a refusal leaves nothing.
    pub fn plan(spec: &Spec, subject: &Subject, agent: Agent, config: &Config, options: &Options) -> Result<Self> {
        let captured = Change::capture(&subject.target, &spec.cwd, &Self::change_folder(&spec.folder), options);
        let change = captured
            // A follow-up may well find the fault mended by taking the whole change back.
            .and_then(|change| if spec.follows.is_some() { Ok(change) } else { change.unless_empty(&subject.target) })
            .inspect_err(|_| spec.folder.remove())?;
        let agents = if spec.follows.is_some() { &[agent] } else { subject.reviewers.as_slice() };
        let access = |agent| if config.agents.of(agent).read_only { Access::ReadOnly } else { Access::Write };
        Ok(Self {
            subject: subject.clone(),
            change,
            reviewers: agents.iter().map(|&agent| (agent, access(agent))).collect(),
            repro_timeout: Duration::from_secs_f64(config.repro_timeout_seconds),
        })
    }

    /// Gives its outcome to `finish`, and returns once no process or copy of it is left.
    pub(super) fn run(&self, spec: &Spec, queue: Queue, options: &Options, finish: impl FnOnce(ExitRecord)) {
        let folder = &spec.folder;
        queue.wait(options, || spec.is_called_off());
        let started_at = Some(now());
        let began = Instant::now();
        let _shown_at_the_end = folder.write_progress(&ExitRecord { started_at, ..ExitRecord::default() });
        let whole = Panel::new(spec, self, options).run();
        let has_run = whole.duration_ms.is_some();
        let duration_ms = if has_run { began.elapsed().as_millis().try_into().ok() } else { None };
        std::thread::scope(|scope| {
            let (is_removing, removed) = mpsc::channel::<()>();
            let _done_below_without_it = std::thread::Builder::new().spawn_scoped(scope, move || {
                remove_change(folder);
                drop(is_removing);
            });
            let _goes_on_meanwhile = removed.recv_timeout(REMOVAL_PATIENCE);
            finish(ExitRecord { started_at, duration_ms, ended_at: now(), ..whole });
        });
        remove_change(folder);
    }

    /// Holds the [`Change`], and at the end the copies, until they are deleted.
    fn change_folder(folder: &RunFolder) -> Utf8PathBuf {
        folder.path().join("change")
    }
}

struct Panel<'a> {
    spec: &'a Spec,
    review: &'a Review,
    options: &'a Options,
    copies: Copies<'a>,
    /// On the review as a whole.
    notes: Vec<String>,
    repro_runs: usize,
    activity: String,
}

/// Does what a review's dead supervisor could not. It does nothing for any other task.
pub(super) fn clear_up(task_id: &str, folder: &RunFolder, options: &Options) {
    part::end_all(task_id, folder, options);
    drop(Copies::of(folder.path(), options));
    remove_change(folder);
}

fn remove_change(folder: &RunFolder) {
    let _left_for_prune = files::remove_tree(&Review::change_folder(folder));
}

impl<'a> Panel<'a> {
    fn new(spec: &'a Spec, review: &'a Review, options: &'a Options) -> Self {
        let copies = Copies::of(spec.folder.path(), options);
        Self {
            spec,
            review,
            options,
            copies,
            notes: review.change.notes.clone(),
            repro_runs: 0,
            activity: String::new(),
        }
    }

    fn run(mut self) -> ExitRecord {
        let ended = self.run_reviewers();
        let undelivered = self.spec.folder.mailbox().close();
        if undelivered > 0 {
            self.note(format!("The reviewers had ended before {undelivered} of the messages to them came."));
        }
        let whole = self.conclude(ended);
        self.copies.discard_into(&Review::change_folder(&self.spec.folder));
        whole
    }

    /// Gives each reviewer's outcome, in the order that they were named.
    fn run_reviewers(&mut self) -> Vec<Reviewed> {
        let sleeper = Bell::common(self.options).sleeper();
        let mut running = Vec::new();
        let mut ended = Vec::new();
        for &(agent, access) in &self.review.reviewers {
            if self.spec.is_called_off() {
                break;
            }
            match self.start_reviewer(agent, access) {
                Ok(part) => running.push((agent, part)),
                Err(refusal) => ended.push(Reviewed { agent, record: *refusal }),
            }
        }
        while !running.is_empty() {
            self.pass_on_to(&running);
            self.show_activities(&running);
            running.retain(|(agent, part)| {
                let Some(record) = part.outcome(self.options) else { return true };
                self.add_to_transcript(agent.as_str(), part);
                ended.push(Reviewed { agent: *agent, record });
                false
            });
            if !running.is_empty() {
                sleeper.sleep(POLL);
            }
        }
        ended.sort_by_key(|reviewed| self.review.reviewers.iter().position(|(agent, _)| *agent == reviewed.agent));
        ended
    }

    fn start_reviewer(&mut self, agent: Agent, access: Access) -> Result<Part, Box<ExitRecord>> {
        let Review { subject, change, .. } = self.review;
        let copy = self.copy_of(agent);
        let failed = |error: Error| ExitRecord::not_started(Failure::AgentError, error.to_string());
        let notes = self.copies.make(&copy, change, Side::With).map_err(failed)?;
        Copies::add_patch(&copy, change).map_err(failed)?;
        for note in notes {
            self.note(note);
        }

        let part = Part::named(agent.as_str(), &self.spec.task_id, &self.spec.folder);
        let mut spec = part.spec(self.spec, &copy);
        spec.terms.access = access;
        spec.briefing = review::BRIEFING.to_owned();
        if spec.follows.is_some() {
            spec.material = review::for_follow_up(&subject.target, change);
        } else {
            spec.material = review::for_reviewer(change);
            spec.terms.choices.output_schema = Schema::new(review::schema()).ok();
        }
        Part::start(spec, Opening::Agent(agent, None), self.options)?;
        Ok(part)
    }

    fn copy_of(&self, reviewer: Agent) -> Utf8PathBuf {
        Copies::path(&self.review.subject.first_task, reviewer.as_str(), self.options)
    }

    /// A cancellation or a message is for every reviewer that still works.
    fn pass_on_to(&self, running: &[(Agent, Part)]) {
        let folder = &self.spec.folder;
        if folder.is_cancelled() {
            running.iter().for_each(|(_, part)| part.cancel());
        }
        let messages = folder.mailbox().waiting();
        let mut is_taken = false;
        for (id, words) in messages.each() {
            for (_, part) in running {
                is_taken |= part.folder.steer(id, words).unwrap_or(false);
            }
        }
        if is_taken {
            folder.mailbox().mark_delivered(&messages);
        }
    }

    fn show_activities(&mut self, running: &[(Agent, Part)]) {
        let of_one = |(agent, part): &(Agent, Part)| {
            let activity = part.folder.activity().unwrap_or_else(|| "starting".into());
            format!("{agent}: {}", text::clip(&activity, 200 / running.len()))
        };
        self.show_activity(&running.iter().map(of_one).collect::<Vec<_>>().join("; "));
    }

    fn show_activity(&mut self, activity: &str) {
        if self.activity != activity {
            activity.clone_into(&mut self.activity);
            let _only_a_hint = self.spec.folder.show_activity(activity);
        }
    }

    /// Parts run at once, so each one's is added whole when it has ended.
    fn add_to_transcript(&self, heading: &str, part: &Part) {
        let (folder, own) = (&self.spec.folder, &part.folder);
        let added = transcript::append(folder.path(), heading, own.path()).and_then(|()| folder.append_output_of(own));
        if let Err(cause) = added {
            tracing::warn!("cannot add {} to its review's output: {cause}", own.path());
        }
    }

    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
