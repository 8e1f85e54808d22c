//! How OpenCode is driven through the probes.

use camino::Utf8Path;
use serde_json::json;

use crate::Options;
use crate::agents::profile::Confinable;
use crate::sandbox::ToolCall;

// An administrator's `shell` setting would outrank Cempala's, but the probes see that.
pub(super) static CONFINABLE: Confinable = Confinable {
    has_own_sandbox: false,
    managed_files: Vec::new,
    check_set_up: |_, _| Ok(()),
    obstacle: || None,
    use_model,
    probe_calls,
};

/// Without these it would fetch models, plugins and updates.
const OFFLINE: [&str; 4] = [
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS",
    "OPENCODE_DISABLE_MODELS_FETCH",
    "npm_config_offline",
];

fn use_model(options: &mut Options, url: &str) -> std::io::Result<()> {
    let provider = json!({"options": {"baseURL": format!("{url}/v1"), "apiKey": "none"}, "models": {"probe": {}}});
    let config = json!({"model": "anthropic/probe", "provider": {"anthropic": provider}});
    options.env.insert("OPENCODE_CONFIG_CONTENT".into(), config.to_string().into());
    options.env.extend(OFFLINE.map(|name| (name.into(), "true".into())));
    Ok(())
}

fn probe_calls(command: &str, file: &Utf8Path) -> Vec<ToolCall> {
    vec![
        ToolCall { name: "bash", input: json!({"command": command, "description": "probes"}) },
        ToolCall { name: "write", input: json!({"filePath": file, "content": "x"}) },
    ]
}
