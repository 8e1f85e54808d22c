//! Codex's rules for commands. One that allows a command also takes it out of Codex's own sandbox.

use camino::{Utf8Path, Utf8PathBuf};

use crate::agents::{Draft, settings};

/// Rule files are Starlark programs, so they are filtered by giving them another function to call.
const FILTER: &str = r#"def restricting_rule(pattern, decision = "allow", **rest):
    if decision != "allow":
        prefix_rule(pattern = pattern, decision = decision, **rest)
"#;

/// The user's and the project's rule files that forbid something, with their allow rules taken out.
pub(super) fn restricting(draft: &Draft, own: &Utf8Path, projects: &[Utf8PathBuf]) -> Vec<String> {
    let rules_in = |folder: &Utf8Path| settings::entries(&folder.join("rules"));
    let of_projects =
        projects.iter().flat_map(|project| rules_in(project)).filter(|file| draft.run_paths.may_read(file));
    let files = rules_in(own).into_iter().chain(of_projects).filter(|file| file.extension() == Some("rules"));
    let texts = files.filter_map(|file| settings::text(&file));
    let restricting = texts.filter(|text| text.contains("forbidden") || text.contains("prompt"));
    restricting.map(|text| format!("{FILTER}\n{}", text.replace("prefix_rule", "restricting_rule"))).collect()
}

/// For a run in Codex's own sandbox, where no flag drops the allow rules alone.
pub(super) fn ignore(draft: &mut Draft, own: &Utf8Path, projects: &[Utf8PathBuf]) {
    if !restricting(draft, own, projects).is_empty() {
        let note = "Codex's `forbidden` rules were not applied: in its own sandbox they cannot be parted from its \
                    allow rules, which would let commands out.";
        draft.notes.push(note.into());
    }
    draft.add(["--ignore-rules"]);
}
