//! A request for a run, with its defaults filled in and what a follow-up inherits.

use std::time::Instant;

use camino::Utf8PathBuf;

use super::run_options::RunOptions;
use crate::agents::Choices;
use crate::config::Config;
use crate::engine::{Conversation, Spec};
use crate::ops::call::Call;
use crate::ops::call::waiter::Waiter;
use crate::policy::{Place, Proposal};
use crate::run::{RunFolder, TRAILING_RUN_PATIENCE};
use crate::schema::Schema;
use crate::store::{TaskRow, Terms};
use crate::{Access, Agent, Error, Result, Worktree, files};

const LONGEST_TIMEOUT_SECONDS: f64 = 30.0 * 86_400.0;
const MOST_EXTRA_FOLDERS: usize = 100;
const MOST_ATTACHMENTS: usize = 20;
const INHERITED_READ_ONLY_NOTE: &str = "This follow-up was read-only, like the task that it continues. To let it change \
    files, pass access: \"write\" (--access write).";
const LIMITED_NOTE: &str = "The run was read-only, as config.toml limits this agent to that.";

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
        asked.check()?;
        let wants_worktree = asked.worktree.unwrap_or(false);
        let cwd = asked.cwd.as_deref().map(|cwd| call.resolve("cwd", cwd)).transpose()?;
        let writable_folders = resolve_all(call, "writable_folders", asked.writable_folders, MOST_EXTRA_FOLDERS)?;
        let readable_folders = resolve_all(call, "readable_folders", asked.readable_folders, MOST_EXTRA_FOLDERS)?;
        let (assignee, cwd, inherited, follows) = match &asked.resume_task {
            None => (assignee, cwd.map_or_else(|| call.resolve("cwd", "."), Ok)?, None, None),
            Some(id) => {
                let (earlier, follows) = earlier_task(call, id, assignee.as_deref()).await?;
                let folder = check_follow_up(call, &earlier, assignee, cwd, wants_worktree)?;
                (earlier.task.assigned_to, folder, earlier.report.terms, Some(follows))
            }
        };
        let own = assignee.as_deref().and_then(|name| config.agents.named(name)).map(|agent| config.agents.of(agent));
        let is_limited = own.as_ref().is_some_and(|own| own.read_only);
        if is_limited && asked.access == Some(Access::Write) {
            return Err(Error::forbidden(
                "config.toml limits this agent to read-only runs; pass access: \"read_only\"",
            ));
        }
        let defaults = inherited.unwrap_or_else(|| Terms {
            allow_network: config.allow_network_default,
            choices: Choices { model: own.and_then(|own| own.model), ..Choices::default() },
            timeout_seconds: config.default_timeout_seconds,
            fallback: config.fallback.clone(),
            ..Terms::default()
        });
        let terms = Terms {
            access: if is_limited { Access::ReadOnly } else { asked.access.unwrap_or(defaults.access) },
            allow_network: asked.allow_network.unwrap_or(defaults.allow_network),
            choices: Choices {
                allowed_tools: asked.allowed_tools.or(defaults.choices.allowed_tools),
                model: asked.model.or(defaults.choices.model),
                effort: asked.effort.or(defaults.choices.effort).filter(|effort| !effort.is_empty()),
                // This and the attachments belong to one prompt, and so are not inherited.
                output_schema: asked.output_schema.map(Schema::new).transpose()?,
            },
            attachments: resolve_all(call, "attachments", asked.attachments, MOST_ATTACHMENTS)?.unwrap_or_default(),
            timeout_seconds: asked.timeout_seconds.unwrap_or(defaults.timeout_seconds).min(LONGEST_TIMEOUT_SECONDS),
            writable_folders: writable_folders.unwrap_or(defaults.writable_folders),
            readable_folders: readable_folders.unwrap_or(defaults.readable_folders),
            // An empty one switches off the check that a follow-up would inherit.
            verify: asked.verify.or(defaults.verify).filter(|command| !command.trim().is_empty()),
            retries: asked.retries.or(defaults.retries),
            fallback: asked
                .fallback
                .as_deref()
                .map(|names| agents_named("fallback", names, &config))
                .transpose()?
                .unwrap_or(defaults.fallback),
            origin: defaults.origin,
            review: defaults.review,
        };
        if terms.review.is_some() && terms.access == Access::Write {
            return Err(Error::invalid_input(
                "a reviewer works in a throwaway copy, so it cannot be given write access; to have a finding mended, \
                 dispatch a new task",
            ));
        }
        refuse_check_beyond_caller(call, &terms)?;
        let mut notes = Vec::new();
        if asked.access.is_none() && terms.access == Access::ReadOnly && terms.review.is_none() {
            notes.push(if is_limited { LIMITED_NOTE } else { INHERITED_READ_ONLY_NOTE }.into());
        }
        let wants_new_worktree = wants_worktree && follows.is_none();
        let (follows, worktree) = follows.map(|earlier| (earlier.conversation, earlier.worktree)).unzip();
        let task_id = uuid::Uuid::new_v4().to_string();
        let spec = Spec {
            folder: run_folder(&config, &task_id),
            task_id,
            prompt,
            briefing: String::new(),
            material: String::new(),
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
        self.assignee.as_deref().and_then(|name| self.config.agents.named(name))
    }

    /// The assignee of an order that is to be started now.
    pub fn target_agent(&self) -> Result<Agent> {
        self.agent().ok_or_else(|| {
            Error::invalid_input(match &self.assignee {
                Some(name) => format!("target_agent: {}", self.config.agents.no_such_agent(name)),
                None => format!("target_agent must be {}", self.config.agents.choices()),
            })
        })
    }
}

pub(super) fn run_folder(config: &Config, task_id: &str) -> RunFolder {
    RunFolder::new(files::resolve(&config.output_dir).join(task_id))
}

/// Each agent once, in the order given.
pub(super) fn agents_named(option: &str, names: &[String], config: &Config) -> Result<Vec<Agent>> {
    let mut agents = Vec::new();
    for name in names {
        let unknown = || Error::invalid_input(format!("{option}: {}", config.agents.no_such_agent(name)));
        let agent = config.agents.named(name).ok_or_else(unknown)?;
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

fn resolve_all(call: &Call, option: &str, paths: Option<Vec<String>>, most: usize) -> Result<Option<Vec<Utf8PathBuf>>> {
    let Some(paths) = paths else { return Ok(None) };
    if paths.len() > most {
        return Err(Error::too_large(format!(
            "{option} has {} entries, and the limit is {most}; give fewer",
            paths.len()
        )));
    }
    paths.iter().map(|path| call.resolve(option, path)).collect::<Result<_>>().map(Some)
}

async fn earlier_task(call: &Call<'_>, id: &str, agent: Option<&str>) -> Result<(TaskRow, FollowUp)> {
    let me = call.me()?;
    let mut earlier = call.write(|db| db.task(&db.task_id(&me, id)?, false)).await?;
    if let Some(agent) = agent {
        turn_to_reviewer(&mut earlier, agent);
    }
    let (id, status) = (&earlier.task.task_id, earlier.task.status);
    let latest = earlier
        .conversation
        .as_deref()
        .map(|conversation| call.read(|db| db.latest_in_conversation(conversation)))
        .transpose()?
        .flatten();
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

/// A review has a conversation with each of its reviewers.
fn turn_to_reviewer(review: &mut TaskRow, agent: &str) {
    let mut conversations = review.report.review.iter().flat_map(|outcome| &outcome.conversations);
    if let Some(own) = conversations.find(|conversation| conversation.agent.as_str() == agent).cloned() {
        review.task.assigned_to = Some(agent.to_owned());
        review.conversation = Some(own.id);
        review.report.usage_so_far = own.usage_so_far;
    }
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
    if origin.is_some() && !folder.exists() {
        return Err(Error::invalid_state(format!(
            "the worktree of task {} has been applied or removed; dispatch a new task",
            task.task_id
        )));
    }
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
