//! Which folders a scan passes over: those that a tool can make again, and large ones that git ignores.

use std::path::Path;

const MOST_ENTRIES: usize = 1000;
const MOST_BYTES: u64 = 64 << 20;

const NEVER_SOURCE: [&str; 2] = ["node_modules", "__pycache__"];
/// By convention a cache holds the first, and a Python environment the second.
const MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];
const USUAL_OUTPUT: [&str; 16] = [
    ".cache",
    ".gradle",
    ".mypy_cache",
    ".next",
    ".nuxt",
    ".pytest_cache",
    ".ruff_cache",
    ".svelte-kit",
    ".tox",
    ".turbo",
    "build",
    "coverage",
    "dist",
    "obj",
    "out",
    "target",
];

/// For a folder that no ignore rule speaks of.
pub(super) fn is_surely_generated(folder: &Path) -> bool {
    is_named(folder, &NEVER_SOURCE) || MARKS.iter().any(|mark| folder.join(mark).exists())
}

/// For a folder that git ignores.
pub(super) fn is_likely_generated(folder: &Path) -> bool {
    is_named(folder, &USUAL_OUTPUT) || is_surely_generated(folder)
}

fn is_named(folder: &Path, names: &[&str]) -> bool {
    folder.file_name().is_some_and(|own| names.iter().any(|name| own == *name))
}

pub(super) fn is_small(folder: &Path) -> bool {
    let mut waiting = vec![folder.to_owned()];
    let mut entries = 0;
    let mut bytes = 0_u64;
    while let Some(folder) = waiting.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let Ok(metadata) = entry.metadata() else { continue };
            if metadata.is_dir() {
                waiting.push(entry.path());
            } else {
                bytes = bytes.saturating_add(metadata.len());
            }
            entries += 1;
            if entries > MOST_ENTRIES || bytes > MOST_BYTES {
                return false;
            }
        }
    }
    true
}
