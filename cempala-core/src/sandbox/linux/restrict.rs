//! Limits that need no namespace: Landlock, and the loss of privileges.

use std::io;

use camino::Utf8Path;
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::failed;
use crate::sandbox::Mechanism;
use crate::sandbox::view::{Content, View};

/// The newest Landlock whose rights this code knows. An older kernel enforces those that it has.
const KNOWN: ABI = ABI::V9;
/// Not /dev/pts, which holds the user's terminals.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm"];

/// What this kernel's Landlock can keep a process from.
pub(in crate::sandbox) struct LandlockSupport {
    /// From Linux 6.2: emptying a file without opening it for writing.
    pub truncation: bool,
    /// From Linux 6.12: the host's Unix sockets that have no file.
    pub abstract_sockets: bool,
    /// From Linux 7.1: those that have one.
    pub socket_files: bool,
}

impl LandlockSupport {
    pub fn of_kernel() -> Self {
        Self {
            truncation: required().handle_access(AccessFs::Truncate).is_ok(),
            abstract_sockets: required().scope(Scope::AbstractUnixSocket).is_ok(),
            socket_files: required().handle_access(AccessFs::ResolveUnix).is_ok(),
        }
    }
}

fn required() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

/// Inside namespaces: also stops sockets that the host makes later, and those on a network that is shared with it.
pub(super) fn keep_from_host_sockets() -> io::Result<()> {
    let support = LandlockSupport::of_kernel();
    if !support.abstract_sockets {
        return Ok(());
    }
    let apply = || -> Result<(), Box<dyn std::error::Error>> {
        let ruleset = required().scope(Scope::AbstractUnixSocket)?;
        let ruleset = if support.socket_files {
            // Any rule on files forbids moving them between folders, unless that is allowed.
            let moves = PathBeneath::new(PathFd::new("/")?, AccessFs::Refer);
            ruleset.handle_access(AccessFs::ResolveUnix | AccessFs::Refer)?.create()?.add_rule(moves)?
        } else {
            ruleset.create()?
        };
        ruleset.restrict_self()?;
        Ok(())
    };
    apply().map_err(landlock_failed)
}

/// Holds commands to a view, and keeps them from other processes and their sockets.
pub(super) fn commands_to(view: &View) -> io::Result<()> {
    let ruleset = file_ruleset(AccessFs::from_all(KNOWN))?.scope(Scope::from_all(KNOWN)).map_err(landlock_failed)?;
    enforce(ruleset, view)
}

/// Holds the program to a view. It keeps the host's sockets, through which it may reach its keyring.
pub(super) fn program_to(view: &View) -> io::Result<()> {
    enforce(file_ruleset(AccessFs::from_all(KNOWN) & !AccessFs::ResolveUnix)?, view)
}

fn file_ruleset(rights: BitFlags<AccessFs>) -> io::Result<Ruleset> {
    let basic = required().handle_access(AccessFs::from_all(ABI::V1));
    let basic = basic.map_err(|_| io::Error::other("this kernel has no Landlock"))?;
    basic.set_compatibility(CompatLevel::BestEffort).handle_access(rights).map_err(landlock_failed)
}

fn enforce(ruleset: Ruleset, view: &View) -> io::Result<()> {
    let reading = AccessFs::from_read(KNOWN);
    let writing = AccessFs::from_all(KNOWN) & !AccessFs::ResolveUnix;
    let hidden = view.mounts().iter().filter(|mount| mount.content == Content::Hidden);
    let hidden: Vec<&Utf8Path> = hidden.map(|mount| mount.path.as_path()).collect();
    let mut ruleset = ruleset.create().map_err(landlock_failed)?;
    for mount in view.mounts() {
        match &mount.content {
            Content::ReadOnly(source) => allow_around(&mut ruleset, source, reading, &hidden)?,
            Content::Writable(source) => allow_around(&mut ruleset, source, writing, &hidden)?,
            Content::CopyOnWrite => allow_around(&mut ruleset, &mount.path, reading, &hidden)?,
            Content::Hidden | Content::Link(_) => {}
        }
    }
    allow(&mut ruleset, "/proc".into(), reading)?;
    for device in DEVICES {
        allow(&mut ruleset, device.into(), writing)?;
    }
    ruleset.restrict_self().map(drop).map_err(landlock_failed)
}

/// A rule covers all below its path, so a folder that holds something hidden is allowed entry by entry.
fn allow_around(
    ruleset: &mut RulesetCreated,
    path: &Utf8Path,
    rights: BitFlags<AccessFs>,
    hidden: &[&Utf8Path],
) -> io::Result<()> {
    if hidden.contains(&path) {
        return Ok(());
    }
    if !hidden.iter().any(|secret| secret.starts_with(path)) {
        return allow(ruleset, path, rights);
    }
    allow(ruleset, path, AccessFs::ReadDir.into())?;
    for entry in path.read_dir_utf8().into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            allow_around(ruleset, entry.path(), rights, hidden)?;
        }
    }
    Ok(())
}

fn allow(ruleset: &mut RulesetCreated, path: &Utf8Path, rights: BitFlags<AccessFs>) -> io::Result<()> {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    // What cannot be opened, or has become a symlink, is left out.
    let Ok(file) = openat2(CWD, path.as_str(), flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) else { return Ok(()) };
    ruleset.add_rule(PathBeneath::new(file, rights)).map(drop).map_err(landlock_failed)
}

fn landlock_failed(cause: impl ToString) -> io::Error {
    failed("apply Landlock", io::Error::other(cause.to_string()))
}

/// For good: starting a program gives none back, not even to root.
pub(super) fn drop_privileges(mechanism: Mechanism) -> io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    let kept = match mechanism {
        Mechanism::Namespaces => CapabilitySet::empty(),
        // Root in a container often works in a folder of another user's. Landlock binds it all the same.
        Mechanism::Landlock => rustix::thread::capabilities(None)?.permitted & CapabilitySet::DAC_OVERRIDE,
    };
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}
