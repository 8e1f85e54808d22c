//! Asking other agents to review a change.

use super::dispatch;
use super::order::{Order, agents_named};
use super::run_options::RunOptions;
use crate::config::Config;
use crate::ops::call::{Call, arguments};
use crate::repo::Checkout;
use crate::review::{self, Subject, Target};
use crate::run::RunFolder;
use crate::store::TaskRow;
use crate::{Access, Agent, Error, Result, Task};

request! {
    /// The arguments of [`Cempala::review`](crate::Cempala::review).
    pub struct ReviewRequest {
        required {}
        optional {
            /// Agents, which work at once. Default: one other than you.
            ///
            /// The config's `dispatch.reviewers` comes before that.
            reviewers: Vec<String>,
            /// A ref: review all since the merge base.
            ///
            /// That includes uncommitted work.
            base: String,
            /// One commit, or A..B.
            commit: String,
            /// Review that task's changes.
            task_id: String,
            /// What to look at above all.
            #[schemars(description = "")]
            focus: String,
            /// Any folder of the repository; by default the caller's project.
            #[schemars(description = "")]
            cwd: String,
            /// The model of a single reviewer, as its CLI names it.
            #[schemars(description = "")]
            model: String,
            /// Reasoning effort, such as low or high.
            #[schemars(description = "")]
            effort: String,
            /// How long to wait for the findings: 120 by default, and at most 600.
            #[schemars(description = "")]
            wait_seconds: f64,
        }
    }
}

pub(in crate::ops) async fn review(call: &Call<'_>, request: ReviewRequest) -> Result<Task> {
    let creator = call.me()?;
    let ReviewRequest { reviewers, base, commit, task_id, focus, cwd, model, effort, wait_seconds } = request;
    arguments::check_label("base", base.as_deref())?;
    arguments::check_label("commit", commit.as_deref())?;
    let model = given(model);
    let focus = given(focus);
    if let Some(focus) = &focus {
        arguments::check_text("focus", focus)?;
    }
    let (target, reviewed) = match (given(base), given(commit), given(task_id)) {
        (None, None, None) => (Target::Uncommitted, None),
        (Some(base), None, None) => (Target::Base(base), None),
        (None, Some(commit), None) => (Target::Commit(commit), None),
        (None, None, Some(id)) => {
            let row = call.write(|db| db.task_by_prefix(&creator, &id)).await?;
            (changes_of(&row)?, Some(row))
        }
        _ => return Err(Error::invalid_input("give only one of base, commit and task_id")),
    };
    let author = reviewed.as_ref().and_then(|row| row.task.assigned_to.clone());
    let cwd = reviewed.map(checkout_of).or(given(cwd));

    let config = Config::load(call.options())?;
    let mut reviewers = agents_named("reviewers", &reviewers.unwrap_or_default(), &config)?;
    if reviewers.is_empty() {
        let caller = creator.agent.clone();
        let choose = move |options: &_| review::default_reviewers(&caller, author.as_deref(), &config, options);
        reviewers = call.cempala.blocking(choose).await?;
    }
    let first = first_reviewer(&reviewers, model.is_some())?;

    let asked = RunOptions {
        cwd,
        access: Some(Access::ReadOnly),
        model: model.clone(),
        effort: given(effort),
        fallback: Some(Vec::new()),
        ..RunOptions::default()
    };
    let mut order =
        Order::new(call, Some(first.to_string()), review::request(&target, focus.as_deref()), asked).await?;
    let spec = &mut order.spec;
    // Each reviewer has its own model in the config, and not the first one's.
    spec.terms.choices.model = model;
    if spec.cwd.is_dir()
        && let Some(checkout) = Checkout::find(&spec.cwd)
    {
        spec.cwd = checkout.root;
    }
    spec.terms.review = Some(Subject { target, reviewers, first_task: spec.task_id.clone() });
    dispatch::carry_out(call, order, &creator, wait_seconds).await
}

/// Some models fill in every argument, with an empty text for one that they mean to leave out.
fn given(argument: Option<String>) -> Option<String> {
    argument.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn changes_of(row: &TaskRow) -> Result<Target> {
    let id = &row.task.task_id;
    if row.run.is_some() {
        return Err(Error::invalid_state(format!("task {id} is still running; wait for it with check_task")));
    }
    let run = row.task.output_file.as_deref().and_then(RunFolder::of_output).ok_or_else(|| {
        Error::invalid_input(format!("there is nothing to review: Cempala started no agent for task {id}"))
    })?;
    Ok(Target::Task { id: id.clone(), run_folder: run.path().to_owned() })
}

/// The user's own, also for a task that ran in a worktree.
fn checkout_of(row: TaskRow) -> String {
    row.report.terms.and_then(|terms| terms.origin).map_or(row.task.cwd, Into::into)
}

fn first_reviewer(reviewers: &[Agent], has_model: bool) -> Result<Agent> {
    match reviewers {
        [_, _, ..] if has_model => Err(Error::invalid_input(
            "model names one CLI's model, so it takes a single reviewer; config.toml can give each agent its own",
        )),
        [first, ..] => Ok(*first),
        [] => Err(Error::invalid_input("reviewers is empty; name an agent")),
    }
}
