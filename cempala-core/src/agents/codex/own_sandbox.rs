//! Codex in its own sandbox: on macOS, and where Cempala's cannot be made. Only this run knows its profile's name.

use camino::{Utf8Path, Utf8PathBuf};
use serde_json::{Value, json};

use super::{folder, set};
use crate::agents::{Draft, Unavailable, settings, vendor};
use crate::{Access, Failure, subprocess, text};

/// What the sandbox mounts in the project, so that no command can create these.
const PLACEHOLDERS: &[&str] = &[".agents", ".aws", ".codex", ".git"];
/// What Codex may create in its home after the run has been planned, and commands must not see.
const LATE_SECRETS: &[&str] = &["auth.json", "log", "sessions", "shell_snapshots"];
/// The profile goes in one argument, and Linux takes 128 KiB for one.
const ROOM_FOR_PATHS: usize = 90 << 10;

pub(super) fn confine(draft: &mut Draft, denied_by_user: Value) {
    let spec = draft.spec;
    let own = folder(draft.options);
    let skills = [own.join("skills"), draft.options.home.join(".agents/skills")];
    let linked_skills = skills.iter().flat_map(|folder| settings::entries(folder)).filter(|skill| skill.is_symlink());
    let needed: Vec<_> = linked_skills.chain(skills.clone()).chain([own.join("packages")]).collect();
    let around = vendor::prepare(draft, needed);
    for folder in draft.run_paths.writable() {
        draft.staging.expect_litter(folder, PLACEHOLDERS, draft.options);
    }
    // It starts itself again in the sandbox, by the name that it was started with. A link there could be hidden.
    if draft.program.len() == 1 && draft.cli.real_file.file_name().is_some_and(|name| name.starts_with("codex")) {
        draft.program = vec![draft.cli.real_file.to_string()];
    }
    // The user's start-up files are not there to be read.
    set(draft, "allow_login_shell", json!(false));

    let mut files = json!({});
    for path in draft.run_paths.exceptions([own.join("tmp/arg0"), own.join("skills")]) {
        files[path.as_str()] = json!("read");
    }
    // `:workspace` would also open all of /tmp. Codex keeps `.git` and `.codex` read-only in any writable folder.
    for path in draft.run_paths.writable().into_iter().skip(1).chain([around.temporary.as_path()]) {
        files[path.as_str()] = json!("write");
    }
    // Not by its name, which Codex could take for a pattern.
    files[":workspace_roots"] = json!({".": if spec.access == Access::Write { "write" } else { "read" }});
    for path in paths_to_deny(draft, &around) {
        files[path.as_str()] = json!("deny");
    }
    settings::merge(&mut files, denied_by_user);
    if spec.allow_network {
        draft.weaken("With allow_network, Codex's own sandbox lets commands reach the host's Unix sockets.".into());
    }
    let name = text::unique_name();
    let profile = json!({"extends": ":read-only", "network": {"enabled": spec.allow_network}, "filesystem": files});
    set(draft, "default_permissions", json!(name));
    set(draft, &format!("permissions.{name}"), profile);
}

/// Codex cannot reopen a folder for reading inside one that it denies. So all that lies beside the way is denied.
fn paths_to_deny(draft: &mut Draft, around: &vendor::Surroundings) -> Vec<Utf8PathBuf> {
    let own = crate::files::resolve(&folder(draft.options));
    // Its skills are not worth opening its home for: what appears there during the run could not be denied.
    let visible: Vec<_> = around.visible.iter().filter(|path| !path.starts_with(own.join("skills"))).collect();
    let mut denied = Vec::new();
    for root in draft.run_paths.hidden() {
        let needs_opening = |path: &&Utf8PathBuf| path.starts_with(root) && !draft.policy.may_write(path);
        if !visible.iter().any(needs_opening) {
            denied.push(root.clone());
            continue;
        }
        let (helpers, skills) = (own.join("tmp"), own.join("skills"));
        denied.extend(beside(root, &[visible.as_slice(), &[&helpers, &skills]].concat()));
        denied.extend(LATE_SECRETS.iter().map(|name| own.join(name)).filter(|path| path.starts_with(root)));
    }

    let kept: Vec<_> = visible.into_iter().chain(draft.run_paths.hidden()).collect();
    let mut others = beside(&around.home, &kept);
    // If not all fit, folders hide the most.
    others.sort_by_cached_key(|path| !path.is_dir());
    let mut room = ROOM_FOR_PATHS;
    let mut left_open = Vec::new();
    for path in others {
        match room.checked_sub(path.as_str().len() + r#"""="deny","#.len()) {
            Some(rest) if !path.as_str().contains(['*', '?', '[', ']']) => {
                room = rest;
                denied.push(path);
            }
            _ => left_open.push(path),
        }
    }
    if let Some(first) = left_open.first() {
        draft.weaken(format!(
            "Codex's sandbox could not hide {} path(s) in home, such as {first:?}: it takes only so many, and none with \
             * ? [ or ] in its name.",
            left_open.len()
        ));
    }
    denied
}

/// What lies in a folder, and is neither kept nor on the way to something that is.
fn beside(folder: &Utf8Path, kept: &[&Utf8PathBuf]) -> Vec<Utf8PathBuf> {
    let mut found = Vec::new();
    // Denying a link would deny what it leads to, which is judged in its own place.
    for entry in settings::entries(folder).into_iter().filter(|it| !it.is_symlink() && !kept.contains(&it)) {
        if kept.iter().any(|path| path.starts_with(&entry)) {
            found.extend(beside(&entry, kept));
        } else {
            found.push(entry);
        }
    }
    found
}

/// Codex may start no command where a name that it protects is a link, and the run would still end well.
pub(super) fn check_links(draft: &Draft) -> Result<(), Unavailable> {
    for folder in draft.run_paths.writable() {
        let Some(link) = PLACEHOLDERS.iter().map(|name| folder.join(name)).find(|path| path.is_symlink()) else {
            continue;
        };
        let trial = tempfile::tempdir().and_then(|scratch| {
            let mut command = draft.cli.command(draft.options);
            command.args(["sandbox", "-P", ":workspace", "--", "true"]).current_dir(folder);
            command.env("CODEX_HOME", scratch.path());
            let scratch = Utf8Path::from_path(scratch.path()).ok_or(std::io::ErrorKind::InvalidFilename)?;
            subprocess::run(&mut command, scratch, draft.cli.patience())
        });
        if trial.is_ok_and(|ended| ended.status.is_some_and(|it| !it.success()) && ended.stderr.contains("symlink")) {
            let message = format!(
                "Codex was not started: its own sandbox can run no command while {link} is a symlink. Put a copy in \
                 its place, ask for access: \"read_only\", or ask another agent."
            );
            return Err(Unavailable { failure: Failure::SandboxUnavailable, message });
        }
    }
    Ok(())
}
