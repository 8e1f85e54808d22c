//! When an agent's hook runs, and what it gives back.

words! {
    /// When a hook runs.
    pub enum HookEvent {
        /// A turn begins. The hook adds what waits for the session.
        Turn = "turn",
        /// A tool is about to change files. The hook refuses if another session has reserved one.
        Edit = "edit",
        /// The session has fallen idle. The hook runs in the background until it wakes the session, or need not.
        Idle = "idle",
    }
}

/// What a hook's process has to print and return. The default lets the agent go on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HookReply {
    /// For standard output.
    pub stdout: String,
    /// For standard error.
    pub stderr: String,
    /// The exit code.
    pub code: u8,
}

impl HookReply {
    pub(crate) fn printing(json: &serde_json::Value) -> Self {
        Self { stdout: json.to_string(), ..Self::default() }
    }
}
