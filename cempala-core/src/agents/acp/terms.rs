//! Which tool calls a run allows. Its file tools may read what its commands can, and change what they can.
//!
//! The sandbox holds those tools to much the same. Only this keeps them from the CLI's own sign-in, and holds them at all
//! where there is no sandbox.

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::calls::{Call, Kind};
use crate::files;
use crate::sandbox::{Policy, View};

/// As many as Linux follows in one path.
const MOST_LINKS: usize = 40;
/// What is found there depends on who looks.
const SPECIAL_FOLDERS: [&str; 2] = ["/proc", "/dev"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Terms {
    pub policy: Policy,
    /// What may be read.
    pub visible: View,
    /// What the CLI itself must see.
    pub private: Vec<Utf8PathBuf>,
    /// Present where a sandbox holds the run, and only there may it run commands.
    pub temporary: Option<TemporaryFolder>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TemporaryFolder {
    pub inside: Utf8PathBuf,
    pub on_host: Utf8PathBuf,
}

impl Terms {
    /// The error says why the call is refused.
    pub fn judge(&self, call: &Call) -> Result<(), &'static str> {
        match call.kind {
            Kind::Execute if self.temporary.is_some() => Ok(()),
            Kind::Execute => Err("no sandbox would hold a command"),
            Kind::Fetch if self.policy.allow_network => Ok(()),
            Kind::Fetch => Err("the run has no network; allow_network: true would allow it"),
            Kind::Read | Kind::Search => self.judge_paths(call, Self::judge_reading),
            Kind::Edit | Kind::Delete if !call.paths.is_empty() => self.judge_paths(call, Self::judge_writing),
            _ if call.is_cempalas => Ok(()),
            Kind::Think => Ok(()),
            _ => Err("Cempala cannot tell what it would do"),
        }
    }

    fn judge_paths(
        &self,
        call: &Call,
        judge: fn(&Self, &Utf8Path) -> Result<(), &'static str>,
    ) -> Result<(), &'static str> {
        if call.names_too_much {
            return Err("it names more files than Cempala will check");
        }
        for path in &call.paths {
            // A CLI may expand, trim or unescape such a name, and so use another file than was judged.
            if path.starts_with('~') || path.trim() != path || cfg!(unix) && path.contains('\\') {
                return Err("its path is ambiguous; give it plainly and in full");
            }
            let whole = self.policy.cwd.join(path);
            // Tools differ in whether they tidy `link/..` away before the system sees it.
            for spelling in [tidied(&whole), whole] {
                judge(self, &self.real_path(&spelling).ok_or("its path leads to no ordinary file")?)?;
            }
        }
        Ok(())
    }

    fn judge_reading(&self, real: &Utf8Path) -> Result<(), &'static str> {
        let mut own_folders = self.policy.readable.iter().chain(&self.policy.writable);
        let is_visible = self.visible.shows(real);
        // A search of a folder reads all that is below it.
        let overlaps = |other: &Utf8PathBuf| files::contains(other, real) || files::contains(real, other);
        if is_visible && own_folders.any(|folder| real.starts_with(folder)) {
            Ok(())
        } else if self.private.iter().chain(&self.policy.hidden).any(overlaps) {
            Err("it is on the denylist, or holds something that is")
        } else if is_visible || self.below_temporary(real).is_some() {
            Ok(())
        } else {
            Err("it is outside the project; readable_folders would allow it")
        }
    }

    fn judge_writing(&self, real: &Utf8Path) -> Result<(), &'static str> {
        let is_git = |name: &str| name.eq_ignore_ascii_case(".git");
        let is_protected = self.policy.protected.iter().any(|file| files::contains(&files::resolve(file), real));
        match self.policy.writable.iter().find_map(|folder| real.strip_prefix(folder).ok()) {
            Some(below) if is_protected || below.iter().any(is_git) => Err("git or an agent would run what it names"),
            Some(_) if self.visible.shows(real) => Ok(()),
            Some(_) => Err("it is on the denylist"),
            None if self.below_temporary(real).is_some() => self.judge_reading(real),
            None if self.policy.writable.is_empty() => Err("the run is read-only; access: \"write\" would allow it"),
            None => Err("it is outside the folders that the run may change; writable_folders would allow it"),
        }
    }

    /// Follows links as the CLI would, those that lead nowhere yet and those in its own temporary folder included.
    fn real_path(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        let mut rest = path.to_owned();
        'links: for _ in 0..MOST_LINKS {
            let mut real = Utf8PathBuf::new();
            let mut parts = rest.components();
            while let Some(part) = parts.next() {
                step(&mut real, part);
                if SPECIAL_FOLDERS.iter().any(|folder| real.starts_with(folder)) {
                    return None;
                }
                let on_host = self.below_temporary(&real).unwrap_or_else(|| real.clone());
                if on_host.is_symlink() {
                    rest = real.parent()?.join(on_host.read_link_utf8().ok()?).join(parts.as_path());
                    continue 'links;
                }
            }
            // The host knows the other names of a file, such as those in another letter case.
            return Some(if self.below_temporary(&real).is_some() { real } else { files::resolve(&real) });
        }
        None
    }

    /// Where the host has a path that lies in the run's temporary folder.
    fn below_temporary(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        let temporary = self.temporary.as_ref()?;
        if self.visible.shows(path) {
            return None;
        }
        Some(temporary.on_host.join(path.strip_prefix(&temporary.inside).ok()?))
    }
}

/// The path without its `..`, whatever links it has.
fn tidied(path: &Utf8Path) -> Utf8PathBuf {
    let mut tidy = Utf8PathBuf::new();
    path.components().for_each(|part| step(&mut tidy, part));
    tidy
}

fn step(path: &mut Utf8PathBuf, part: Utf8Component) {
    if part == Utf8Component::ParentDir {
        path.pop();
    } else {
        path.push(part);
    }
}
