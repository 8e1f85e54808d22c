//! The wildcards in OpenCode's config.

use camino::{Utf8Path, Utf8PathBuf};
use gix_ignore::glob::wildmatch;

use crate::agents::settings;
use crate::files;

pub(super) fn matches(pattern: &str, name: &str) -> bool {
    wildmatch(pattern.into(), name.into(), wildmatch::Mode::empty())
}

/// The files that a pattern such as `docs/**/*.md` names from a folder. None is sought or found outside `within`.
pub(super) fn files(folder: &Utf8Path, pattern: &str, within: &Utf8Path) -> Vec<Utf8PathBuf> {
    let is_within = |path: &Utf8Path| files::resolve(path).starts_with(within);
    let mut found = vec![folder.to_owned()];
    let every_file = pattern.ends_with("**").then_some("*");
    for part in Utf8Path::new(pattern).iter().chain(every_file) {
        if !part.contains(['*', '?', '[']) {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        found.retain(|folder| is_within(folder));
        found = if part == "**" {
            found.into_iter().flat_map(with_subfolders).collect()
        } else {
            let entries = found.iter().flat_map(|folder| settings::entries(folder));
            entries.filter(|path| matches(part, path.file_name().unwrap_or_default())).collect()
        };
        // Links can lead to one folder by many ways.
        found = found.iter().map(|path| files::resolve(path)).collect();
        found.sort();
        found.dedup();
    }
    found.retain(|path| path.is_file() && is_within(path));
    found
}

fn with_subfolders(top: Utf8PathBuf) -> Vec<Utf8PathBuf> {
    let is_searched = |path: &Utf8PathBuf| {
        path.is_dir() && !path.is_symlink() && !path.ends_with(".git") && !path.ends_with("node_modules")
    };
    let mut found = Vec::new();
    let mut waiting = vec![top];
    while let Some(folder) = waiting.pop() {
        waiting.extend(settings::entries(&folder).into_iter().filter(is_searched));
        found.push(folder);
    }
    found
}
