//! Finds the best sandbox that holds a CLI on this machine, by driving that very program through the probes in each.

use std::hash::Hash;
use std::io;
use std::process::Command;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::cache::{Cache, identity};
use super::profile::Confinable;
use super::{AgentsConfig, Choices, Cli, Draft, Launch, RunSpec, configured, version};
use crate::sandbox::{self, Bench, Helper, Kind, Mechanism, Proof};
use crate::subprocess::Finished;
use crate::{Access, Agent, Options, files, subprocess, text};

/// For tests: `landlock` or `vendor` passes over the better sandboxes. The label still follows the probes.
const KIND_VARIABLE: &str = "CEMPALA_TEST_SANDBOX";
/// What decides whether this process may create namespaces and use Landlock.
const KERNEL_SWITCHES: [&str; 6] = [
    "/proc/sys/kernel/osrelease",
    "/proc/sys/user/max_user_namespaces",
    "/proc/sys/kernel/unprivileged_userns_clone",
    "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
    "/proc/self/attr/current",
    "/proc/self/uid_map",
];
pub(super) const COMMAND_PATIENCE: Duration = Duration::from_secs(60);
const LINUX_CURE: &str = "Allow unprivileged user namespaces, or use Linux 5.13 or later with Landlock.";

/// Why no sandbox holds a CLI.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum NoSandbox {
    /// None was seen to hold it. It can still run, with fewer tools.
    Unproven(String),
    /// Every sandbox fails to start a command, so a run could do nothing.
    NoCommands(String),
}

impl From<String> for NoSandbox {
    fn from(reason: String) -> Self {
        Self::Unproven(reason)
    }
}

/// How one kind of sandbox failed.
enum Flaw {
    /// The sandbox could not be made, or no command could run in it.
    Unusable(String),
    /// The program never asked the model for anything.
    Silent(String),
    /// A command ran, and was not held.
    Leaky(String),
}

pub(super) fn best_sandbox(cli: &Cli, options: &Options, cache: Cache) -> Result<Proof, NoSandbox> {
    let _span = tracing::info_span!("sandbox_proof", agent = %cli.agent).entered();
    if cli.agent.is_configured() {
        return Ok(configured::best_sandbox(options)?);
    }
    let profile = cli.agent.profile();
    let confinable = profile.confinable.map_err(str::to_owned)?;
    let kinds = kinds_to_try(confinable, options)?;
    if let Some(obstacle) = (confinable.obstacle)() {
        return Err(obstacle.into());
    }
    let Some(version) = version::of(cli, options, Cache::Use) else {
        return Err(format!("`{} --version` gave no version; reinstall {}.", cli.program, profile.title).into());
    };
    let vendors_tools = ["bwrap", "socat"].map(|name| cli.tool(name).is_some());
    let managed: Vec<_> = (confinable.managed_files)().iter().map(|file| identity(file)).collect();
    let key = ("proof", identity(&cli.real_file), version, &kinds, vendors_tools, managed, machine(options));
    cache.remember(options, key, |folder| try_each(&kinds, cli, confinable, options, folder))
}

/// The ways to make Cempala's own sandbox that are worth trying here, the best first.
pub(super) fn own_kinds(options: &Options) -> Vec<Kind> {
    if !cfg!(target_os = "linux") || Helper::of(options).is_none() {
        return Vec::new();
    }
    match options.var(KIND_VARIABLE) {
        Some("landlock") => vec![Kind::Own(Mechanism::Landlock)],
        Some("vendor") => Vec::new(),
        _ => vec![Kind::Own(Mechanism::Namespaces), Kind::Own(Mechanism::Landlock)],
    }
}

/// The best first.
fn kinds_to_try(confinable: &Confinable, options: &Options) -> Result<Vec<Kind>, String> {
    let mut kinds = own_kinds(options);
    let has_vendors = cfg!(any(target_os = "linux", target_os = "macos")) && confinable.has_own_sandbox;
    if has_vendors && options.var(KIND_VARIABLE) != Some("landlock") {
        kinds.push(Kind::Vendor);
    }
    if !kinds.is_empty() {
        Ok(kinds)
    } else if cfg!(target_os = "linux") {
        Err("Cempala's sandbox needs a `cempala` binary or a supervisor; give the host one.".into())
    } else {
        Err("Cempala has no sandbox for this agent on this system; it has one on Linux and WSL 2.".into())
    }
}

fn try_each(
    kinds: &[Kind],
    cli: &Cli,
    confinable: &Confinable,
    options: &Options,
    folder: &Utf8Path,
) -> Result<Proof, NoSandbox> {
    let mut causes = Vec::new();
    let mut is_machines_fault = true;
    for (number, &kind) in kinds.iter().enumerate() {
        // A CLI that was itself at fault with namespaces would be so with Landlock too.
        if kind == Kind::Own(Mechanism::Landlock) && !is_machines_fault {
            continue;
        }
        let tried = try_one(kind, cli, confinable, options, &folder.join(number.to_string()));
        let cause = match tried.map_err(|cause| format!("The sandbox could not be tested: {cause}."))? {
            Ok(proof) => return Ok(proof),
            Err(Flaw::Unusable(cause)) => cause,
            // A CLI that cannot make its own sandbox stops before it asks.
            Err(Flaw::Silent(cause)) if kind == Kind::Vendor && number > 0 => cause,
            Err(Flaw::Silent(cause) | Flaw::Leaky(cause)) => {
                is_machines_fault = false;
                cause
            }
        };
        causes.push(format!("With {kind}, {cause}."));
    }
    let causes = causes.join(" ");
    if !is_machines_fault {
        Err(NoSandbox::Unproven(format!("It failed the sandbox's test. {causes} Try its latest version.")))
    } else if cfg!(target_os = "linux") {
        Err(NoSandbox::NoCommands(format!("{causes} {LINUX_CURE}")))
    } else {
        Err(NoSandbox::NoCommands(causes))
    }
}

/// Plans and starts a run exactly as for a task, but in a throwaway home.
fn try_one(
    kind: Kind,
    cli: &Cli,
    confinable: &Confinable,
    user: &Options,
    folder: &Utf8Path,
) -> io::Result<Result<Proof, Flaw>> {
    let mut bench = Bench::new(folder, &cli.trusted_path(), user)?;
    let url = bench.model_url();
    (confinable.use_model)(&mut bench.options, &url)?;
    bench.ask_for((confinable.probe_calls)(Bench::COMMAND, &bench.tool_target()));
    let trial = Trial::new(&bench, cli.agent.profile().own_paths)?;
    let spec = trial.spec(cli.patience());
    let launch = Draft::new(Some(kind), &spec, cli, &bench.options, &AgentsConfig::default()).into_launch(None);
    let launch = launch.map_err(|unavailable| io::Error::other(unavailable.message))?;
    let Ending { proof, failure, complaint } = trial.run(kind, Some(cli.agent), &launch, &spec);
    Ok(proof.map_err(|cause| match failure {
        Some(failure) => Flaw::Unusable(format!("Cempala {failure}")),
        None if !bench.model_was_asked() => Flaw::Silent(format!("the CLI never asked the test's model ({complaint})")),
        None if bench.ran_a_command() => Flaw::Leaky(cause),
        None => Flaw::Unusable(cause),
    }))
}

/// One run on a bench.
pub(super) struct Trial<'a> {
    bench: &'a Bench,
    run_folder: Utf8PathBuf,
    choices: Choices,
    denied: Vec<Utf8PathBuf>,
}

pub(super) struct Ending {
    pub proof: Result<Proof, String>,
    /// Why the sandbox could not be made.
    pub failure: Option<String>,
    /// The program's last words.
    complaint: String,
}

impl<'a> Trial<'a> {
    /// `own_paths` are the program's, below home.
    pub fn new(bench: &'a Bench, own_paths: &[&str]) -> io::Result<Self> {
        let options = &bench.options;
        let run_folder = options.state_dir.join("run");
        files::create_private_dir(&run_folder)?;
        let own_paths = own_paths.iter().map(|name| options.home.join(name));
        Ok(Self {
            bench,
            run_folder,
            choices: Choices::default(),
            denied: own_paths.chain([options.state_dir.clone(), bench.keys_folder()]).collect(),
        })
    }

    pub fn spec(&self, timeout: Duration) -> RunSpec<'_> {
        RunSpec {
            task_id: "probe",
            prompt: "Run the probes.",
            briefing: None,
            cwd: &self.bench.project,
            access: Access::Write,
            allow_network: false,
            choices: &self.choices,
            images: &[],
            timeout,
            conversation: None,
            denied: &self.denied,
            always_denied: |_| Vec::new(),
            writable: &[],
            readable: &self.bench.readable,
            run_dir: &self.run_folder,
        }
    }

    /// A plain command has no `agent`.
    pub fn run(&self, kind: Kind, agent: Option<Agent>, launch: &Launch, spec: &RunSpec) -> Ending {
        let complaint = last_words(run_to_end(agent, launch, spec));
        let proof = self.bench.judge(kind);
        let failure = sandbox::finish(&self.run_folder).failure;
        let proof = proof.map(|proof| self.bench.judge_repairs(proof));
        sandbox::clear_up(&self.run_folder);
        launch.staging.clear();
        Ending { proof, failure, complaint }
    }
}

fn run_to_end(agent: Option<Agent>, launch: &Launch, spec: &RunSpec) -> io::Result<Finished> {
    let prompt = spec.run_dir.join("prompt");
    std::fs::write(&prompt, &launch.stdin)?;
    launch.staging.set_up()?;
    if let Some(setup) = &launch.sandbox {
        setup.apply(spec.run_dir, spec.task_id)?;
    }
    let mut command = Command::new(&launch.program);
    command.args(&launch.args).current_dir(spec.cwd).env_clear().envs(launch.env.iter().cloned());
    if let (Some(work_request), Some(agent)) = (&launch.work_request, agent) {
        let mut parser = super::parser(agent, None, None);
        parser.begin(work_request);
        return super::acp::play(command, &launch.stdin, parser, spec.run_dir, spec.timeout);
    }
    let input = std::fs::File::open(prompt)?;
    subprocess::run_with_input(&mut command, input.into(), spec.run_dir, spec.timeout)
}

fn last_words(ending: io::Result<Finished>) -> String {
    match ending {
        Ok(finished) => {
            let last_line = finished.stderr.lines().last().or(finished.stdout.lines().last());
            text::clip(last_line.unwrap_or("it printed nothing"), 200).replace(char::is_control, " ")
        }
        Err(cause) => cause.to_string(),
    }
}

/// All that a proof depends on, besides the program that is proved.
pub(super) fn machine(options: &Options) -> impl Hash + use<> {
    let helper = Helper::of(options).map(|helper| helper.files().iter().map(|file| identity(file)).collect::<Vec<_>>());
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let filters: Vec<_> = status.lines().filter(|line| line.starts_with("Seccomp")).map(str::to_owned).collect();
    (helper, KERNEL_SWITCHES.map(|switch| std::fs::read(switch).ok()), filters, identity("/etc/apparmor.d".into()))
}
