//! A launch in the making, which each agent's folder fills in.

use std::collections::BTreeSet;

use camino::{Utf8Path, Utf8PathBuf};

use super::environment::Environment;
use super::run_paths::RunPaths;
use super::staging::RunFile;
use super::{AgentsConfig, Cli, Launch, RunSpec, Staging, Unavailable, configured, of_every_agent};
use crate::image::Image;
use crate::options::{STATE_VARIABLE, TASK_VARIABLE};
use crate::repo::Sharing;
use crate::sandbox::{Helper, Kind, Mechanism, Policy, Proof, Sandbox, Setup};
use crate::{Enforcement, Options};

pub(super) struct Draft<'a> {
    pub spec: &'a RunSpec<'a>,
    pub options: &'a Options,
    pub cli: &'a Cli,
    pub model: Option<String>,
    /// A plan takes this and `images` to pass them on. The task gets a note about either if it is left.
    effort: Option<String>,
    images: &'a [Image],
    pub run_paths: RunPaths<'a>,
    pub policy: Policy,
    /// The sandbox that is to hold its commands.
    pub kind: Option<Kind>,
    /// All that Cempala tells the agent besides the prompt.
    pub briefing: String,
    /// The Cempala server that the CLI is to start for its worker.
    pub server: Option<Utf8PathBuf>,
    /// The words that start the CLI.
    pub program: Vec<String>,
    pub args: Vec<String>,
    pub env: Environment,
    pub stdin: String,
    pub reads_messages: bool,
    pub work_request: Option<super::WorkRequest>,
    pub staging: Staging,
    pub notes: Vec<String>,
    /// What the user or the project has set up for the CLI, and this run goes without.
    pub left_out: Vec<String>,
    /// Something in this run's surroundings escapes the sandbox, though nothing in the proof's did.
    is_weakened: bool,
}

impl<'a> Draft<'a> {
    pub fn new(
        kind: Option<Kind>,
        spec: &'a RunSpec<'a>,
        cli: &'a Cli,
        options: &'a Options,
        config: &AgentsConfig,
    ) -> Self {
        let run_paths = RunPaths::new(spec);
        let mut policy = policy(spec, &run_paths, config, options);
        configured::protect(&mut policy, cli, options);
        let configured = config.of(cli.agent);
        Self {
            spec,
            options,
            cli,
            model: spec.choices.model.clone().or(configured.model),
            effort: spec.choices.effort.clone().or(configured.effort),
            images: spec.images,
            run_paths,
            policy,
            kind,
            briefing: spec.briefing.unwrap_or_default().to_owned(),
            server: options.server.clone(),
            program: cli.words().collect(),
            args: Vec::new(),
            env: Environment::for_worker(spec, options, cli),
            stdin: spec.prompt.to_owned(),
            reads_messages: false,
            work_request: None,
            staging: Staging::new(spec),
            notes: Vec::new(),
            left_out: Vec::new(),
            is_weakened: false,
        }
    }

    /// Has the agent's profile fill it in. Without a proof, the launch has the label of a run with no sandbox.
    pub fn into_launch(mut self, proof: Option<&Proof>) -> Result<Launch, Unavailable> {
        let profile = self.cli.agent.profile();
        let mut sandbox = self.own_sandbox();
        if sandbox.is_none() {
            // The CLI then runs git unconfined, and this setting names a program.
            self.env.add_git_setting("core.fsmonitor", "false");
        }
        self.describe_surroundings(sandbox.as_ref());
        (profile.plan)(&mut self, sandbox.as_mut())?;
        self.note_what_was_not_passed_on();

        let mut words = [self.program, self.args].concat();
        let mut setup = (self.kind == Some(Kind::Vendor)).then(|| Setup::for_vendor(self.policy, self.options));
        if let Some(mut sandbox) = sandbox {
            self.notes.append(&mut sandbox.notes);
            let confined = sandbox.confine(words, self.options);
            confined.variables.iter().for_each(|(name, value)| self.env.set(name, value));
            words = confined.words;
            setup = Some(confined.setup);
        }
        let access = match proof {
            Some(_) if self.is_weakened => Enforcement::Partial,
            Some(proof) => proof.access_label(),
            None => profile.without_sandbox.label,
        };
        let network = match proof {
            _ if self.spec.allow_network => Enforcement::Allowed,
            Some(proof) => proof.network_label(),
            None => access,
        };
        let mut words = words.into_iter();
        Ok(Launch {
            program: words.next().unwrap_or_default().into(),
            args: words.collect(),
            env: self.env.into_pairs(),
            stdin: self.stdin,
            reads_messages: self.reads_messages,
            work_request: self.work_request,
            staging: self.staging,
            sandbox: setup,
            network,
            access,
            notes: self.notes,
        })
    }

    /// Tells the agent of its sandbox and its worktree.
    fn describe_surroundings(&mut self, sandbox: Option<&Sandbox>) {
        if self.is_sandboxed() {
            let temporary = sandbox.map_or("$TMPDIR", |sandbox| sandbox.temporary_folder().as_str());
            self.add_to_briefing(&self.policy.briefing(temporary));
        }
        let has_mounts = self.kind == Some(Kind::Own(Mechanism::Namespaces));
        self.notes.extend(self.policy.worktree_note(has_mounts));
        if let Some(worktree) = self.policy.worktree_briefing(has_mounts) {
            self.add_to_briefing(&worktree);
        }
    }

    fn add_to_briefing(&mut self, paragraph: &str) {
        self.briefing = format!("{}\n\n{paragraph}", self.briefing).trim().to_owned();
    }

    fn note_what_was_not_passed_on(&mut self) {
        let title = self.cli.agent.title();
        if self.effort.is_some() {
            self.notes.push(format!("Cempala cannot set {title}'s effort, so effort was ignored."));
        }
        if !self.images.is_empty() {
            self.notes.push(format!("Cempala cannot give {title} images, so it did not see the attachments."));
        }
        if !self.left_out.is_empty() {
            self.notes.push(format!("Left out, as they could act outside the sandbox: {}.", self.left_out.join("; ")));
        }
    }

    /// Cempala's own sandbox, with what every CLI needs in it.
    fn own_sandbox(&mut self) -> Option<Sandbox> {
        let Some(Kind::Own(mechanism)) = self.kind else { return None };
        let Self { spec, cli, options, .. } = *self;
        let helper = Helper::of(options)?;
        let mut sandbox = Sandbox::new(mechanism, self.policy.clone(), spec.run_dir, &cli.path, helper, options);
        cli.installation(options).iter().for_each(|path| sandbox.show(path));
        sandbox.program_view().replace(self.staging.private(), self.staging.private());
        for (name, value) in self.env.withheld() {
            sandbox.set_command_variable(name, Some(value));
        }
        // The notebook is out of the CLI's reach, so its server runs outside.
        if let Some(server) = self.server.take() {
            self.server = Some(sandbox.add_outside_command("cempala", vec![server.into()], spec.cwd));
        }
        Some(sandbox)
    }

    pub fn add<S: Into<String>>(&mut self, args: impl IntoIterator<Item = S>) {
        self.args.extend(args.into_iter().map(Into::into));
    }

    pub fn add_option(&mut self, flag: &str, value: Option<&str>) {
        if let Some(value) = value {
            self.add([flag, value]);
        }
    }

    /// Adds the flag that names the model, if one was chosen.
    pub fn add_model(&mut self, flag: &str) {
        let model = self.model.clone();
        self.add_option(flag, model.as_deref());
    }

    /// For a plan that passes it on.
    pub fn take_effort(&mut self) -> Option<String> {
        self.effort.take()
    }

    /// For a plan that passes them on.
    pub fn take_images(&mut self) -> &'a [Image] {
        std::mem::take(&mut self.images)
    }

    /// Takes the images, and gives the paths of copies that the CLI can read.
    pub fn stage_images(&mut self) -> Vec<Utf8PathBuf> {
        let mut paths = Vec::new();
        for (index, image) in self.take_images().iter().enumerate() {
            let name = format!("image-{}.{}", index + 1, image.format);
            paths.push(self.staging.add(&name, RunFile::Base64(image.base64.clone())));
        }
        paths
    }

    /// Makes the run `partial`, and says why.
    pub fn weaken(&mut self, reason: String) {
        self.is_weakened = true;
        self.notes.push(format!("Only partly sandboxed. {reason}"));
    }

    /// Names settings in a file that the run goes without.
    pub fn leave_out(&mut self, names: impl IntoIterator<Item = impl AsRef<str>>, file: &Utf8Path) {
        const MOST_NAMES: usize = 12;
        let names: Vec<_> = names.into_iter().take(MOST_NAMES).map(|name| format!("{:.60?}", name.as_ref())).collect();
        if !names.is_empty() {
            self.left_out.push(format!("{} in {file}", names.join(", ")));
        }
    }

    /// By Cempala's sandbox, or by the CLI's own.
    pub fn is_sandboxed(&self) -> bool {
        self.kind.is_some()
    }

    pub fn is_in_cempalas_sandbox(&self) -> bool {
        matches!(self.kind, Some(Kind::Own(_)))
    }

    /// The variables that make a Cempala server this worker's.
    pub fn worker_variables(&self) -> serde_json::Value {
        serde_json::json!({TASK_VARIABLE: self.spec.task_id, STATE_VARIABLE: self.options.state_dir})
    }
}

pub(super) fn policy(spec: &RunSpec, run_paths: &RunPaths, config: &AgentsConfig, options: &Options) -> Policy {
    let worktree = Sharing::of(spec.cwd, options);
    let mut readable = vec![run_paths.project().to_owned()];
    readable.extend_from_slice(spec.readable);
    if let Some(worktree) = &worktree {
        readable.extend(worktree.borrowed.iter().filter(|objects| objects.is_dir()).cloned());
    }
    let writable: Vec<Utf8PathBuf> = run_paths.writable().into_iter().map(Utf8Path::to_owned).collect();
    let settings_in = |folder: &Utf8PathBuf| {
        let known = of_every_agent(|profile| profile.project_settings).map(|name| folder.join(name));
        let added = configured::project_settings(config.own_folders()).map(|name| folder.join(name));
        known.chain(added).collect::<BTreeSet<_>>()
    };
    Policy {
        cwd: spec.cwd.to_owned(),
        readable,
        worktree,
        protected: writable.iter().flat_map(settings_in).collect(),
        writable,
        hidden: run_paths.hidden().to_vec(),
        programs_own: Vec::new(),
        allow_network: spec.allow_network,
        hidden_variables: of_every_agent(|profile| profile.secret_variables).map(str::to_owned).collect(),
        passed_variables: config.pass_variables.clone(),
    }
}
