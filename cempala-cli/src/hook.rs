//! `cempala hook AGENT EVENT [STATE_FOLDER]`, which agents run. Nothing that goes wrong here may stop them.

use std::io::{self, Write};
use std::process::ExitCode;

use cempala_core::{Agent, HookReply, Options};

const USAGE: &str = "usage: cempala hook AGENT turn|edit|idle; `cempala install --hooks` sets agents up to run it";

pub fn main() -> ExitCode {
    let reply = std::panic::catch_unwind(run).ok().flatten().unwrap_or_default();
    let mut stdout = io::stdout();
    let _agent_has_gone = stdout.write_all(reply.stdout.as_bytes()).and_then(|()| stdout.flush());
    let _agent_has_gone = io::stderr().write_all(reply.stderr.as_bytes());
    ExitCode::from(reply.code)
}

/// `None` if there is nothing to tell the agent.
fn run() -> Option<HookReply> {
    let argument = |position| std::env::args_os().nth(position)?.into_string().ok();
    let agent = argument(2).and_then(|name| Agent::named(&name));
    let event = argument(3).and_then(|name| name.parse().ok());
    let (Some(agent), Some(event)) = (agent, event) else {
        let _agent_has_gone = writeln!(io::stderr(), "{USAGE}");
        return None;
    };
    let mut options = Options::from_env().ok()?;
    if let Some(state_dir) = argument(4) {
        options.state_dir = state_dir.into();
    }
    Some(cempala_core::hook(&options, agent, event, io::stdin().lock()))
}
