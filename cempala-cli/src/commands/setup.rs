//! `cempala install`, `uninstall` and `doctor`, and the flags of 0.5 that do single steps of them.

use cempala_core::{Cempala, DoctorRequest, InstallRequest, Result, StepStatus, UninstallRequest, register};

use super::setup_view::View;
use crate::host;
use crate::terminal::{Exit, Format};

#[derive(clap::Args)]
pub struct Install {
    /// Also add hooks, which bring sessions their mail, guard reserved files and wake idle sessions
    #[arg(long)]
    hooks: bool,
    /// Also let your agents read and answer mail, and look at tasks, without asking you
    #[arg(long)]
    approve_mail: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

impl Install {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let request = InstallRequest::new().hooks(self.hooks).approve_mail(self.approve_mail);
        let report = cempala.install(request.dry_run(self.dry_run)).await?;
        self.format.show(&report, |page, report| View::new(cempala.options()).installed(page, report))?;
        Ok(Exit::Done)
    }
}

#[derive(clap::Args)]
pub struct Uninstall {
    /// Also delete the config, all history and the runs' output
    #[arg(long)]
    purge: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

impl Uninstall {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let request = UninstallRequest::new().purge(self.purge);
        let view = View::new(cempala.options());
        if self.purge && !self.dry_run {
            let plan = cempala.uninstall(request.clone().dry_run(true)).await?;
            for step in &plan.steps {
                if step.subject == "history" && step.status == StepStatus::Changed {
                    view.warn_of(step);
                }
            }
        }
        let report = cempala.uninstall(request.dry_run(self.dry_run)).await?;
        self.format.show(&report, |page, report| view.uninstalled(page, report))?;
        Ok(done_if(report.complete))
    }
}

#[derive(clap::Args)]
pub struct Doctor {
    /// Also hand each agent a tiny task, on your account
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    format: Format,
}

impl Doctor {
    pub async fn execute(self, cempala: &Cempala) -> Result<Exit> {
        let diagnosis = cempala.doctor(DoctorRequest::new().live(self.live)).await?;
        self.format.show(&diagnosis, |page, diagnosis| View::new(cempala.options()).diagnosis(page, diagnosis))?;
        Ok(done_if(diagnosis.healthy))
    }
}

#[derive(clap::Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Single steps of install and uninstall")]
pub struct SingleStep {
    /// Write the default config if there is none
    #[arg(long)]
    init: bool,
    /// Register PATH, or this binary, with Antigravity
    #[arg(long, value_name = "PATH")]
    register_antigravity: Option<Option<String>>,
    /// Remove the entry from Antigravity's config
    #[arg(long)]
    unregister_antigravity: bool,
    /// Remove the entry from OpenCode's configs
    #[arg(long)]
    unregister_opencode: bool,
    /// Remove the PATH block from these files
    #[arg(long, value_name = "FILE", num_args = 1..)]
    remove_path_block: Vec<String>,
}

impl SingleStep {
    pub fn execute(self) -> Result<Exit> {
        let options = host::options()?;
        let report = if self.init {
            register::init(&options)
        } else if let Some(given) = &self.register_antigravity {
            let binary = given.as_deref().or(options.server.as_ref().map(|own| own.as_str()));
            register::register_antigravity(&options, binary.unwrap_or_default())
        } else if self.unregister_antigravity {
            register::unregister(&options, "antigravity".parse()?)
        } else if self.unregister_opencode {
            register::unregister(&options, "opencode".parse()?)
        } else {
            register::remove_path_blocks(&options, &self.remove_path_block)
        }?;
        Format { json: false }.show(&report, |page, report| View::new(&options).steps(page, report))?;
        // As in `install`, a registration that is left to the user is no failure.
        Ok(done_if(report.complete || self.register_antigravity.is_some()))
    }
}

fn done_if(succeeded: bool) -> Exit {
    if succeeded { Exit::Done } else { Exit::Failed }
}
