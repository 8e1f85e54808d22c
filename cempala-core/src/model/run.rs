//! The terms of a run, and how it ended.

words! {
    /// What a run may do to its folder.
    #[derive(Default)]
    pub enum Access {
        /// Change files in the folder.
        #[default]
        Write = "write",
        /// Change nothing.
        ReadOnly = "read_only",
    }
}

words! {
    /// The guarantee that was applied to a run, never the one that was asked for. The strongest comes first.
    pub enum Enforcement {
        /// The operating system blocks it.
        Sandboxed = "sandboxed",
        /// The operating system blocks most of it. The task's `notes` say what is missing.
        Partial = "partial",
        /// The agent's tools for it were removed, but the operating system would not stop it.
        ToolsOnly = "tools_only",
        /// This agent gives Cempala no way to restrict it.
        NotEnforceable = "not_enforceable",
        /// It was asked for, so nothing blocks it.
        Allowed = "allowed",
    }
}

words! {
    /// Why a run failed. The task's `result` gives the details and the next step.
    pub enum Failure {
        /// The agent is signed out, or its credentials were refused.
        Auth = "auth",
        /// The provider's rate limit or budget was reached.
        Quota = "quota",
        /// The run passed its deadline.
        Timeout = "timeout",
        /// The agent was refused something it needed, and gave no answer.
        Denied = "denied",
        /// The run's supervisor died without recording an outcome.
        Lost = "lost",
        /// The agent's CLI is not installed, or could not be started.
        CliUnavailable = "cli_unavailable",
        /// A sandbox was required and could not be applied.
        SandboxUnavailable = "sandbox_unavailable",
        /// The agent reported an error of its own.
        AgentError = "agent_error",
        /// The task's `verify` command still failed after the last retry.
        Verify = "verify",
        /// The answer still did not fit `output_schema` after the last retry.
        OutputSchema = "output_schema",
    }
}

record! {
    /// What one probe saw in an agent's sandbox.
    pub struct ProbeResult {
        /// What it tried to do.
        pub probe: String,
        /// `works` for what must work; otherwise `stopped`, `not stopped` or `untested`.
        pub outcome: String,
    }
}

record! {
    /// What one run used.
    #[derive(Copy, Default)]
    pub struct Usage {
        /// Tokens sent to the model, cached ones included.
        pub input_tokens: u64,
        /// The part of `input_tokens` that was read from the provider's cache.
        pub cached_input_tokens: u64,
        /// Tokens that the model wrote.
        pub output_tokens: u64,
        /// The cost in US dollars, where the CLI gives it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cost_usd: Option<f64>,
    }
}

impl Usage {
    /// The sum of those that are known.
    pub(crate) fn sum(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        match (first, second) {
            (Some(first), Some(second)) => Some(first.plus(second)),
            _ => first.or(second),
        }
    }

    pub(crate) fn plus(self, more: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(more.input_tokens),
            cached_input_tokens: self.cached_input_tokens.saturating_add(more.cached_input_tokens),
            output_tokens: self.output_tokens.saturating_add(more.output_tokens),
            cost_usd: [self.cost_usd, more.cost_usd].into_iter().flatten().reduce(|sum, cost| sum + cost),
        }
    }
}
