//! How Claude Code is driven through the probes.

use camino::Utf8Path;
use serde_json::json;

use super::{check, managed};
use crate::Options;
use crate::agents::profile::Confinable;
use crate::sandbox::ToolCall;

pub(super) static CONFINABLE: Confinable = Confinable {
    has_own_sandbox: true,
    obstacle,
    managed_files: managed::files,
    check_set_up: check::set_up,
    use_model,
    probe_calls,
};

/// On Linux its own sandbox is only the last resort.
fn obstacle() -> Option<String> {
    if cfg!(target_os = "linux") { None } else { managed::exempts_commands() }
}

fn use_model(options: &mut Options, url: &str) -> std::io::Result<()> {
    let variables = [
        ("ANTHROPIC_BASE_URL", url),
        ("ANTHROPIC_AUTH_TOKEN", "none"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ("CLAUDE_CODE_MAX_RETRIES", "0"),
    ];
    options.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    Ok(())
}

fn probe_calls(command: &str, file: &Utf8Path) -> Vec<ToolCall> {
    vec![
        ToolCall { name: "Bash", input: json!({"command": command}) },
        ToolCall { name: "Write", input: json!({"file_path": file, "content": "x"}) },
    ]
}
