//! `cempala run`.

mod compare;
mod compare_view;

use cempala_core::{Access, Cempala, DispatchRequest, Result, Task, TaskStatus};

use self::compare::Comparison;
use super::follow::{Follow, LONGEST_WAIT_SECONDS, OnInterrupt};
use super::input::{json_or_file, text_and_stdin};
use super::offer::Offer;
use super::task_view::{self, short_task_id};
use crate::terminal::{Exit, Format, Page, print_answer, print_json, time};

#[derive(clap::Args)]
#[command(
    override_usage = "cempala run [OPTIONS] <AGENT> [PROMPT]\n       cempala run [OPTIONS] --resume <ID> [PROMPT]"
)]
pub struct Run {
    /// Who does it; several, with commas between, each get a worktree
    #[arg(required_unless_present = "resume", allow_hyphen_values = true, value_parser = Offer::agents())]
    agent: Option<String>,
    /// What to do; what is piped in is added, or is the prompt if this is left out
    #[arg(allow_hyphen_values = true)]
    prompt: Option<String>,
    /// The folder to work in [default: this one]
    #[arg(short = 'C', long, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    cwd: Option<String>,
    /// What the run may do to its folder
    #[arg(long, value_parser = Offer::of(Access::ALL.iter().map(|access| access.as_str())).parsed::<Access>())]
    access: Option<Access>,
    /// Short for --access read_only
    #[arg(short, long, conflicts_with = "access")]
    read_only: bool,
    /// Let the agent's commands use the network
    #[arg(long)]
    allow_network: bool,
    /// Keep them off it, whatever the config or a resumed task says
    #[arg(long, conflicts_with = "allow_network")]
    no_network: bool,
    /// Narrow Claude's tools to these, such as Read,Grep
    #[arg(long, value_name = "TOOLS", value_delimiter = ',')]
    allowed_tools: Option<Vec<String>>,
    /// The model, as the agent's CLI names it
    #[arg(short, long)]
    model: Option<String>,
    /// Reasoning effort, as the agent's CLI names it, such as low or high
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    /// Give it this image with the prompt; can be repeated
    #[arg(long, value_name = "IMAGE", value_hint = clap::ValueHint::FilePath)]
    attachments: Option<Vec<String>>,
    /// Have it answer in JSON that fits this JSON Schema: a file, or the schema itself
    #[arg(long, value_name = "SCHEMA", value_hint = clap::ValueHint::FilePath)]
    output_schema: Option<String>,
    /// Stop the run after this long, such as 90s or 2h [default: 1h]
    #[arg(short, long, value_name = "TIME", value_parser = time::parse_seconds, alias = "timeout-seconds")]
    timeout: Option<f64>,
    /// Continue this task's conversation, with its agent and in its folder
    #[arg(long, value_name = "ID", alias = "resume-task")]
    resume: Option<String>,
    /// Work in a new git worktree
    #[arg(short, long)]
    worktree: bool,
    /// Let it change this folder too; can be repeated
    #[arg(long, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    writable_folders: Option<Vec<String>>,
    /// Let it see this folder or file too; can be repeated
    #[arg(long, value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    readable_folders: Option<Vec<String>>,
    /// Run this command afterwards, in the sandbox; a failure goes back to the agent
    #[arg(long, value_name = "COMMAND")]
    verify: Option<String>,
    /// How often a failed check or a wrong answer goes back [default: 1]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// Agents to try in turn if this one is out of quota, signed out or not installed
    #[arg(long, value_name = "AGENTS", value_delimiter = ',', value_parser = Offer::agents())]
    fallback: Option<Vec<String>>,
    /// Print the task's id and return while it runs
    #[arg(short = 'd', long, alias = "detach")]
    no_wait: bool,
    #[command(flatten)]
    format: Format,
}

impl Run {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let Self { format, no_wait, .. } = self;
        let request = self.into_request(cempala).await?;
        if let Some(agents) = request.target_agent.clone()
            && agents.contains(',')
        {
            let comparison = Comparison::new(cempala, &agents, request, format)?;
            return if no_wait { comparison.detach().await } else { comparison.run().await };
        }
        if no_wait { detach(cempala, request, format).await } else { run_to_end(cempala, request, format).await }
    }

    async fn into_request(self, cempala: &Cempala) -> Result<DispatchRequest> {
        let is_agent = |word: &str| cempala.agents().iter().any(|agent| agent.goes_by(word));
        // A follow-up needs no agent, so its only word is the prompt unless that names one.
        let (agent, prompt) = match (self.agent, self.prompt) {
            (Some(word), None) if self.resume.is_some() && !is_agent(&word) => (None, Some(word)),
            words => words,
        };
        let mut request = DispatchRequest::new(text_and_stdin(prompt, "prompt").await?);
        request.target_agent = agent;
        request.cwd = self.cwd;
        request.access = if self.read_only { Some(Access::ReadOnly) } else { self.access };
        if self.allow_network {
            request.allow_network = Some(true);
        } else if self.no_network {
            request.allow_network = Some(false);
        }
        request.allowed_tools = self.allowed_tools;
        request.model = self.model;
        request.effort = self.effort;
        request.attachments = self.attachments;
        if let Some(schema) = self.output_schema {
            request.output_schema = Some(json_or_file(schema)?.into());
        }
        request.timeout_seconds = self.timeout;
        request.resume_task = self.resume;
        request.worktree = self.worktree.then_some(true);
        request.writable_folders = self.writable_folders;
        request.readable_folders = self.readable_folders;
        request.verify = self.verify;
        request.retries = self.retries;
        request.fallback = self.fallback;
        Ok(request)
    }
}

/// Starts the task, and prints its id.
async fn detach(cempala: &Cempala, request: DispatchRequest, format: Format) -> Result<Exit> {
    let task = cempala.dispatch(request.wait_seconds(0)).await?;
    report(cempala, format, &task, Some(&task.task_id))?;
    Ok(if task.status == TaskStatus::Running { Exit::Done } else { task_view::exit(&task) })
}

/// Waits for the task, and prints its answer.
async fn run_to_end(cempala: &Cempala, request: DispatchRequest, format: Format) -> Result<Exit> {
    let who = request.target_agent.clone().unwrap_or_else(|| "follow-up".into());
    let request = request.wait_seconds(LONGEST_WAIT_SECONDS);
    let follow = Follow { cempala, who: &who, on_interrupt: OnInterrupt::Cancel };
    let followed = follow.new_task(async |cempala| cempala.dispatch(request).await).await?;
    if let Some(task) = followed.task() {
        let answer = if task.status == TaskStatus::Completed { task.result.as_deref() } else { None };
        report(cempala, format, task, answer)?;
    }
    Ok(followed.exit())
}

/// Standard output gets `product` alone, so that it pipes. All else is for the person, on standard error.
fn report(cempala: &Cempala, format: Format, task: &Task, product: Option<&str>) -> Result<()> {
    if format.json {
        print_json(task)?;
        return Ok(());
    }
    let printed = print_answer(product.unwrap_or_default());
    let mut page = Page::stderr();
    if let Some(result) = task_view::result(task)
        && product != Some(&*result)
    {
        page.quote(&result);
    } else if product.is_some_and(|product| !product.is_empty()) {
        // An empty line sets the product apart from what follows.
        page.line([]);
    }
    task_view::headline(&mut page, task);
    task_view::outcome(&mut page, task, cempala.options(), task_view::FILES_IN_BRIEF);
    if task.status == TaskStatus::Running {
        task_view::field(&mut page, "follow", &format!("cempala show {} --follow", short_task_id(&task.task_id)));
    }
    page.print();
    printed
}
