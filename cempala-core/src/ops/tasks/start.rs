//! From an order to a running task. `dispatch`, delivery and follow-ups all come this way.

use std::sync::Arc;

use camino::Utf8PathBuf;

use super::follow_up::still_running;
use super::order::Order;
use super::prepare::{self, FreshWorktree, Plan};
use crate::engine::{Assignment, NotStarted, Opening, Queue, Standby};
use crate::image::Image;
use crate::ops::call::{Call, worker};
use crate::policy::{self, Boundary, Unapproved};
use crate::repo::Workspace;
use crate::store::{Db, NewRun, NewTask, Reader, Report};
use crate::{Access, Agent, Error, Failure, Options, Reservation, Result, TaskStatus, Via, Worktree, now};

const IN_HOST_NOTE: &str =
    "No supervisor is set, so this run ends with its host process; give the host a `cempala` binary.";
const NO_SERVER_NOTE: &str =
    "No `cempala` binary was found, so the agent had no Cempala tools for mail or tasks; install Cempala.";

/// An order, with who gave it and where.
pub(super) struct Submission<'a> {
    call: &'a Call<'a>,
    pub order: Arc<Order>,
    creator: &'a Reader,
    via: Via,
    workspace: Workspace,
    /// Other sessions' reservations, once a writable run has been judged.
    reserved: Vec<Reservation>,
}

/// What a call does once its task is running.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AfterStart {
    Reply,
    Wait,
}

/// A supervisor that waits for its task's row to become `running`.
pub(super) struct Ready {
    standby: Standby,
    cwd: Utf8PathBuf,
    report: Report,
    worktree: Option<FreshWorktree>,
}

impl Ready {
    /// Call it straight after the commit, with no `await` between, so that a dropped future cannot strand the row.
    fn go(self, queue: Queue) {
        self.standby.go(queue);
        if let Some(worktree) = self.worktree {
            worktree.keep();
        }
    }

    /// Starts nothing, and takes a new worktree away before the call returns.
    async fn abandon(self, call: &Call<'_>) {
        drop(self.standby);
        if let Some(worktree) = self.worktree {
            let discard = move |_: &_| {
                worktree.discard();
                Ok(())
            };
            let _kept_if_interrupted = call.cempala.blocking(discard).await;
        }
    }
}

impl<'a> Submission<'a> {
    pub fn new(call: &'a Call<'a>, order: Order, creator: &'a Reader, via: Via) -> Self {
        Self {
            call,
            workspace: Workspace::of(&order.spec.cwd),
            order: Arc::new(order),
            creator,
            via,
            reserved: Vec::new(),
        }
    }

    /// Judges a task that Cempala will not start.
    pub fn judge_queued(&self) -> Result<(), NotStarted> {
        let approvals = self.call.read(|db| db.approvals())?;
        let boundary = Boundary::new(self.call.options(), &self.order.config, approvals);
        policy::judge_queued(&self.order.proposal(), &boundary)?;
        let _are_images = Image::read_all(&self.order.spec.terms.attachments)?;
        Ok(())
    }

    /// Judges the run, and starts a supervisor that waits for its row.
    pub async fn prepare(&mut self, agent: Agent) -> Result<Ready, NotStarted> {
        let plan = self.plan(agent).await?;
        self.start_supervisor(agent, plan).await
    }

    async fn plan(&mut self, agent: Agent) -> Result<Plan, NotStarted> {
        let approvals = self.call.read(|db| {
            self.join_queue(db)?;
            db.approvals()
        })?;
        if self.order.spec.terms.access == Access::Write {
            self.reserved = self.call.read(|db| db.reservations(&self.workspace.id))?;
            self.reserved.retain(|held| held.session_id != self.creator.session);
        }
        let order = self.order.clone();
        let has_tools = self.call.options().server.is_some();
        let briefing = worker::briefing(self.creator, has_tools, &self.reserved, &self.workspace);
        let planned = self.call.cempala.blocking(move |options| {
            let boundary = Boundary::new(options, &order.config, approvals);
            Ok(prepare::plan(&order, agent, briefing, &boundary, options))
        });
        planned.await?
    }

    /// What is known of the run before it begins.
    fn first_report(&self, plan: &Plan) -> Report {
        let Plan { spec, launch, worktree, review } = plan;
        let options = self.call.options();
        let mut notes = launch.as_ref().map(|launch| launch.notes.clone()).unwrap_or_default();
        notes.extend(self.order.notes.iter().cloned());
        if options.supervisor.is_none() {
            notes.push(IN_HOST_NOTE.into());
        }
        if options.server.is_none() && review.is_none() {
            notes.push(NO_SERVER_NOTE.into());
        }
        let worktree = match worktree {
            Some(FreshWorktree { worktree, .. }) => {
                Some(Worktree { path: worktree.path.to_string(), branch: worktree.branch.clone() })
            }
            None => self.order.worktree.clone(),
        };
        Report {
            terms: Some(spec.terms.clone()),
            enforcement: launch.as_ref().map(|launch| (launch.network, launch.access)),
            worktree,
            reserved: self.reserved.clone(),
            notes,
            usage_so_far: spec.follows.as_ref().and_then(|earlier| earlier.usage_so_far),
            ..Report::default()
        }
    }

    async fn start_supervisor(&self, agent: Agent, plan: Plan) -> Result<Ready, NotStarted> {
        let mut report = self.first_report(&plan);
        let Plan { spec, launch, worktree, review } = plan;
        let cwd = spec.cwd.clone();
        let folder = spec.folder.clone();
        let opening = match review {
            Some(review) => Opening::Review(review),
            None => Opening::Agent(agent, launch.map(Box::new)),
        };
        let start = move |options: &Options| match Standby::new(Assignment { spec, opening }, options) {
            Ok(standby) => {
                report.notes.extend(standby.note());
                Ok(Ready { standby, cwd, report, worktree })
            }
            Err(cause) => {
                if let Some(worktree) = worktree {
                    worktree.discard();
                }
                folder.remove();
                Err(NotStarted::NoSupervisor(cause))
            }
        };
        self.call.cempala.blocking(move |options| Ok(start(options))).await?
    }

    fn join_queue(&self, db: &Db) -> Result<Queue> {
        Queue::join(db, self.order.config.max_concurrent_runs as usize)
    }

    fn insert(&self, db: &Db, status: TaskStatus, result: Option<&str>, report: &Report) -> Result<()> {
        let order = &self.order;
        let task = NewTask {
            id: &order.spec.task_id,
            via: self.via,
            creator: self.creator,
            assigned_to: order.assignee.as_deref(),
            workspace: &self.workspace.id,
            cwd: &order.spec.cwd,
            description: &order.spec.prompt,
        };
        db.insert_task(&task, status, result, report)?;
        self.call.concerns(&order.spec.task_id, status);
        Ok(())
    }

    /// Writes a task that waits for a claim.
    pub fn insert_queued(&self, db: &Db) -> Result<()> {
        let terms = &self.order.spec.terms;
        // Whoever claims it has no other way to learn of these.
        let mut notes = Vec::new();
        for path in &terms.attachments {
            notes.push(format!("This image belongs to the description: {path}"));
        }
        if let Some(schema) = &terms.choices.output_schema {
            notes.push(format!("The result for complete_task must be JSON that fits this JSON Schema: {schema}"));
        }
        let report = Report { terms: Some(terms.clone()), notes, ..Report::default() };
        self.insert(db, TaskStatus::Pending, None, &report)
    }

    /// Writes the running task and does `also` in one transaction, and lets the run go. So whether the call fails or
    /// its future is dropped, there is either a run or no task at all.
    pub async fn start<T>(&self, ready: Ready, then: AfterStart, also: impl Fn(&Db) -> Result<T>) -> Result<T> {
        let write = |db: &Db| Ok((self.insert_running(db, &ready)?, also(db)?));
        match self.call.transact(write, |_| then == AfterStart::Reply).await {
            Ok((queue, value)) => {
                ready.go(queue);
                Ok(value)
            }
            Err(error) => {
                ready.abandon(self.call).await;
                Err(error)
            }
        }
    }

    fn insert_running(&self, db: &Db, ready: &Ready) -> Result<Queue> {
        let queue = self.join_queue(db)?;
        let spec = &self.order.spec;
        let conversation = spec.follows.as_ref().map(|earlier| earlier.id.as_str());
        if let Some(conversation) = conversation
            && let Some(latest) = db.latest_in_conversation(conversation)?
            && latest.run.is_some()
        {
            return Err(still_running(&latest.task.task_id));
        }
        let Ready { cwd, report, standby, .. } = ready;
        let output_file = &spec.folder.output();
        let started_at = (!queue.must_wait()).then(now);
        self.insert(db, TaskStatus::Pending, None, &Report::default())?;
        db.start_run(
            &spec.task_id,
            &NewRun { cwd, output_file, pid: standby.pid(), started_at, conversation, report },
        )?;
        self.call.concerns(&spec.task_id, TaskStatus::Running);
        Ok(queue)
    }

    pub fn insert_failed(&self, db: &Db, failure: Failure, message: &str) -> Result<()> {
        let report = Report { failure: Some(failure), ..Report::default() };
        self.insert(db, TaskStatus::Failed, Some(message), &report)
    }

    pub fn insert_unapproved(&self, db: &Db, unapproved: &Unapproved) -> Result<()> {
        let report = Report {
            needs_approval: Some((unapproved.path.clone(), unapproved.reason)),
            notes: vec![format!("Nothing was started: {}", unapproved.explain())],
            ..Report::default()
        };
        self.insert(db, TaskStatus::NeedsApproval, None, &report)
    }

    /// Keeps a refusal by policy as a rejected task, and gives the error back.
    pub async fn reject(&self, error: Error) -> Error {
        if matches!(error, Error::Denylist { .. } | Error::DenylistPrompt { .. }) {
            let result = error.to_string();
            let _refused_either_way =
                self.call.write(|db| self.insert(db, TaskStatus::Rejected, Some(&result), &Report::default())).await;
        }
        error
    }
}
