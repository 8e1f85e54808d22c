//! The variables that must get from the user's shell, through a calling agent, to the agents that Cempala starts.

use std::collections::BTreeSet;

use super::of_every_agent;
use crate::Options;
use crate::options::STATE_VARIABLE;

/// What every agent needs to find its files and to reach its provider.
const SHARED_VARIABLES: &[&str] = &[
    STATE_VARIABLE,
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "ALL_PROXY",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "AWS_*",
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_CONFIG_FILE",
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_REGION",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_SHARED_CREDENTIALS_FILE",
    "CLOUDSDK_CONFIG",
    "GCLOUD_PROJECT",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CLOUD_LOCATION",
    "GOOGLE_CLOUD_PROJECT",
];

/// Without these, an agent that Cempala starts would miss a provider that is set in the shell, and fall back on a
/// personal sign-in. Keys go too, or that sign-in would go to a gateway.
pub(super) fn needed(options: &Options) -> BTreeSet<String> {
    let movers = of_every_agent(|profile| profile.moved_by).map(|(variable, _)| variable);
    let providers = of_every_agent(|profile| profile.provider_variables);
    let mut names = BTreeSet::new();
    for pattern in SHARED_VARIABLES.iter().copied().chain(movers).chain(providers) {
        if let Some(start) = pattern.strip_suffix('*') {
            // A caller takes only whole names, so a pattern stands for those that are set now.
            let set = options.env.keys().filter_map(|name| name.to_str());
            names.extend(set.filter(|name| name.starts_with(start)).map(str::to_owned));
        } else {
            names.insert(pattern.to_owned());
        }
    }
    names
}
