//! The format of the `apply_patch` tool, which Codex and OpenCode share.

const HEADINGS: [&str; 4] = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

/// Every file that a patch adds, changes or deletes, and both ends of a move.
pub(crate) fn files(patch: &str) -> Vec<String> {
    let named = |line: &str| HEADINGS.iter().find_map(|heading| Some(line.trim().strip_prefix(heading)?.trim().into()));
    patch.lines().filter_map(named).collect()
}
