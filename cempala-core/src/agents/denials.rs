//! The deny rules in an agent's own settings, held for the commands that it runs in Cempala's sandbox.

use std::collections::BTreeMap;

use camino::{Utf8Path, Utf8PathBuf};
use gix_ignore::glob::{wildmatch, wildmatch::Mode};

use super::Draft;
use crate::sandbox::{Mechanism, Policy, Sandbox};
use crate::{files, text};

/// The part of a pattern that stands for any number of folders.
const ANY_DEPTH: &str = "**";
const MOST_NAMES: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Forbids {
    Reading,
    Changing,
}

pub(super) struct Denial {
    forbids: Forbids,
    /// The pattern up to its first wildcard, resolved.
    folder: Utf8PathBuf,
    /// The rest of it, part by part.
    parts: Vec<String>,
    /// The rule as the user would look for it, such as "`Read(.env)` in FILE".
    source: String,
}

/// How far one denial's pattern has matched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Progress {
    /// Its index among the denials.
    denial: usize,
    /// The index of the next part to match.
    part: usize,
}

impl Denial {
    /// `pattern` starts at `base`, unless it is absolute.
    pub fn new(forbids: Forbids, base: &Utf8Path, pattern: &str, source: String) -> Self {
        let mut folder = base.to_owned();
        let mut parts = Vec::new();
        for part in Utf8Path::new(pattern).iter() {
            if parts.is_empty() && (!part.contains(['*', '?', '[']) || folder.join(part).exists()) {
                folder.push(part);
            } else {
                parts.push(part.to_owned());
            }
        }
        // All that a folder holds is denied by denying the folder.
        parts.pop_if(|last| last == ANY_DEPTH);
        Self { forbids, folder: files::resolve(&folder), parts, source }
    }

    /// Of a rule such as `Read(./secrets/**)`, in which one leading `/` stands for `top`.
    pub fn of_rule(rule: &str, top: &Utf8Path, source: String, draft: &Draft) -> Option<Self> {
        let (tool, pattern) = rule.strip_suffix(')')?.split_once('(')?;
        let forbids = match tool {
            "Read" => Forbids::Reading,
            "Edit" => Forbids::Changing,
            _ => return None,
        };
        let denial = |base: &Utf8Path, pattern: &str| Some(Self::new(forbids, base, pattern, source));
        if let Some(below) = pattern.strip_prefix("//") {
            denial("/".into(), below)
        } else if let Some(below) = pattern.strip_prefix("~/") {
            denial(&draft.options.home, below)
        } else if let Some(below) = pattern.strip_prefix('/') {
            denial(top, below)
        } else if pattern.trim_end_matches("/**").trim_end_matches('/').contains('/') {
            denial(draft.spec.cwd, pattern)
        } else {
            // As in .gitignore, a lone name fits at any depth.
            denial(draft.spec.cwd, &format!("**/{pattern}"))
        }
    }
}

/// Notes what the rules take from the project, since a command that trips over it says only that a file is missing.
/// Without `sandbox`, the CLI's own is left to hold them.
pub(super) fn apply(denials: &[Denial], draft: &mut Draft, mut sandbox: Option<&mut Sandbox>) {
    let has_mounts = sandbox.as_ref().is_none_or(|sandbox| sandbox.mechanism() == Mechanism::Namespaces);
    for (denial, paths) in denials.iter().zip(find_matches(denials, &draft.policy)) {
        if let Some(sandbox) = &mut sandbox {
            for path in &paths {
                match denial.forbids {
                    Forbids::Reading => sandbox.deny_reading(path),
                    Forbids::Changing => sandbox.deny_writing(path),
                }
            }
        }
        let project = draft.run_paths.project();
        let names: Vec<_> = paths.iter().filter_map(|path| path.strip_prefix(project).ok()).collect();
        if !names.is_empty() {
            let writes = !draft.policy.writable.is_empty();
            draft.notes.extend(note(denial, &list(&names), has_mounts, writes));
        }
    }
}

fn note(denial: &Denial, listed: &str, has_mounts: bool, writes: bool) -> Option<String> {
    let source = &denial.source;
    match denial.forbids {
        Forbids::Reading if has_mounts || !writes => Some(format!("The rule {source} hid {listed} from commands.")),
        Forbids::Reading => Some(format!(
            "The rule {source} hid {listed} from commands. Without user namespaces, that also stops new files in the \
             folders above."
        )),
        Forbids::Changing if !writes => None,
        Forbids::Changing if has_mounts => Some(format!("The rule {source} kept {listed} from being changed.")),
        Forbids::Changing => Some(format!("Without user namespaces, the rule {source} did not hold for commands.")),
    }
}

/// Cempala's sandbox opens the network wholly or not at all.
pub(super) fn note_open_network(draft: &mut Draft, setting: &str) {
    if draft.spec.allow_network {
        draft.notes.push(format!("{setting} did not hold for commands: allow_network opens the whole network."));
    }
}

fn list(names: &[&Utf8Path]) -> String {
    let show = |name: &&Utf8Path| format!("{:?}", text::clip(Utf8Path::new(".").join(name).as_str(), 120));
    let shown: Vec<_> = names.iter().take(MOST_NAMES).map(show).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// What exists now and fits each denial. Patterns that start in one folder share one walk.
fn find_matches(denials: &[Denial], policy: &Policy) -> Vec<Vec<Utf8PathBuf>> {
    let mut found = vec![Vec::new(); denials.len()];
    let mut waiting: BTreeMap<Utf8PathBuf, Vec<Progress>> = BTreeMap::new();
    for (index, denial) in denials.iter().enumerate().filter(|(_, denial)| denial.folder.exists()) {
        if denial.parts.is_empty() {
            found[index].push(denial.folder.clone());
        } else {
            waiting.entry(denial.folder.clone()).or_default().push(Progress { denial: index, part: 0 });
        }
    }
    while let Some((folder, mut progress)) = waiting.pop_first() {
        progress.sort_unstable();
        progress.dedup();
        for entry in folder.read_dir_utf8().into_iter().flatten().flatten() {
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let goes_deep = is_folder && is_worth_searching(entry.path(), policy);
            // What is still to be matched inside this entry.
            let mut below = Vec::new();
            for &Progress { denial, mut part } in &progress {
                let parts = &denials[denial].parts;
                // `**` either takes this folder and goes on below it, or stands for no folder at all.
                while parts.get(part).is_some_and(|it| it == ANY_DEPTH) {
                    if goes_deep {
                        below.push(Progress { denial, part });
                    }
                    part += 1;
                }
                let fits = |part: &String| wildmatch(part.as_str().into(), entry.file_name().into(), Mode::empty());
                if !parts.get(part).is_none_or(fits) {
                    continue;
                }
                if part + 1 >= parts.len() {
                    found[denial].push(entry.path().to_owned());
                    below.retain(|other| other.denial != denial);
                } else if is_folder {
                    below.push(Progress { denial, part: part + 1 });
                }
            }
            if !below.is_empty() {
                waiting.entry(entry.into_path()).or_default().extend(below);
            }
        }
    }
    for paths in &mut found {
        paths.sort();
        paths.dedup();
    }
    found
}

/// `**` is followed only to and through the run's own folders, or `//**/.env` would search the whole machine.
fn is_worth_searching(folder: &Utf8Path, policy: &Policy) -> bool {
    let mut own = policy.readable.iter().chain(&policy.writable);
    !folder.ends_with(".git") && own.any(|own| folder.starts_with(own) || own.starts_with(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_find_what_exists_and_search_only_the_runs_folders() {
        let kept = tempfile::tempdir().unwrap();
        let home = files::resolve(Utf8Path::from_path(kept.path()).unwrap());
        let project = home.join("app [1]");
        for file in ["app [1]/a.key", "app [1]/src/b.key", "app [1]/keys/c", "app [1]/.git/d.key", "other/e.key"] {
            std::fs::create_dir_all(home.join(file).parent().unwrap()).unwrap();
            std::fs::write(home.join(file), "").unwrap();
        }
        let policy = Policy { readable: vec![project.clone()], ..Policy::default() };
        let cases: [(&Utf8Path, &str, &[&str]); 6] = [
            (&project, "**/*key*", &["app [1]/a.key", "app [1]/keys", "app [1]/src/b.key"]),
            (&project, "*.key", &["app [1]/a.key"]),
            (&project, "./keys/**", &["app [1]/keys"]),
            (&project, "absent", &[]),
            (&home, "**/*.key", &["app [1]/a.key", "app [1]/src/b.key"]),
            (&home, "oth*/?.key", &["other/e.key"]),
        ];
        let denials = cases.map(|(base, pattern, _)| Denial::new(Forbids::Reading, base, pattern, String::new()));
        for (found, (_, pattern, expected)) in find_matches(&denials, &policy).into_iter().zip(cases) {
            assert_eq!(found, expected.iter().map(|name| home.join(name)).collect::<Vec<_>>(), "{pattern}");
        }
    }
}
