//! What a supervisor does for a task in a worktree.

use camino::Utf8Path;

use super::{Narrator, NotStarted, Planner, Runner, Spec, explain};
use crate::config::Config;
use crate::repo::Sharing;
use crate::run::{self, Baseline, ExitRecord, Job, Program};
use crate::{Access, Failure, sandbox, text};

impl Runner<'_> {
    /// Runs the config's set-up command, if the task's worktree is new. Gives a note if it failed, which stops nothing.
    pub(super) fn set_up_worktree(&mut self) -> Option<String> {
        let is_in_worktree = self.spec.terms.origin.is_some();
        if !is_in_worktree {
            return None;
        }
        let sharing = Sharing::of(&self.spec.cwd, self.options)?;
        let config = Config::load(self.options).ok()?;
        let command = config.worktree_setup?;
        let folder = &self.spec.folder;
        if self.spec.follows.is_some() || folder.is_cancelled() || !sharing.claim_set_up() {
            return None;
        }
        let _span = tracing::info_span!("worktree_setup").entered();
        let _only_a_hint = folder.show_activity("setting up the worktree");
        self.narrator.set_up_begins(&command);
        let outcome = self.run_set_up(&command, &sharing.root, config.worktree_setup_network);
        sandbox::clear_up(folder.path());
        let output = outcome.verdict.text();
        self.narrator.command_ended(&command, &output, outcome.exit_code);
        // The plan was made for the worktree as it was.
        self.planned = None;

        if outcome.cancelled || (outcome.exit_code == Some(0) && outcome.verdict.failure.is_none()) {
            return None;
        }
        let code = outcome.exit_code.map(|code| format!(" with exit code {code}")).unwrap_or_default();
        Some(format!("worktree.setup failed{code}, and the agent went on without it: {}", text::tail(&output, 500)))
    }

    fn run_set_up(&self, command: &str, root: &Utf8Path, needs_network: bool) -> ExitRecord {
        let mut spec = Spec { cwd: root.to_owned(), ..self.spec.clone() };
        spec.terms.access = Access::Write;
        spec.terms.allow_network |= needs_network;
        let plan =
            |planner: Planner| Planner { spec: &spec, ..planner }.command(command).map_err(NotStarted::NoSupervisor);
        let launch = match self.judge(plan) {
            Ok(launch) => launch,
            Err(refusal) => return ExitRecord::not_started(Failure::SandboxUnavailable, explain(refusal).message),
        };
        let job = Job {
            task_id: &spec.task_id,
            program: Program::Command,
            launch,
            cwd: root,
            options: self.options,
            timeout: spec.timeout(),
            deadline: self.deadline,
            folder: &spec.folder,
        };
        // What it makes is part of where the task starts, and none of the task's changes.
        run::attempt(&job, self.runs_in, &mut Baseline::default())
    }
}

pub(super) fn explain_paths_in_transcript(job: &Job, narrator: &mut Narrator) {
    if let Some(checkout) = second_place(job) {
        narrator.note(path_note(checkout));
    }
}

/// Adds a note if an answer or a check's output seems to speak of the user's own files.
pub(super) fn explain_paths(job: &Job, outcome: &mut ExitRecord) {
    if let Some(checkout) = second_place(job)
        && outcome.verdict.result.contains(checkout.as_str())
    {
        outcome.verdict.notes.push(path_note(checkout));
    }
}

/// The checkout's path, if the sandbox shows the worktree there too.
fn second_place<'a>(job: &'a Job) -> Option<&'a Utf8Path> {
    job.launch.sandbox.as_ref()?.second_place_of_worktree()
}

fn path_note(checkout: &Utf8Path) -> String {
    format!("In the sandbox, {checkout} led to the worktree. So a path below it means the worktree's file, not yours.")
}
