//! A request for a run, with its defaults filled in and what a follow-up inherits.

use std::time::Instant;

use camino::Utf8PathBuf;

use super::arguments;
use super::call::Call;
use super::waiter::Waiter;
use crate::config::{Config, check_model};
use crate::engine::{Conversation, Spec};
use crate::policy::{Place, Proposal};
use crate::run::{RunFolder, TRAILING_RUN_PATIENCE};
use crate::store::{TaskRow, Terms};
use crate::{Access, Agent, Error, Result, Worktree, files};

const LONGEST_TIMEOUT_SECONDS: f64 = 30.0 * 86_400.0;
const MOST_RETRIES: u32 = 5;
const LONGEST_VERIFY: usize = 2000;
const MOST_EXTRA_FOLDERS: usize = 100;
const INHERITED_READ_ONLY_NOTE: &str = "This follow-up was read-only, like the task that it continues. To let it change \
    files, pass access: \"write\" (--access write).";
const LIMITED_NOTE: &str = "The run was read-only, as config.toml limits this agent to that.";

/// Declares a request that takes the run options too. `$each` is put on every one of them.
macro_rules! run_request {
    (
        $(#[$meta:meta])*
        pub struct $name:ident { required { $($required:tt)* } optional { $($optional:tt)* } run_options { $(#[$each:meta])? } }
    ) => {
        request! {
            $(#[$meta])*
            pub struct $name {
                required { $($required)* }
                optional {
                    $($optional)*
                    /// Default: your project folder.
                    $(#[$each])?
                    cwd: String,
                    /// Default write; read_only for reviews.
                    $(#[$each])?
                    access: $crate::Access,
                    /// Default false.
                    $(#[$each])?
                    allow_network: bool,
                    /// Narrows Claude's tools.
                    $(#[$each])?
                    allowed_tools: Vec<String>,
                    /// The model, as the agent's CLI names it.
                    #[schemars(description = "")]
                    model: String,
                    /// Stop the run after this. Default 3600.
                    $(#[$each])?
                    timeout_seconds: f64,
                    /// A task_id whose conversation to continue.
                    ///
                    /// It runs in that task's folder, and inherits what is not given.
                    $(#[$each])?
                    resume_task: String,
                    /// Work in a new git worktree.
                    $(#[$each])?
                    worktree: bool,
                    /// More folders that it may change, besides the config's.
                    #[schemars(description = "")]
                    writable_folders: Vec<String>,
                    /// More folders and files that it may see, besides the config's.
                    #[schemars(description = "")]
                    readable_folders: Vec<String>,
                    /// A shell command, such as the tests, that Cempala runs afterwards; a failure goes back to the agent.
                    $(#[$each])?
                    verify: String,
                    /// How often a failed check goes back to the agent: 1 by default, and at most 5.
                    #[schemars(description = "")]
                    retries: u32,
                    /// Agents to try if this one is out of quota or signed out.
                    $(#[$each])?
                    fallback: Vec<String>,
                }
            }
        }

        impl $name {
            fn take_run_options(&mut self) -> super::order::RunOptions {
                super::order::RunOptions {
                    cwd: self.cwd.take(),
                    access: self.access,
                    allow_network: self.allow_network,
                    allowed_tools: self.allowed_tools.take(),
                    model: self.model.take(),
                    timeout_seconds: self.timeout_seconds,
                    resume_task: self.resume_task.take(),
                    worktree: self.worktree.unwrap_or(false),
                    writable_folders: self.writable_folders.take(),
                    readable_folders: self.readable_folders.take(),
                    verify: self.verify.take(),
                    retries: self.retries,
                    fallback: self.fallback.take(),
                }
            }
        }
    };
}

pub(super) struct RunOptions {
    pub cwd: Option<String>,
    pub access: Option<Access>,
    pub allow_network: Option<bool>,
    pub allowed_tools: Option<Vec<String>>,
    pub model: Option<String>,
    pub timeout_seconds: Option<f64>,
    pub resume_task: Option<String>,
    pub worktree: bool,
    pub writable_folders: Option<Vec<String>>,
    pub readable_folders: Option<Vec<String>>,
    pub verify: Option<String>,
    pub retries: Option<u32>,
    pub fallback: Option<Vec<String>>,
}

pub(super) struct Order {
    /// Without its briefing, and before any new worktree.
    pub spec: Spec,
    pub assignee: Option<String>,
    pub wants_new_worktree: bool,
    /// That of the task which it continues.
    pub worktree: Option<Worktree>,
    /// Where the terms are not those that the caller may expect.
    pub notes: Vec<String>,
    /// Read for this order, so that a tightened config holds without a restart.
    pub config: Config,
}

struct FollowUp {
    conversation: Conversation,
    worktree: Option<Worktree>,
}

impl Order {
    pub async fn new(call: &Call<'_>, assignee: Option<String>, prompt: String, asked: RunOptions) -> Result<Self> {
        let config = Config::load(call.options())?;
        check(&asked)?;
        let cwd = asked.cwd.as_deref().map(|cwd| call.resolve("cwd", cwd)).transpose()?;
        let writable_folders = resolve_all(call, "writable_folders", asked.writable_folders)?;
        let readable_folders = resolve_all(call, "readable_folders", asked.readable_folders)?;
        let (assignee, cwd, inherited, follows) = match &asked.resume_task {
            None => (assignee, cwd.map_or_else(|| call.resolve("cwd", "."), Ok)?, None, None),
            Some(id) => {
                let (earlier, follows) = earlier_task(call, id).await?;
                let folder = check_follow_up(call, &earlier, assignee, cwd, asked.worktree)?;
                (earlier.task.assigned_to, folder, earlier.report.terms, Some(follows))
            }
        };
        let own = assignee.as_deref().and_then(Agent::named).map(|agent| config.agent(agent));
        let is_limited = own.as_ref().is_some_and(|own| own.read_only);
        if is_limited && asked.access == Some(Access::Write) {
            return Err(Error::forbidden(
                "config.toml limits this agent to read-only runs; pass access: \"read_only\"",
            ));
        }
        let defaults = inherited.unwrap_or_else(|| Terms {
            access: Access::Write,
            allow_network: config.allow_network_default,
            allowed_tools: None,
            model: own.and_then(|own| own.model),
            timeout_seconds: config.default_timeout_seconds,
            writable_folders: Vec::new(),
            readable_folders: Vec::new(),
            verify: None,
            retries: None,
            fallback: config.fallback.clone(),
            origin: None,
        });
        let terms = Terms {
            access: if is_limited { Access::ReadOnly } else { asked.access.unwrap_or(defaults.access) },
            allow_network: asked.allow_network.unwrap_or(defaults.allow_network),
            allowed_tools: asked.allowed_tools.or(defaults.allowed_tools),
            model: asked.model.or(defaults.model),
            timeout_seconds: asked.timeout_seconds.unwrap_or(defaults.timeout_seconds).min(LONGEST_TIMEOUT_SECONDS),
            writable_folders: writable_folders.unwrap_or(defaults.writable_folders),
            readable_folders: readable_folders.unwrap_or(defaults.readable_folders),
            // An empty one switches off the check that a follow-up would inherit.
            verify: asked.verify.or(defaults.verify).filter(|command| !command.trim().is_empty()),
            retries: asked.retries.or(defaults.retries),
            fallback: asked.fallback.as_deref().map(agents_named).transpose()?.unwrap_or(defaults.fallback),
            origin: defaults.origin,
        };
        refuse_check_beyond_caller(call, &terms)?;
        let mut notes = Vec::new();
        if asked.access.is_none() && terms.access == Access::ReadOnly {
            notes.push(if is_limited { LIMITED_NOTE } else { INHERITED_READ_ONLY_NOTE }.into());
        }
        let wants_new_worktree = asked.worktree && follows.is_none();
        let (follows, worktree) = follows.map(|earlier| (earlier.conversation, earlier.worktree)).unzip();
        let task_id = uuid::Uuid::new_v4().to_string();
        let spec = Spec {
            folder: run_folder(&config, &task_id),
            task_id,
            prompt,
            briefing: String::new(),
            cwd,
            terms,
            follows,
            caller_is_read_only: call.cempala.caller().read_only,
        };
        Ok(Self { spec, assignee, wants_new_worktree, worktree: worktree.flatten(), notes, config })
    }

    /// What policy is asked.
    pub fn proposal(&self) -> Proposal<'_> {
        let mut proposal = self.spec.proposal();
        if self.wants_new_worktree {
            proposal.place = Place::NewWorktree;
        }
        proposal
    }

    /// The assignee, if Cempala can start it.
    pub fn agent(&self) -> Option<Agent> {
        self.assignee.as_deref().and_then(Agent::named)
    }
}

pub(super) fn run_folder(config: &Config, task_id: &str) -> RunFolder {
    RunFolder::new(files::resolve(&config.output_dir).join(task_id))
}

/// Each agent once, in the order given.
fn agents_named(names: &[String]) -> Result<Vec<Agent>> {
    let mut agents = Vec::new();
    for name in names {
        let unknown = || Error::invalid_input(format!("fallback: {name:.80?} is not {}", Agent::choices()));
        let agent = Agent::named(name).ok_or_else(unknown)?;
        if !agents.contains(&agent) {
            agents.push(agent);
        }
    }
    Ok(agents)
}

/// Even a task that only waits for a claim has its check run, later and on the task's own terms.
fn refuse_check_beyond_caller(call: &Call, terms: &Terms) -> Result<()> {
    if terms.verify.is_none() {
        Ok(())
    } else if call.me()?.is_worker {
        Err(Error::forbidden("a worker may not give a task a verify command; name the check in its description"))
    } else if call.cempala.caller().read_only && terms.access == Access::Write {
        Err(Error::forbidden(
            "this session is read-only, so its verify command may not write; pass access: \"read_only\"",
        ))
    } else {
        Ok(())
    }
}

fn check(asked: &RunOptions) -> Result<()> {
    if asked.retries.is_some_and(|retries| retries > MOST_RETRIES) {
        return Err(Error::invalid_input(format!("retries must be from 0 to {MOST_RETRIES}")));
    }
    let command = asked.verify.as_deref().unwrap_or_default();
    if command.len() > LONGEST_VERIFY {
        return Err(Error::invalid_input(format!(
            "verify must be a command of at most {LONGEST_VERIFY} bytes; put a longer one in a script"
        )));
    }
    if command.contains('\0') {
        return Err(Error::invalid_input("verify holds a NUL character, which no command can"));
    }
    if asked.timeout_seconds.is_some_and(|seconds| seconds.is_nan() || seconds <= 0.0) {
        return Err(Error::invalid_input("timeout_seconds must be more than 0"));
    }
    arguments::check_label("allowed_tools", asked.allowed_tools.as_ref().map(|tools| tools.join(",")).as_deref())?;
    asked
        .model
        .as_deref()
        .map_or(Ok(()), check_model)
        .map_err(|problem| Error::invalid_input(format!("model: {problem}")))
}

fn resolve_all(call: &Call, option: &str, paths: Option<Vec<String>>) -> Result<Option<Vec<Utf8PathBuf>>> {
    let Some(paths) = paths else { return Ok(None) };
    if paths.len() > MOST_EXTRA_FOLDERS {
        return Err(Error::too_large(format!(
            "{option} has {} entries, and the limit is {MOST_EXTRA_FOLDERS}; name a folder that holds them",
            paths.len()
        )));
    }
    paths.iter().map(|path| call.resolve(option, path)).collect::<Result<_>>().map(Some)
}

async fn earlier_task(call: &Call<'_>, id: &str) -> Result<(TaskRow, FollowUp)> {
    let me = call.me()?;
    let earlier = call.write(|db| db.task(&db.task_id(&me, id)?, false)).await?;
    let (id, status) = (&earlier.task.task_id, earlier.task.status);
    let latest = earlier
        .conversation
        .as_deref()
        .map(|conversation| call.read(|db| db.latest_in_conversation(conversation)))
        .transpose()?;
    let last = latest.as_ref().unwrap_or(&earlier);
    if last.run.is_some() {
        return Err(still_running(&last.task.task_id));
    }
    let Some(conversation) = earlier.conversation.clone() else {
        return Err(Error::invalid_state(format!(
            "task {id} ({status}) has no conversation to continue; dispatch a new task"
        )));
    };
    // Its supervisor may still be clearing up.
    if let Some(run) = last.task.output_file.as_deref().and_then(RunFolder::of_output) {
        Waiter::new(call, Instant::now() + TRAILING_RUN_PATIENCE).processes_gone(&run).await;
    }
    let conversation = Conversation { id: conversation, usage_so_far: last.report.usage_so_far };
    let follows = FollowUp { conversation, worktree: earlier.report.worktree.clone() };
    Ok((earlier, follows))
}

pub(super) fn still_running(task_id: &str) -> Error {
    Error::invalid_state(format!(
        "task {task_id} of this conversation is still running; wait for it with check_task, or cancel it"
    ))
}

/// A conversation stays with its agent and in its folder, which is returned resolved anew.
fn check_follow_up(
    call: &Call,
    earlier: &TaskRow,
    agent: Option<String>,
    cwd: Option<Utf8PathBuf>,
    worktree: bool,
) -> Result<Utf8PathBuf> {
    let (task, folder) = (&earlier.task, call.resolve("cwd", &earlier.task.cwd)?);
    let origin = earlier.report.terms.as_ref().and_then(|terms| terms.origin.as_ref());
    let is_its_folder = |cwd: &Utf8PathBuf| *cwd == folder || origin.is_some_and(|origin| cwd.starts_with(origin));
    let problem = if agent.is_some() && agent != task.assigned_to {
        format!("was run by {}, and only that agent can continue it", task.assigned_to.as_deref().unwrap_or_default())
    } else if cwd.is_some_and(|cwd| !is_its_folder(&cwd)) || worktree && origin.is_none() {
        format!("ran in {folder}, and can be continued only there; leave out cwd and worktree")
    } else {
        return Ok(folder);
    };
    Err(Error::invalid_input(format!("task {} {problem}", task.task_id)))
}
