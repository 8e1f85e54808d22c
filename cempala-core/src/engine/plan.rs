//! From a task that policy allows to the command line of one attempt.

use std::borrow::Cow;

use super::{Spec, Turn, prompts};
use crate::agents::{self, Launch, RunSpec, Unavailable};
use crate::config::Config;
use crate::image::Image;
use crate::policy::{self, Boundary, Permit, Refusal, Unapproved};
use crate::repo::Sharing;
use crate::{Error, Options};

/// Why an attempt does not start.
pub(crate) enum NotStarted {
    NeedsApproval(Unapproved),
    Unavailable(Unavailable),
    /// With the cause.
    NoSupervisor(String),
    Denied(Error),
}

impl From<Error> for NotStarted {
    fn from(error: Error) -> Self {
        Self::Denied(error)
    }
}

impl From<Refusal> for NotStarted {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NeedsApproval(unapproved) => Self::NeedsApproval(unapproved),
            Refusal::Denied(error) => Self::Denied(error),
        }
    }
}

/// Its methods block.
#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    pub spec: &'a Spec,
    pub permit: &'a Permit,
    pub boundary: &'a Boundary<'a>,
    pub config: &'a Config,
    pub options: &'a Options,
}

impl Planner<'_> {
    pub fn agent(&self, turn: &Turn) -> Result<Launch, NotStarted> {
        let _span = tracing::info_span!("planning", task = %self.spec.task_id, agent = %turn.agent).entered();
        let Self { spec, permit, boundary, config, .. } = *self;
        let choices = &spec.terms.choices;
        let choices = if turn.is_fallback { choices.for_another_agent() } else { choices.clone() };
        let with_schema = choices.output_schema.as_ref().map(|schema| prompts::with_schema(&turn.prompt, schema));
        let images = if turn.is_opening { Image::read_all(&spec.terms.attachments)? } else { Vec::new() };
        let run = RunSpec {
            prompt: with_schema.as_ref().unwrap_or(&turn.prompt),
            images: &images,
            choices: &choices,
            conversation: turn.conversation.as_ref().map(|conversation| conversation.id.as_str()),
            ..self.run_spec()
        };
        // A reviewer's run has no row that Cempala's tools could act on.
        let options = &*self.run_options();
        let without_tools = spec.terms.review.is_some().then(|| options.without_server());
        let planned = agents::plan(turn.agent, &run, without_tools.as_ref().unwrap_or(options), &config.agents);
        let label = planned.as_ref().ok().map(|launch| launch.access);
        policy::judge_confinement(&spec.proposal(), turn.agent, label, boundary)?;
        let mut launch = planned.map_err(NotStarted::Unavailable)?;
        launch.notes.extend(permit.notes.iter().cloned());
        Ok(launch)
    }

    /// A shell command in the task's sandbox. The error says why there is none to hold it.
    pub fn command(&self, command: &str) -> Result<Launch, String> {
        let _span = tracing::info_span!("planning", task = %self.spec.task_id).entered();
        agents::plan_command(command, &self.run_spec(), &self.run_options(), &self.config.agents)
    }

    fn run_options(&self) -> Cow<'_, Options> {
        match Sharing::of(&self.spec.cwd, self.options) {
            Some(sharing) => Cow::Owned(sharing.options_for_runs(self.options)),
            None => Cow::Borrowed(self.options),
        }
    }

    fn run_spec(&self) -> RunSpec<'_> {
        let Self { spec, permit, .. } = self;
        RunSpec {
            task_id: &spec.task_id,
            prompt: "",
            images: &[],
            briefing: Some(&spec.briefing),
            cwd: &spec.cwd,
            access: spec.terms.access,
            allow_network: spec.terms.allow_network,
            choices: &spec.terms.choices,
            timeout: spec.timeout(),
            conversation: None,
            denied: &permit.denied,
            always_denied: crate::policy::always_denied,
            writable: &permit.writable,
            readable: &permit.readable,
            run_dir: spec.folder.path(),
        }
    }
}
