//! Limits that need no namespace: Landlock, a filter of system calls, and the loss of privileges.

use std::collections::BTreeMap;
use std::io;

use camino::Utf8Path;
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::thread::{CapabilitySet, CapabilitySets};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::failed;
use crate::sandbox::Mechanism;
use crate::sandbox::launch::AllowedSockets;
use crate::sandbox::view::{Content, View};

/// The newest Landlock whose rights this code knows. An older kernel enforces those that it has.
const KNOWN: ABI = ABI::V9;
/// Not /dev/pts, which holds the user's terminals.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/shm"];
/// On x86-64, each call has a second number with this bit set.
const X32_BIT: i64 = 0x4000_0000;
/// There, `ioctl` has a number of its own.
const X32_IOCTL: i64 = X32_BIT | 514;
const SOCKET_TYPE_MASK: u64 = 0xF;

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
    if support.abstract_sockets { apply().map_err(landlock_failed) } else { Ok(()) }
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

/// Refuses the kernel's keyrings, typing into a terminal, and the kinds of socket that nothing else confines.
pub(super) fn system_calls(sockets: AllowedSockets, stops_truncation: bool) -> io::Result<()> {
    let apply = || -> Result<(), seccompiler::Error> {
        let refusal = SeccompAction::Errno(libc::EPERM as u32);
        let machine = std::env::consts::ARCH.try_into()?;
        let filter =
            SeccompFilter::new(refused_calls(sockets, stops_truncation)?, SeccompAction::Allow, refusal, machine)?;
        seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
    };
    apply().map_err(|cause| failed("filter system calls", io::Error::other(cause.to_string())))
}

/// A call with no rules is always refused, and otherwise when one of its rules holds.
fn refused_calls(
    sockets: AllowedSockets,
    stops_truncation: bool,
) -> Result<BTreeMap<i64, Vec<SeccompRule>>, seccompiler::BackendError> {
    let argument = |index, test, value| SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value);
    let equals = |index, value| SeccompRule::new(vec![argument(index, SeccompCmpOp::Eq, value)?]);

    let mut families = Vec::new();
    if sockets.unix {
        families.push(libc::AF_UNIX);
    }
    if sockets.internet {
        families.extend([libc::AF_INET, libc::AF_INET6]);
    }
    families.push(libc::AF_NETLINK);
    let is_none_of_them = families.iter().map(|family| argument(0, SeccompCmpOp::Ne, *family as u64));
    let typing = vec![equals(1, libc::TIOCSTI as _)?, equals(1, libc::TIOCLINUX as _)?];

    let mut calls = BTreeMap::from([
        (libc::SYS_socket, vec![SeccompRule::new(is_none_of_them.collect::<Result<_, _>>()?)?]),
        (libc::SYS_ioctl, typing.clone()),
        // It can make sockets without calling `socket`.
        (libc::SYS_io_uring_setup, Vec::new()),
        (libc::SYS_keyctl, Vec::new()),
        (libc::SYS_add_key, Vec::new()),
        (libc::SYS_request_key, Vec::new()),
    ]);
    if !sockets.unix {
        // Programs use connected pairs as pipes, but one of a datagram pair can still send to any address.
        let is_of_type = |kind| argument(1, SeccompCmpOp::MaskedEq(SOCKET_TYPE_MASK), kind as u64);
        let rules = [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| SeccompRule::new(vec![is_of_type(kind)?]));
        calls.insert(libc::SYS_socketpair, rules.into_iter().collect::<Result<_, _>>()?);
    }
    if stops_truncation {
        let empties_to_read = |flags| {
            // With both bits of the access mode set, a file is opened neither to read nor to write.
            let all = (libc::O_TRUNC | libc::O_WRONLY | libc::O_RDWR) as u64;
            let has_just = |value| SeccompRule::new(vec![argument(flags, SeccompCmpOp::MaskedEq(all), value)?]);
            let rules = [libc::O_TRUNC as u64, all].map(has_just);
            rules.into_iter().collect::<Result<Vec<_>, _>>()
        };
        // The flags of `openat2` are in memory, where a filter cannot see them.
        calls.extend([(libc::SYS_truncate, Vec::new()), (libc::SYS_openat2, Vec::new())]);
        calls.insert(libc::SYS_openat, empties_to_read(2)?);
        #[cfg(target_arch = "x86_64")]
        calls.insert(libc::SYS_open, empties_to_read(1)?);
    }
    if cfg!(target_arch = "x86_64") {
        let twins: Vec<_> = calls.iter().map(|(number, rules)| (number | X32_BIT, rules.clone())).collect();
        calls.extend(twins);
        calls.insert(X32_IOCTL, typing);
    }
    Ok(calls)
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

#[cfg(test)]
mod tests {
    use rustix::fs::{Mode, OFlags, open};
    use rustix::net::{AddressFamily, SocketType, socket, socketpair};

    use super::*;

    /// A filter holds only the thread that applies it.
    fn filtered(sockets: AllowedSockets, stops_truncation: bool, test: impl FnOnce() + Send) {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                system_calls(sockets, stops_truncation).unwrap();
                test();
            });
        });
    }

    #[test]
    fn where_landlock_cannot_confine_sockets_only_connected_streams_are_left() {
        let pair = |kind| socketpair(AddressFamily::UNIX, kind, rustix::net::SocketFlags::CLOEXEC, None);
        filtered(AllowedSockets { unix: false, internet: false }, false, || {
            for family in [AddressFamily::UNIX, AddressFamily::INET, AddressFamily::VSOCK] {
                assert_eq!(socket(family, SocketType::STREAM, None).unwrap_err(), rustix::io::Errno::PERM);
            }
            assert!(pair(SocketType::STREAM).is_ok() && pair(SocketType::DGRAM).is_err());
        });
        assert!(pair(SocketType::DGRAM).is_ok());
    }

    #[test]
    fn where_landlock_cannot_stop_truncation_it_needs_the_right_to_write() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "kept").unwrap();
        filtered(AllowedSockets { unix: true, internet: true }, true, || {
            assert!(open(file.path(), OFlags::RDONLY | OFlags::TRUNC, Mode::empty()).is_err());
            assert_eq!(std::fs::read_to_string(&file).unwrap(), "kept");
            std::fs::write(&file, "").unwrap();
        });
    }
}
