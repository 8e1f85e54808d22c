//! A request for a run, with its defaults filled in and what a follow-up inherits.

use camino::Utf8PathBuf;

use super::follow_up::{FollowUp, Start};
use super::run_options::RunOptions;
use crate::agents::Choices;
use crate::config::Config;
use crate::engine::Spec;
use crate::ops::call::Call;
use crate::policy::{Place, Proposal};
use crate::run::RunFolder;
use crate::schema::Schema;
use crate::store::Terms;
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

impl Order {
    pub async fn new(call: &Call<'_>, assignee: Option<String>, prompt: String, asked: RunOptions) -> Result<Self> {
        let config = Config::load(call.options())?;
        asked.check()?;
        let wants_worktree = asked.worktree.unwrap_or(false);
        let cwd = asked.cwd.as_deref().map(|cwd| call.resolve("cwd", cwd)).transpose()?;
        let start = match &asked.resume_task {
            Some(id) => {
                let follow_up = FollowUp::find(call, id, assignee.as_deref()).await?;
                follow_up.start(call, assignee, cwd, wants_worktree)?
            }
            None => {
                let cwd = cwd.map_or_else(|| call.resolve("cwd", "."), Ok)?;
                Start { assignee, cwd, inherited: None, conversation: None, worktree: None }
            }
        };

        let agent = start.assignee.as_deref().and_then(|name| config.agents.named(name));
        let settings = agent.map(|agent| config.agents.of(agent));
        let is_limited = settings.as_ref().is_some_and(|settings| settings.read_only);
        if is_limited && asked.access == Some(Access::Write) {
            return Err(Error::forbidden(
                "config.toml limits this agent to read-only runs; pass access: \"read_only\"",
            ));
        }
        let mut defaults = start.inherited.unwrap_or_else(|| Terms {
            allow_network: config.allow_network_default,
            choices: Choices { model: settings.and_then(|settings| settings.model), ..Choices::default() },
            timeout_seconds: config.default_timeout_seconds,
            fallback: config.fallback.clone(),
            ..Terms::default()
        });
        if is_limited {
            defaults.access = Access::ReadOnly;
        }
        let mut notes = Vec::new();
        if asked.access.is_none() && defaults.access == Access::ReadOnly && defaults.review.is_none() {
            notes.push(if is_limited { LIMITED_NOTE } else { INHERITED_READ_ONLY_NOTE }.into());
        }
        let terms = fill_in(call, asked, defaults, &config)?;
        refuse_writing_reviewer(&terms)?;
        refuse_check_beyond_caller(call, &terms)?;

        let wants_new_worktree = wants_worktree && start.conversation.is_none();
        let task_id = uuid::Uuid::new_v4().to_string();
        let spec = Spec {
            folder: run_folder(&config, &task_id),
            task_id,
            prompt,
            briefing: String::new(),
            material: String::new(),
            cwd: start.cwd,
            terms,
            follows: start.conversation,
            caller_is_read_only: call.cempala.caller().read_only,
        };
        Ok(Self { spec, assignee: start.assignee, wants_new_worktree, worktree: start.worktree, notes, config })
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

/// The terms that were asked for, and `defaults` for the rest.
fn fill_in(call: &Call, asked: RunOptions, defaults: Terms, config: &Config) -> Result<Terms> {
    let writable_folders = resolve_all(call, "writable_folders", asked.writable_folders, MOST_EXTRA_FOLDERS)?;
    let readable_folders = resolve_all(call, "readable_folders", asked.readable_folders, MOST_EXTRA_FOLDERS)?;
    Ok(Terms {
        access: asked.access.unwrap_or(defaults.access),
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
        fallback: match asked.fallback {
            Some(names) => agents_named("fallback", &names, config)?,
            None => defaults.fallback,
        },
        origin: defaults.origin,
        review: defaults.review,
    })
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

fn refuse_writing_reviewer(terms: &Terms) -> Result<()> {
    if terms.review.is_some() && terms.access == Access::Write {
        return Err(Error::invalid_input(
            "a reviewer works in a throwaway copy, so it cannot be given write access; to have a finding mended, \
             dispatch a new task",
        ));
    }
    Ok(())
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
