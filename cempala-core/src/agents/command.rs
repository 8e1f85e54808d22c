//! A plain shell command, such as a task's check, in the sandbox that an agent with the same terms would get.

use std::io;

use camino::{Utf8Path, Utf8PathBuf};

use super::cache::Cache;
use super::environment::Environment;
use super::run_paths::RunPaths;
use super::{AgentsConfig, Launch, RunSpec, Staging, draft, locate, prove};
use crate::sandbox::{self, Bench, Helper, Kind, Policy, Proof, Sandbox, quote};
use crate::written::Written;
use crate::{Enforcement, Options};

/// The error says why no sandbox can hold it. It is then not run at all.
pub(crate) fn plan(command: &str, spec: &RunSpec, options: &Options, config: &AgentsConfig) -> Result<Launch, String> {
    let proof = best_sandbox(options)?;
    if config.require_sandbox && proof.access_label() != Enforcement::Sandboxed {
        return Err(format!("require_sandbox is set. {}", proof.shortfall().unwrap_or_default()));
    }
    let policy = draft::policy(spec, &RunPaths::new(spec), config, options);
    let recorded = Written::record(options, policy.writable.iter().map(Utf8PathBuf::as_path));
    recorded.map_err(|cause| format!("cannot write to {}: {cause}", Written::path(options)))?;
    let mut launch = confine(proof.kind(), command, policy, spec, options).map_err(|cause| cause.to_string())?;
    launch.network = proof.network_label();
    launch.access = proof.access_label();
    Ok(launch)
}

fn confine(kind: Kind, command: &str, policy: Policy, spec: &RunSpec, options: &Options) -> io::Result<Launch> {
    let path = locate::host_path(options);
    let untrusted = Written::load(options).and([spec.cwd]);
    let mut env = Environment::for_program(options, &untrusted, &locate::trusted(&path, &untrusted));
    env.mark_as_part_of(spec, options);
    let script = format!("exec 2>&1\n{command}");
    let mut staging = Staging::new(spec);
    let confined = match (kind, Helper::of(options)) {
        (Kind::Own(mechanism), Some(helper)) => {
            let mut sandbox = Sandbox::new(mechanism, policy, spec.run_dir, &path, helper, options);
            env.withheld().iter().for_each(|(name, value)| sandbox.set_command_variable(name, Some(value)));
            let enter = format!("exec {} {} -c \"$0\"", sandbox.way_in(), quote(sandbox.shell().as_str()));
            sandbox.confine(["/bin/sh", "-c", &enter, &script].map(str::to_owned).into(), options)
        }
        (Kind::Seatbelt, _) => {
            let secrets = env.secrets(&policy);
            env.remove(&secrets.iter().map(String::as_str).collect::<Vec<_>>());
            let scratch = staging.add_scratch(spec, options);
            sandbox::seatbelt::confine(&script, policy, &path, &scratch, options)
        }
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    confined.variables.iter().for_each(|(name, value)| env.set(name, value));
    let mut words = confined.words.into_iter();
    Ok(Launch {
        program: words.next().unwrap_or_default().into(),
        args: words.collect(),
        env: env.into_pairs(),
        stdin: String::new(),
        reads_messages: false,
        work_request: None,
        staging,
        sandbox: Some(confined.setup),
        network: Enforcement::NotEnforceable,
        access: Enforcement::NotEnforceable,
        notes: Vec::new(),
    })
}

/// The same probes as for a CLI, with no CLI and no model.
pub(super) fn best_sandbox(options: &Options) -> Result<Proof, String> {
    let kinds = if cfg!(target_os = "macos") { vec![Kind::Seatbelt] } else { prove::own_kinds(options) };
    if kinds.is_empty() {
        return Err("there is no sandbox for a command here, and Cempala runs none unconfined.".into());
    }
    Cache::Use.remember(options, ("command", &kinds, prove::machine(options)), |folder| {
        let mut causes = Vec::new();
        for (number, &kind) in kinds.iter().enumerate() {
            match try_one(kind, options, &folder.join(number.to_string())) {
                Ok(proof) => return Ok(proof),
                Err(cause) => causes.push(format!("With {kind}, {cause}.")),
            }
        }
        Err(format!("no sandbox holds a command here, and Cempala runs none unconfined. {}", causes.join(" ")))
    })
}

fn try_one(kind: Kind, user: &Options, folder: &Utf8Path) -> io::Result<Proof> {
    let path = locate::trusted(&locate::host_path(user), &Written::load(user));
    let bench = Bench::new(folder, &path, user)?;
    let trial = prove::Trial::new(&bench, &[])?;
    let spec = trial.spec(prove::COMMAND_PATIENCE);
    let policy = draft::policy(&spec, &RunPaths::new(&spec), &AgentsConfig::default(), &bench.options);
    let launch = confine(kind, Bench::COMMAND, policy, &spec, &bench.options)?;
    let ending = trial.run(kind, None, &launch, &spec);
    ending.proof.map_err(|cause| match ending.failure {
        Some(failure) => io::Error::other(format!("Cempala {failure}")),
        None => io::Error::other(cause),
    })
}
