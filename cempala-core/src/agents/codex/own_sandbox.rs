//! Codex in its own sandbox: on macOS, and where Cempala's cannot be made. Only this run knows its profile's name.

use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::{denied_paths, folder, set};
use crate::agents::{Draft, settings};
use crate::{Access, text};

/// What the sandbox mounts in the project, so that no command can create these.
const PLACEHOLDERS: &[&str] = &[".agents", ".aws", ".codex", ".git"];

pub(super) fn confine(draft: &mut Draft, user: &Value, projects: &[Utf8PathBuf]) {
    let spec = draft.spec;
    let scratch = draft.staging.add_scratch(spec, draft.options);
    for folder in draft.boundary.writable() {
        draft.staging.expect_litter(folder, PLACEHOLDERS, draft.options);
    }
    draft.env.set("TMPDIR", &scratch);
    let boundary = &draft.boundary;
    let mut files = json!({});
    let own = folder(draft.options);
    let needed = ["tmp/arg0", "skills"].map(|name| own.join(name));
    for path in boundary.exceptions(needed.into_iter().chain(draft.cli.installation(draft.options))) {
        files[path.as_str()] = json!("read");
    }
    // `:workspace` would also open all of /tmp. Codex keeps `.git` and `.codex` read-only in any writable folder.
    for path in boundary.writable().into_iter().skip(1).chain([scratch.as_path()]) {
        files[path.as_str()] = json!("write");
    }
    // Not by its name, which Codex could take for a pattern.
    files[":workspace_roots"] = json!({".": if spec.access == Access::Write { "write" } else { "read" }});
    for path in boundary.hidden() {
        files[path.as_str()] = json!("deny");
    }
    settings::merge(&mut files, denied_paths(user, projects));
    let name = text::unique_name();
    let profile = json!({"extends": ":read-only", "network": {"enabled": spec.allow_network}, "filesystem": files});
    set(draft, "default_permissions", json!(name));
    set(draft, &format!("permissions.{name}"), profile);
}
