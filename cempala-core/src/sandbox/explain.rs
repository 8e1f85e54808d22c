//! Tells from what a command printed whether the sandbox stopped it, and which option would allow it.

use camino::{Utf8Path, Utf8PathBuf};

use super::{Policy, View};
use crate::{files, text};

/// How programs say that the network is not there, in lower case.
const NO_NETWORK: &[&str] = &[
    "network is unreachable",
    "enetunreach",
    "could not resolve host",
    "couldn't resolve host",
    "unable to resolve host",
    "temporary failure in name resolution",
    "name or service not known",
    "nodename nor servname",
    "eai_again",
    "getaddrinfo enotfound",
    "dns error",
    "server misbehaving",
    "<sandbox_violations>",
];
/// The same for one server, which may as well be the command's own.
const NO_SERVER: &[&str] =
    &["connection refused", "econnrefused", "failed to connect", "couldn't connect", "could not connect"];
const NO_WRITING: &[&str] = &["read-only file system", "erofs", "resource busy", "failed to write file"];
const NO_ACCESS: &[&str] = &["permission denied", "operation not permitted", "eacces", "eperm"];
const NO_FILE: &[&str] = &["no such file", "enoent", "does not exist", "directory nonexistent", "not found"];
/// Errors come at the end of a command's output, or now and then at its start.
const BYTES_READ: usize = 16 << 10;
const MOST_PATHS: usize = 50;

/// Something that the sandbox stopped.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Stop {
    pub what: String,
    /// What would allow it, for the caller.
    pub cure: String,
}

impl Stop {
    fn of_read_only_run() -> Self {
        Self { what: "changing files".into(), cure: "access: \"write\" would allow it".into() }
    }
}

/// What a program said of a path.
#[derive(Clone, Copy, PartialEq)]
enum Complaint {
    /// Nothing is there, which is also how a path looks that the sandbox does not show.
    Missing,
    Refused,
}

pub(crate) struct Explainer {
    pub(super) policy: Policy,
    /// What commands see, if Cempala's own sandbox holds them.
    pub(super) view: Option<View>,
    /// The file that counts the commands which have come into that sandbox.
    pub(super) entries: Option<Utf8PathBuf>,
    /// What a CLI's own sandbox shows of home, besides the run's folders.
    pub(super) toolchains: Vec<Utf8PathBuf>,
    pub(super) home: Utf8PathBuf,
    /// What `~` means to commands.
    pub(super) commands_home: Utf8PathBuf,
    pub(super) hidden_variables: Vec<String>,
}

impl Explainer {
    /// That of a read-only run in a CLI's own sandbox.
    #[cfg(test)]
    pub fn for_test() -> Self {
        super::Setup::for_vendor(Policy::default(), &crate::Options::new("/nowhere")).explainer(&[])
    }

    pub fn is_for_vendor(&self) -> bool {
        self.view.is_none()
    }

    /// Call it once a command is known to have run. Settings that no proof can see, such as those that a provider
    /// sends after sign-in, could have led it past the way in.
    pub fn was_bypassed(&self) -> bool {
        self.entries.as_ref().is_some_and(|file| file.metadata().is_ok_and(|found| found.len() == 0))
    }

    /// `command` is a shell command, or the path that a file tool was given.
    pub fn explain(&self, command: &str, output: &str) -> Vec<Stop> {
        let mut stops = Vec::new();
        let mut paths_left = MOST_PATHS;
        for line in ends_of(output).into_iter().flat_map(str::lines) {
            if !is_quoted_source(line) {
                stops.extend(self.explain_line(line, command, &mut paths_left));
            }
        }
        for name in &self.hidden_variables {
            if uses_variable(command, name) {
                stops.push(Stop {
                    what: format!("the secret variable {name}"),
                    cure: "dispatch.pass_variables in config.toml would allow it".into(),
                });
            }
        }
        stops.dedup();
        stops
    }

    /// `paths_left` is how many more paths may be looked up on disk.
    fn explain_line(&self, line: &str, command: &str, paths_left: &mut usize) -> Option<Stop> {
        let lowered = line.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lowered.contains(phrase));
        if !self.policy.allow_network
            && (says(NO_NETWORK) || (says(NO_SERVER) && names_a_server_of_the_host(command, line)))
        {
            return Some(Stop { what: "the network".into(), cure: "allow_network: true would allow it".into() });
        }
        let complaint = if says(NO_FILE) {
            Complaint::Missing
        } else if says(NO_WRITING) || says(NO_ACCESS) {
            Complaint::Refused
        } else {
            return None;
        };

        let mut paths = self.paths_in(line);
        if paths.is_empty() && command.starts_with('/') {
            paths.push(command.into());
        }
        paths.truncate(*paths_left);
        *paths_left -= paths.len();
        if let Some(stop) = paths.iter().find_map(|path| self.explain_path(path, complaint)) {
            return Some(stop);
        }
        if self.policy.is_read_only() && says(NO_WRITING) { Some(Stop::of_read_only_run()) } else { None }
    }

    fn explain_path(&self, path: &Utf8Path, complaint: Complaint) -> Option<Stop> {
        let in_worktree = self.view.as_ref().and_then(|view| view.alias.as_ref()?.follow(path));
        let real = files::resolve(in_worktree.as_deref().unwrap_or(path));
        let folder = if real.is_dir() { real.as_path() } else { real.parent()? };
        let is_special = ["/dev", "/proc", "/sys"].iter().any(|top| real.starts_with(top));
        if is_special || !folder.is_dir() {
            return None;
        }
        let is_project = self.policy.readable.iter().any(|top| real.starts_with(top));
        let stop =
            |what: &str, cure: String| Some(Stop { what: format!("{what} {}", text::clip(real.as_str(), 200)), cure });
        if self.policy.protected.iter().any(|file| real.starts_with(file)) && complaint == Complaint::Refused {
            return stop("changing", "no option allows it, as an agent would run what it names".into());
        }
        if self.policy.may_write(&real) {
            return None;
        }
        if self.policy.is_denied(&real) && !is_project {
            return stop("using", "no option allows it, as it is on the denylist".into());
        }
        let is_visible = is_project || self.shows(&real);
        if !is_visible && real.exists() {
            // The complaint does not say whether the command meant to write too, which only a writable run could.
            let options =
                if self.policy.is_read_only() { "readable_folders" } else { "readable_folders or writable_folders" };
            return stop("reading", format!("{options} with {folder} would allow it"));
        }
        // A sandbox has its own of each of these folders.
        let is_own = folder == "/tmp" || folder == self.home || folder == "/";
        if (is_visible || is_own) && complaint == Complaint::Missing {
            return None;
        }
        if self.policy.is_read_only() && real.starts_with(&self.policy.cwd) {
            return Some(Stop::of_read_only_run());
        }
        stop("writing", format!("writable_folders with {folder}{} would allow it", self.policy.and_write_access()))
    }

    fn shows(&self, real: &Utf8Path) -> bool {
        match &self.view {
            Some(view) => view.shows(real),
            None => !real.starts_with(&self.home) || self.toolchains.iter().any(|folder| real.starts_with(folder)),
        }
    }

    /// The last comes first, as a shell starts its complaint with its own path.
    fn paths_in(&self, line: &str) -> Vec<Utf8PathBuf> {
        const QUOTES: [char; 7] = ['\'', '"', '`', '‘', '’', '“', '”'];
        let quoted = line.split(QUOTES).skip(1).step_by(2);
        let between_colons = line.split(": ").skip(1);
        let words = line.split(|c: char| c.is_whitespace() || QUOTES.contains(&c) || "<>()=;".contains(c));
        let words: Vec<_> = words.filter(|word| !is_shell_name(word)).collect();
        let candidates = quoted.chain(between_colons).chain(words.into_iter().rev());
        candidates.filter_map(|word| self.path_named(word.trim_end_matches([':', ',', '.', ' ']))).collect()
    }

    fn path_named(&self, word: &str) -> Option<Utf8PathBuf> {
        let word = Utf8Path::new(word);
        let below_home =
            [self.commands_home.as_str(), "~", "$HOME"].iter().find_map(|home| word.strip_prefix(home).ok());
        match below_home {
            Some(below) => Some(self.home.join(below)),
            None if word.is_absolute() || word.starts_with("..") => Some(self.policy.cwd.join(word)),
            None if word.as_str().is_empty() => None,
            // Inside the project, only a link or a protected file can be out of bounds.
            None => Some(self.policy.cwd.join(word)).filter(|path| path.exists()),
        }
    }
}

/// A line of a file or a diff that a command printed can name an error without being one.
fn is_quoted_source(line: &str) -> bool {
    let line = line.trim();
    let is_search_result = line.split(':').nth(1).is_some_and(|number| number.parse::<u32>().is_ok());
    is_search_result
        || line.starts_with(['+', '-', '#', '"', '|', '*'])
        || line.starts_with("//")
        || line.ends_with([';', ','])
}

/// As in `/bin/bash: line 1: …`.
fn is_shell_name(word: &str) -> bool {
    ["/bash:", "/sh:", "/zsh:"].iter().any(|name| word.ends_with(name))
}

/// The start and the end of the output, which do not overlap.
fn ends_of(output: &str) -> [&str; 2] {
    let start = text::head(output, BYTES_READ);
    [start, text::tail(&output[start.len()..], BYTES_READ)]
}

/// Whether the command holds `$NAME` or `${NAME`.
fn uses_variable(command: &str, name: &str) -> bool {
    let ends_a_name = |letter: char| !letter.is_alphanumeric() && letter != '_';
    command.split('$').skip(1).any(|after_dollar| {
        let used = after_dollar.trim_start_matches('{').split(ends_a_name).next();
        used == Some(name)
    })
}

#[cfg(target_os = "linux")]
fn names_a_server_of_the_host(command: &str, line: &str) -> bool {
    let text = format!("{line} {}", text::head(command, 1000));
    let ports = text.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse::<u16>().ok());
    let is_loopback = text.contains("127.0.0.1") || text.contains("localhost") || text.contains("::1");
    let names_another_host = !is_loopback && line.contains(" port ");
    names_another_host || ports.filter(|port| *port > 1).take(10).any(super::linux::is_listening_on)
}

#[cfg(not(target_os = "linux"))]
fn names_a_server_of_the_host(_: &str, _: &str) -> bool {
    true
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::Options;
    use crate::sandbox::Setup;

    #[test]
    fn a_read_only_run_is_not_told_that_writable_folders_alone_would_help() {
        let folder = tempfile::tempdir().unwrap();
        let home = files::resolve(Utf8Path::from_path(folder.path()).unwrap());
        let project = home.join("project");
        let rates = home.join("rates");
        std::fs::create_dir(&rates).unwrap();
        std::fs::write(rates.join("old.csv"), "").unwrap();
        let cures = |writable: Vec<Utf8PathBuf>| {
            let policy =
                Policy { cwd: project.clone(), readable: vec![project.clone()], writable, ..Policy::default() };
            let explainer = Setup::for_vendor(policy, &Options::new(&home)).explainer(&[]);
            let output = format!("cat: {rates}/old.csv: No such file\ntouch: {rates}/new.csv: Permission denied");
            explainer.explain("", &output).into_iter().map(|stop| stop.cure).collect::<Vec<_>>()
        };
        let allowed_by = |options: &str| format!("{options} with {rates} would allow it");

        assert_eq!(
            cures(Vec::new()),
            [
                allowed_by("readable_folders"),
                format!("writable_folders with {rates} and access: \"write\" would allow it")
            ]
        );
        assert_eq!(
            cures(vec![project.clone()]),
            [allowed_by("readable_folders or writable_folders"), allowed_by("writable_folders")]
        );
    }
}
