//! A plain command under macOS's Seatbelt, which has no mounts: what may not be seen is refused where it lies.

use std::collections::BTreeMap;
use std::fmt::Write;

use camino::{Utf8Path, Utf8PathBuf};

use super::builder::Confined;
use super::toolchains::{self, Use};
use super::{Policy, Setup, path_variable};
use crate::repo::Checkout;
use crate::{Options, files};

const PROGRAM: &str = "/usr/bin/sandbox-exec";
/// All that is not named is refused. No service that could start a program or open the keychain is named.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty file-read*)
(allow signal process-info* (target same-sandbox))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
"#;
const NETWORK: &str = r#"(allow network* (local ip) (remote ip))
(allow system-socket)
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

/// The last rule that matches wins. Paths are passed as parameters, so that none is read as part of the profile.
struct Profile {
    rules: String,
    paths: Vec<Utf8PathBuf>,
}

impl Profile {
    fn add(&mut self, rule: &str, path: &Utf8Path) {
        let _cannot_fail = writeln!(self.rules, "({rule} (subpath (param \"P{}\")))", self.paths.len());
        self.paths.push(files::resolve(path));
    }
}

/// `scratch` is the command's temporary folder, and `path` its PATH.
pub(crate) fn confine(
    script: &str,
    policy: Policy,
    path: &[Utf8PathBuf],
    scratch: &Utf8Path,
    options: &Options,
) -> Confined {
    let Profile { rules, paths } = profile(&policy, path, scratch, options);
    let mut words = vec![PROGRAM.to_owned(), "-p".into(), rules];
    words.extend(paths.iter().enumerate().map(|(number, path)| format!("-DP{number}={path}")));
    words.extend(["/bin/bash", "-c", script].map(str::to_owned));
    let variables = BTreeMap::from([
        ("PATH".into(), path_variable(path)),
        ("TMPDIR".into(), scratch.to_string()),
        ("TMPPREFIX".into(), format!("{scratch}/zsh")),
    ]);
    Confined { words, variables, setup: Setup::for_vendor(policy, options) }
}

fn profile(policy: &Policy, path: &[Utf8PathBuf], scratch: &Utf8Path, options: &Options) -> Profile {
    let mut profile = Profile { rules: BASE.to_owned(), paths: Vec::new() };
    if policy.allow_network {
        profile.rules += NETWORK;
    }
    let home = files::resolve(&options.home);
    // Programs look at the folders above their own, so those can still be seen to exist.
    profile.add("deny file-read-data", &home);
    let tools = toolchains::of_user(options).into_iter().filter(|(_, usage)| *usage != Use::Settings);
    let installations = path.iter().flat_map(|folder| toolchains::installation(folder));
    for tool in tools.map(|(path, _)| path).chain(installations).map(|path| files::resolve(&path)) {
        if tool.starts_with(&home) && tool != home && tool.exists() {
            profile.add("allow file-read-data", &tool);
        }
    }
    let checkout = Checkout::find(&policy.cwd);
    let git_folder = checkout.iter().map(|checkout| &checkout.common_dir);
    let mut rules = Vec::new();
    rules.extend(policy.readable.iter().chain(git_folder.clone()).map(|path| (path, "allow file-read-data")));
    rules.extend(policy.writable.iter().map(|folder| (folder, "allow file-read-data file-write*")));
    rules.extend(policy.hidden.iter().map(|root| (root, "deny file-read-data file-write*")));
    // The innermost comes last: a denied root can lie inside the project, and the project inside a denied root.
    rules.sort_by_key(|(path, _)| *path);
    for (path, rule) in rules {
        profile.add(rule, path);
    }
    policy.protected.iter().chain(git_folder).for_each(|path| profile.add("deny file-write*", path));
    profile.add("allow file-read-data file-write* network-bind network-outbound", scratch);
    profile
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_is_part_of_the_profile_and_the_network_is_named_only_if_asked_for() {
        let cwd = Utf8PathBuf::from("/nowhere/home/a\") (allow default");
        for allow_network in [false, true] {
            let policy = Policy { cwd: cwd.clone(), writable: vec![cwd.clone()], allow_network, ..Policy::default() };
            let profile = profile(&policy, &[], "/nowhere/tmp".as_ref(), &Options::new("/nowhere/home"));
            assert!(!profile.rules.contains("nowhere"));
            assert_eq!(profile.rules.matches("(param ").count(), profile.paths.len());
            assert!(profile.paths.iter().any(|path| path.ends_with("a\") (allow default")));
            assert_eq!(profile.rules.contains("(remote ip)"), allow_network);
        }
    }

    #[test]
    fn the_innermost_of_a_project_and_a_denied_root_has_the_last_word() {
        let project = Utf8PathBuf::from("/nowhere/home/.codex/worktrees/a");
        let hidden = vec!["/nowhere/home/.codex".into(), project.join("secrets")];
        let policy = Policy { cwd: project.clone(), writable: vec![project.clone()], hidden, ..Policy::default() };
        let profile = profile(&policy, &[], "/nowhere/tmp".as_ref(), &Options::new("/nowhere/home"));
        let last_rule_for = |file: &str| {
            let file = files::resolve(&project.join(file));
            let number = profile.paths.iter().rposition(|path| file.starts_with(path)).unwrap();
            profile.rules.lines().find(|rule| rule.contains(&format!("\"P{number}\""))).unwrap()
        };
        assert!(last_rule_for("main.py").starts_with("(allow file-read-data file-write* "));
        assert!(last_rule_for("secrets/key").starts_with("(deny file-read-data file-write* "));
    }
}
