//! What `doctor` takes and reports.

use crate::{Agent, Enforcement, ProbeResult};

request! {
    /// The arguments of [`Cempala::doctor`](crate::Cempala::doctor).
    #[derive(Default)]
    pub struct DoctorRequest {
        required {}
        optional {
            /// Also hand each agent a tiny read-only task, which uses the user's accounts.
            live: bool,
        }
    }
}

words! {
    /// How much a finding matters.
    pub enum Health {
        /// Nothing to do.
        Good = "good",
        /// It works, but perhaps not as the user expects.
        Warning = "warning",
        /// It does not work.
        Fault = "fault",
    }
}

record! {
    /// The outcome of one check.
    pub struct Finding {
        /// `binary`, `path`, `config` or `notebook`; for an agent `cli`, `registration`, `hooks`, `sandbox`,
        /// `settings`, `key` or `live`.
        pub topic: String,
        /// How much it matters.
        pub health: Health,
        /// What was found.
        pub detail: String,
        /// The next step, unless `detail` ends with it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cure: Option<String>,
    }
}

record! {
    /// How one agent stands.
    pub struct AgentDiagnosis {
        /// Which agent.
        pub agent: Agent,
        /// Its CLI, if that was found.
        pub path: Option<String>,
        /// The CLI's version.
        pub version: Option<String>,
        /// Whether its config has a Cempala entry that can start.
        pub registered: bool,
        /// What would keep a run to its folder and off the network.
        pub enforcement: Option<Enforcement>,
        /// What each probe saw in that sandbox.
        pub probes: Vec<ProbeResult>,
        /// Each check.
        pub findings: Vec<Finding>,
    }
}

record! {
    /// How the installation and each agent stand.
    pub struct Diagnosis {
        /// No finding is a fault.
        pub healthy: bool,
        /// The checks of Cempala itself.
        pub findings: Vec<Finding>,
        /// Every agent, found or not.
        pub agents: Vec<AgentDiagnosis>,
    }
}

impl Finding {
    pub(crate) fn new(topic: &str, health: Health, detail: impl ToString) -> Self {
        Self { topic: topic.into(), health, detail: detail.to_string(), cure: None }
    }

    pub(crate) fn cured_by(self, cure: impl ToString) -> Self {
        Self { cure: Some(cure.to_string()), ..self }
    }
}

impl Diagnosis {
    pub(crate) fn new(findings: Vec<Finding>, agents: Vec<AgentDiagnosis>) -> Self {
        let mut all = findings.iter().chain(agents.iter().flat_map(|agent| &agent.findings));
        Self { healthy: all.all(|finding| finding.health != Health::Fault), findings, agents }
    }
}
