//! Who reviews, where the caller names nobody.

use crate::config::Config;
use crate::{Agent, Enforcement, Error, Options, Result, agents};

/// The config's, or else one installed agent other than the caller. The change's `author` is the last choice.
pub(crate) fn by_default(caller: &str, author: Option<&str>, config: &Config, options: &Options) -> Result<Vec<Agent>> {
    if !config.reviewers.is_empty() {
        let is_first_mention = |(at, agent): &(usize, &Agent)| !config.reviewers[..*at].contains(agent);
        return Ok(config.reviewers.iter().enumerate().filter(is_first_mention).map(|(_, agent)| *agent).collect());
    }
    let others = config.agents.all().filter(|agent| agent.as_str() != caller);
    let installed = others.filter(|agent| agents::locate(*agent, options, &config.agents).is_some());
    let drawbacks = |agent: &Agent| {
        (Some(agent.as_str()) == author, agent.profile().without_sandbox.0 == Enforcement::NotEnforceable)
    };
    let best = installed.min_by_key(drawbacks).ok_or_else(|| {
        Error::invalid_input("no other agent is installed to review this; name the reviewers, or see `cempala doctor`")
    })?;
    Ok(vec![best])
}
