//! From an order to a running task. `dispatch`, delivery and follow-ups all come this way.

use std::sync::Arc;

use camino::Utf8PathBuf;

use super::call::Call;
use super::notebook::Workspace;
use super::order::{Order, still_running};
use super::prepare::{FreshWorktree, NotStarted, Plan, Planner};
use super::worker;
use crate::policy::{self, Boundary, Unapproved};
use crate::run::{Job, RunFolder, Standby};
use crate::store::{Db, NewRun, NewTask, Reader, Report, Terms};
use crate::{Access, Agent, Error, Failure, Reservation, Result, TaskStatus, Via, Worktree};

const IN_HOST_NOTE: &str =
    "No supervisor is set, so this run ends with its host process; give the host a `cempala` binary.";
const NO_SERVER_NOTE: &str =
    "No `cempala` binary was found, so the agent had no Cempala tools for mail or tasks; install Cempala.";

/// An order, with who gave it and where.
pub(super) struct Placed<'a> {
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
    fn go(self) {
        self.standby.go();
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

impl<'a> Placed<'a> {
    pub fn new(call: &'a Call<'a>, order: Order, creator: &'a Reader, via: Via) -> Self {
        Self { call, workspace: Workspace::of(&order.cwd), order: Arc::new(order), creator, via, reserved: Vec::new() }
    }

    /// Judges a task that Cempala will not start.
    pub fn judge_queued(&self) -> Result<(), NotStarted> {
        let approvals = self.call.read(|db| db.approvals())?;
        let boundary = Boundary::new(self.call.options(), &self.order.config, approvals);
        Ok(policy::judge_queued(&self.order.proposal(), &boundary)?)
    }

    /// Judges the run, and starts a supervisor that waits for its row.
    pub async fn prepare(&mut self, agent: Agent) -> Result<Ready, NotStarted> {
        let plan = self.plan(agent).await?;
        let ready = self.stand_by(agent, plan).await?;
        ready.map_err(NotStarted::NoSupervisor)
    }

    async fn plan(&mut self, agent: Agent) -> Result<Plan, NotStarted> {
        let approvals = self.call.read(|db| {
            self.require_capacity(db)?;
            db.approvals()
        })?;
        if self.order.terms.access == Access::Write {
            self.reserved = self.call.read(|db| db.reservations(&self.workspace.id))?;
            self.reserved.retain(|held| held.session_id != self.creator.session);
        }
        let order = self.order.clone();
        let has_tools = self.call.options().server.is_some();
        let briefing = worker::briefing(self.creator, has_tools, &self.reserved, &self.workspace);
        let planned = self.call.cempala.blocking(move |options| {
            let boundary = Boundary::new(options, &order.config, approvals);
            Ok(Planner { order: &order, agent, briefing: &briefing, boundary: &boundary, options }.plan())
        });
        planned.await?
    }

    /// Starts the supervisor. The inner error says why that failed.
    async fn stand_by(&self, agent: Agent, plan: Plan) -> Result<Result<Ready, String>> {
        let Plan { cwd, mut launch, worktree } = plan;
        let (order, options) = (&self.order, self.call.options());
        if options.supervisor.is_none() {
            launch.notes.push(IN_HOST_NOTE.into());
        }
        if options.server.is_none() {
            launch.notes.push(NO_SERVER_NOTE.into());
        }
        let follows = order.follows.as_ref();
        let made = worktree.as_ref().map(|fresh| &fresh.worktree);
        let origin = worktree.as_ref().map(|fresh| fresh.origin.clone()).or(order.terms.origin.clone());
        let mut report = Report {
            terms: Some(Terms { origin, ..order.terms.clone() }),
            enforcement: Some((launch.network, launch.access)),
            worktree: made
                .map(|made| Worktree { path: made.path.to_string(), branch: made.branch.clone() })
                .or(follows.and_then(|earlier| earlier.worktree.clone())),
            reserved: self.reserved.clone(),
            notes: launch.notes,
            usage_so_far: follows.and_then(|earlier| earlier.usage_before),
            ..Report::default()
        };
        let job = Job {
            task_id: order.task_id.clone(),
            agent,
            program: launch.program,
            args: launch.args,
            env: launch.env,
            stdin: launch.stdin,
            cwd: cwd.clone(),
            home: options.home.clone(),
            config_home: options.var("XDG_CONFIG_HOME").map(str::to_owned),
            timeout: order.timeout(),
            staging: launch.staging,
            sandbox: launch.sandbox,
            usage_before: report.usage_so_far,
            folder: order.run_folder.clone(),
            bell: self.call.notebook.bell.clone(),
        };
        let start_supervisor = move |options: &_| match Standby::new(job, options) {
            Ok(standby) => {
                report.notes.extend(standby.note());
                Ok(Ok(Ready { standby, cwd, report, worktree }))
            }
            Err(cause) => {
                if let Some(worktree) = worktree {
                    worktree.discard();
                }
                Ok(Err(cause))
            }
        };
        self.call.cempala.blocking(start_supervisor).await
    }

    fn require_capacity(&self, db: &Db) -> Result<()> {
        let (mut runs, limit) = (db.runs()?, self.order.config.max_concurrent_runs as usize);
        if runs.len() >= limit {
            runs.retain(|(_, folder)| !RunFolder::new(folder.clone()).has_ended());
        }
        if runs.len() < limit {
            return Ok(());
        }
        let advice = "wait for one, cancel one, or raise dispatch.max_concurrent_runs";
        Err(Error::busy(format!("{limit} runs are going already, which is the limit; {advice}")))
    }

    fn insert(&self, db: &Db, status: TaskStatus, result: Option<&str>, report: &Report) -> Result<()> {
        let (order, via, creator) = (&self.order, self.via, self.creator);
        let (assigned_to, workspace) = (order.assignee.as_deref(), self.workspace.id.as_str());
        let task = NewTask {
            id: &order.task_id,
            via,
            creator,
            assigned_to,
            workspace,
            cwd: &order.cwd,
            description: &order.prompt,
        };
        db.insert_task(&task, status, result, report)?;
        self.call.concerns(&order.task_id, status);
        Ok(())
    }

    /// Writes a task that waits for a claim.
    pub fn insert_queued(&self, db: &Db) -> Result<()> {
        let report = Report { terms: Some(self.order.terms.clone()), ..Report::default() };
        self.insert(db, TaskStatus::Pending, None, &report)
    }

    /// Writes the running task and does `also` in one transaction, and lets the run go. So whether the call fails or
    /// its future is dropped, there is either a run or no task at all.
    pub async fn start<T>(&self, ready: Ready, is_last: bool, also: impl Fn(&Db) -> Result<T>) -> Result<T> {
        let write = |db: &Db| {
            self.insert_running(db, &ready)?;
            also(db)
        };
        let written = self.call.transact(write, |_| is_last).await;
        match written {
            Ok(_) => ready.go(),
            Err(_) => ready.abandon(self.call).await,
        }
        written
    }

    fn insert_running(&self, db: &Db, ready: &Ready) -> Result<()> {
        self.require_capacity(db)?;
        let (id, conversation) =
            (&self.order.task_id, self.order.follows.as_ref().map(|earlier| earlier.conversation.as_str()));
        if let Some(latest) = conversation.map(|conversation| db.latest_in_conversation(conversation)).transpose()?
            && latest.run.is_some()
        {
            return Err(still_running(&latest.task.task_id));
        }
        let Ready { cwd, report, standby, .. } = ready;
        let output_file = &self.order.run_folder.output();
        self.insert(db, TaskStatus::Pending, None, &Report::default())?;
        db.start_run(id, &NewRun { cwd, output_file, pid: standby.pid(), conversation, report })?;
        self.call.concerns(id, TaskStatus::Running);
        Ok(())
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
