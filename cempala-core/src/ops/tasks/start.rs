//! From an order to a running task. `dispatch`, delivery and follow-ups all come this way.

use std::sync::Arc;

use camino::Utf8PathBuf;

use super::order::{Order, still_running};
use super::prepare::{self, FreshWorktree, Plan};
use crate::engine::{Assignment, NotStarted, Opening, Queue, Standby};
use crate::image::Image;
use crate::ops::call::{Call, worker};
use crate::policy::{self, Boundary, Unapproved};
use crate::repo::Workspace;
use crate::store::{Db, NewRun, NewTask, Reader, Report};
use crate::{Access, Agent, Error, Failure, Reservation, Result, TaskStatus, Via, Worktree, now};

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
        Ok(Image::read_all(&self.order.spec.terms.attachments).map(drop)?)
    }

    /// Judges the run, and starts a supervisor that waits for its row.
    pub async fn prepare(&mut self, agent: Agent) -> Result<Ready, NotStarted> {
        let plan = self.plan(agent).await?;
        let ready = self.stand_by(agent, plan).await?;
        ready.map_err(NotStarted::NoSupervisor)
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

    /// Starts the supervisor. The inner error says why that failed.
    async fn stand_by(&self, agent: Agent, plan: Plan) -> Result<Result<Ready, String>> {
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
        let made = worktree.as_ref().map(|fresh| &fresh.worktree);
        let mut report = Report {
            terms: Some(spec.terms.clone()),
            enforcement: launch.as_ref().map(|launch| (launch.network, launch.access)),
            worktree: made
                .map(|made| Worktree { path: made.path.to_string(), branch: made.branch.clone() })
                .or(self.order.worktree.clone()),
            reserved: self.reserved.clone(),
            notes,
            usage_so_far: spec.follows.as_ref().and_then(|earlier| earlier.usage_so_far),
            ..Report::default()
        };
        let cwd = spec.cwd.clone();
        let folder = spec.folder.clone();
        let opening = review.map_or_else(|| Opening::Agent(agent, launch.map(Box::new)), Opening::Review);
        let assignment = Assignment { spec, opening };
        let start_supervisor = move |options: &_| match Standby::new(assignment, options) {
            Ok(standby) => {
                report.notes.extend(standby.note());
                Ok(Ok(Ready { standby, cwd, report, worktree }))
            }
            Err(cause) => {
                if let Some(worktree) = worktree {
                    worktree.discard();
                }
                folder.remove();
                Ok(Err(cause))
            }
        };
        self.call.cempala.blocking(start_supervisor).await
    }

    fn join_queue(&self, db: &Db) -> Result<Queue> {
        Queue::join(db, self.order.config.max_concurrent_runs as usize)
    }

    fn insert(&self, db: &Db, status: TaskStatus, result: Option<&str>, report: &Report) -> Result<()> {
        let (order, via, creator) = (&self.order, self.via, self.creator);
        let (assigned_to, workspace) = (order.assignee.as_deref(), self.workspace.id.as_str());
        let task = NewTask {
            id: &order.spec.task_id,
            via,
            creator,
            assigned_to,
            workspace,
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
        let images = terms.attachments.iter().map(|path| format!("This image belongs to the description: {path}"));
        let schema =
            terms.choices.output_schema.iter().map(|schema| {
                format!("The result for complete_task must be JSON that fits this JSON Schema: {schema}")
            });
        let report = Report { terms: Some(terms.clone()), notes: images.chain(schema).collect(), ..Report::default() };
        self.insert(db, TaskStatus::Pending, None, &report)
    }

    /// Writes the running task and does `also` in one transaction, and lets the run go. So whether the call fails or
    /// its future is dropped, there is either a run or no task at all.
    pub async fn start<T>(&self, ready: Ready, is_last: bool, also: impl Fn(&Db) -> Result<T>) -> Result<T> {
        let write = |db: &Db| Ok((self.insert_running(db, &ready)?, also(db)?));
        match self.call.transact(write, |_| is_last).await {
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
