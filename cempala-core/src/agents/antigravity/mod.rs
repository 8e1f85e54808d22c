//! Antigravity. This follows the vendor's changelog and others' reports: it has not met the real CLI.

mod hooks;
mod output;
pub(super) mod profile;
pub(super) mod registration;

use serde_json::json;

pub(super) use output::Output;

use super::Draft;
use crate::Access;

pub(super) fn plan(draft: &mut Draft) {
    let spec = draft.spec;
    draft.add(["--input-format", "stream-json", "--output-format", "stream-json"]);
    let mut content = spec.prompt.to_owned();
    if spec.access == Access::Write {
        draft.add(["--mode", "accept-edits", "--disable-slash-commands"]);
    } else {
        // Plan mode is itself a slash command, so those stay on, and the prompt must not look like one.
        draft.add(["--mode", "plan"]);
        if content.trim_start().starts_with('/') {
            content.insert_str(0, "The task:\n");
        }
    }
    // Without `--add-dir`, files land in its own scratch folder.
    draft.add(["--add-dir", spec.cwd.as_str(), "--sandbox"]);
    // Older releases stop after five minutes. Cempala's own deadline comes first.
    draft.add(["--print-timeout", &format!("{}s", spec.timeout.as_secs().saturating_add(60))]);
    draft.add_option("--conversation", spec.conversation);
    draft.add_model("--model");
    // It takes no system text, so the briefing follows the prompt.
    if !draft.briefing.is_empty() {
        content = format!("{content}\n\n{}", draft.briefing);
    }
    draft.stdin = format!("{}\n", json!({"event": "user", "message": {"content": content}}));
}
