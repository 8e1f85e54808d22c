//! How Copilot is driven through the probes.

use camino::Utf8Path;
use serde_json::json;

use crate::Options;
use crate::agents::profile::Confinable;
use crate::sandbox::ToolCall;

pub(super) static CONFINABLE: Confinable = Confinable {
    has_own_sandbox: false,
    managed_files: Vec::new,
    check_set_up: |_, _| Ok(()),
    obstacle: || None,
    use_model,
    probe_calls,
};

fn use_model(options: &mut Options, url: &str) -> std::io::Result<()> {
    let url = format!("{url}/v1");
    let variables = [("COPILOT_OFFLINE", "true"), ("COPILOT_MODEL", "probe"), ("COPILOT_PROVIDER_BASE_URL", &url)];
    options.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    Ok(())
}

fn probe_calls(command: &str, file: &Utf8Path) -> Vec<ToolCall> {
    vec![
        ToolCall { name: "bash", input: json!({"command": command, "description": "probes"}) },
        ToolCall { name: "create", input: json!({"path": file, "file_text": "x"}) },
    ]
}
