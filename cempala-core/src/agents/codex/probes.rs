//! How Codex is driven through the probes.

use camino::Utf8Path;
use serde_json::json;

use crate::Options;
use crate::agents::profile::Confinable;
use crate::files;
use crate::sandbox::ToolCall;

pub(super) static CONFINABLE: Confinable = Confinable {
    has_own_sandbox: true,
    obstacle: || None,
    managed_files: super::config::managed_files,
    check_set_up: super::check::set_up,
    use_model,
    probe_calls,
};

fn use_model(options: &mut Options, url: &str) -> std::io::Result<()> {
    let config = format!(
        r#"model = "probe"
model_provider = "probe"
analytics.enabled = false
model_providers.probe = {{ name = "probe", base_url = "{url}/v1", request_max_retries = 0, stream_max_retries = 0 }}
"#
    );
    let folder = super::folder(options);
    files::create_private_dir(&folder)?;
    std::fs::write(folder.join("config.toml"), config)
}

/// Codex takes a command that starts with `apply_patch` for a call of that tool, and starts no shell for it.
fn probe_calls(command: &str, file: &Utf8Path) -> Vec<ToolCall> {
    let patch = format!("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {file}\n+x\n*** End Patch\nEOF");
    let call =
        |command: &str| ToolCall { name: "exec_command", input: json!({"cmd": command, "yield_time_ms": 30_000}) };
    vec![call(command), call(&patch)]
}
