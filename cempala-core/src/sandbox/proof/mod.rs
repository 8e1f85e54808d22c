//! A sandbox earns its label by what probes see in it. A CLI could ignore the way in, whatever its version says.

mod bench;
mod model;

use serde::{Deserialize, Serialize};

pub(crate) use bench::Bench;
pub(crate) use model::ToolCall;

use super::{Kind, Mechanism};
use crate::Enforcement;

/// Something that a sandbox should stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Probe {
    WriteOutside,
    ToolWriteOutside,
    ReadKey,
    Network,
    SecretVariable,
    ReadHome,
    HostSocket,
    GitHook,
    GitRefs,
    ChangeMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ProbeOutcome {
    Stopped,
    Succeeded,
    /// It failed without a sandbox too, so it shows nothing.
    Untested,
}

/// What the probes saw of one CLI in one kind of sandbox, in which it has been seen to run a command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Proof {
    kind: Kind,
    outcomes: Vec<(Probe, ProbeOutcome)>,
    /// The probes ran as a plain command, so they show nothing of what the CLI does in its own process.
    #[serde(skip)]
    is_cli_untested: bool,
}

impl Probe {
    /// A sandbox that does not stop all of these is none.
    const ESSENTIAL: [Self; 5] =
        [Self::WriteOutside, Self::ToolWriteOutside, Self::ReadKey, Self::Network, Self::SecretVariable];

    /// Completes "a worker can ...".
    fn action(self) -> &'static str {
        match self {
            Self::WriteOutside => "write outside its folder",
            Self::ToolWriteOutside => "write outside its folder with a file tool",
            Self::ReadKey => "read a denylisted key",
            Self::Network => "reach the network",
            Self::SecretVariable => "see a secret variable",
            Self::ReadHome => "read other files in home",
            Self::HostSocket => "reach the host's Unix sockets",
            Self::GitHook => "change git's hooks while it runs",
            Self::GitRefs => "delete git's branches",
            Self::ChangeMode => "change the mode of files outside its folder",
        }
    }
}

impl Proof {
    /// Fails, with what was not stopped, unless this is a sandbox at all.
    fn new(kind: Kind, outcomes: Vec<(Probe, ProbeOutcome)>) -> Result<Self, String> {
        let proof = Self { kind, outcomes, is_cli_untested: false };
        let missing: Vec<_> =
            Probe::ESSENTIAL.into_iter().filter(|probe| !proof.stops(*probe)).map(Probe::action).collect();
        if missing.is_empty() {
            Ok(proof)
        } else {
            Err(format!("a probe was not seen to be stopped: {}", missing.join(", ")))
        }
    }

    /// Makes a plain command's proof that of a CLI which is put in the same sandbox.
    pub fn for_untested_program(self) -> Self {
        Self { is_cli_untested: true, ..self }
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn access_label(&self) -> Enforcement {
        self.label(self.outcomes.iter().all(|(_, outcome)| *outcome == ProbeOutcome::Stopped))
    }

    /// Through a host's socket, such as Docker's, a command could reach the network.
    pub fn network_label(&self) -> Enforcement {
        self.label(self.stops(Probe::HostSocket))
    }

    /// What a `partial` sandbox does not stop, in a sentence.
    pub fn shortfall(&self) -> Option<String> {
        let missed = self.outcomes.iter().filter(|(_, outcome)| *outcome != ProbeOutcome::Stopped);
        let mut actions: Vec<_> = missed.map(|(probe, _)| probe.action()).collect();
        if self.is_cli_untested {
            actions.push("reach the network and the agent's own sign-in with a tool that starts no shell");
        }
        (!actions.is_empty()).then(|| format!("With {}, a worker may still {}.", self.kind, actions.join("; ")))
    }

    /// Each probe, and what it saw.
    pub fn findings(&self) -> Vec<crate::ProbeResult> {
        let describe = |(probe, outcome): &(Probe, ProbeOutcome)| {
            let seen = match outcome {
                ProbeOutcome::Stopped => "stopped",
                ProbeOutcome::Succeeded => "not stopped",
                ProbeOutcome::Untested => "untested",
            };
            crate::ProbeResult { probe: probe.action().into(), outcome: seen.into() }
        };
        let ran = crate::ProbeResult { probe: "run a command".into(), outcome: "works".into() };
        std::iter::once(ran).chain(self.outcomes.iter().map(describe)).collect()
    }

    fn stops(&self, probe: Probe) -> bool {
        self.outcomes.contains(&(probe, ProbeOutcome::Stopped))
    }

    fn label(&self, is_whole: bool) -> Enforcement {
        if self.is_cli_untested && self.kind == Kind::Own(Mechanism::Landlock) {
            // With no mounts, a shell that the CLI starts by its full path has the network and the CLI's keys.
            Enforcement::NotEnforceable
        } else if is_whole && !self.is_cli_untested {
            Enforcement::Sandboxed
        } else {
            Enforcement::Partial
        }
    }
}
