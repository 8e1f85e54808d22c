//! Who reviews, where the caller names nobody.

use crate::config::Config;
use crate::{Agent, Enforcement, Error, Options, Result, agents};

/// The config's, or else one installed agent other than the caller. The change's `author` is the last choice.
pub(crate) fn by_default(caller: &str, author: Option<&str>, config: &Config, options: &Options) -> Result<Vec<Agent>> {
    if !config.reviewers.is_empty() {
        let mut reviewers = Vec::new();
        for agent in &config.reviewers {
            if !reviewers.contains(agent) {
                reviewers.push(*agent);
            }
        }
        return Ok(reviewers);
    }
    let others = config.agents.all().filter(|agent| agent.as_str() != caller);
    let installed = others.filter(|agent| agents::locate(*agent, options, &config.agents).is_some());
    let drawbacks = |agent: &Agent| {
        let is_author = Some(agent.as_str()) == author;
        let may_run_unrestricted = agent.profile().without_sandbox.label == Enforcement::NotEnforceable;
        (is_author, may_run_unrestricted)
    };
    let best = installed.min_by_key(drawbacks).ok_or_else(|| {
        Error::invalid_input("no other agent is installed to review this; name the reviewers, or see `cempala doctor`")
    })?;
    Ok(vec![best])
}
