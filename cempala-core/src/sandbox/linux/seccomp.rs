//! The filter of the system calls that commands make.

use std::collections::BTreeMap;
use std::io;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::failed;
use crate::sandbox::launch::AllowedSockets;

/// On x86-64, each call has a second number with this bit set.
const X32_BIT: i64 = 0x4000_0000;
/// There, `ioctl` has a number of its own.
const X32_IOCTL: i64 = X32_BIT | 514;
const SOCKET_TYPE_MASK: u64 = 0xF;

/// A call is refused when any of its rules holds.
type Rules = Vec<SeccompRule>;
/// A call with no rules is refused whatever its arguments are.
const ALWAYS: Rules = Vec::new();

/// Refuses the kernel's keyrings, typing into a terminal, and the kinds of socket that nothing else confines.
pub(super) fn filter_system_calls(sockets: AllowedSockets, stops_truncation: bool) -> io::Result<()> {
    apply(sockets, stops_truncation).map_err(|cause| failed("filter system calls", io::Error::other(cause.to_string())))
}

fn apply(sockets: AllowedSockets, stops_truncation: bool) -> Result<(), seccompiler::Error> {
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let machine = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(refused_calls(sockets, stops_truncation)?, SeccompAction::Allow, refusal, machine)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

fn refused_calls(sockets: AllowedSockets, stops_truncation: bool) -> Result<BTreeMap<i64, Rules>, BackendError> {
    let mut calls = BTreeMap::from([
        (libc::SYS_socket, is_of_another_family(sockets)?),
        (libc::SYS_ioctl, types_into_a_terminal()?),
        // It can make sockets without calling `socket`.
        (libc::SYS_io_uring_setup, ALWAYS),
        (libc::SYS_keyctl, ALWAYS),
        (libc::SYS_add_key, ALWAYS),
        (libc::SYS_request_key, ALWAYS),
    ]);
    if !sockets.unix {
        // Programs use connected pairs as pipes, but one of a datagram pair can still send to any address.
        calls.insert(libc::SYS_socketpair, is_for_datagrams()?);
    }
    if stops_truncation {
        calls.insert(libc::SYS_truncate, ALWAYS);
        // The flags of `openat2` are in memory, where a filter cannot see them.
        calls.insert(libc::SYS_openat2, ALWAYS);
        calls.insert(libc::SYS_openat, truncates_without_writing(2)?);
        #[cfg(target_arch = "x86_64")]
        calls.insert(libc::SYS_open, truncates_without_writing(1)?);
    }
    if cfg!(target_arch = "x86_64") {
        for (number, rules) in calls.clone() {
            calls.insert(number | X32_BIT, rules);
        }
        calls.insert(X32_IOCTL, types_into_a_terminal()?);
    }
    Ok(calls)
}

/// For `socket`: one rule, which holds if the family is none of those allowed.
fn is_of_another_family(sockets: AllowedSockets) -> Result<Rules, BackendError> {
    let mut allowed = Vec::new();
    if sockets.unix {
        allowed.push(libc::AF_UNIX);
    }
    if sockets.internet {
        allowed.extend([libc::AF_INET, libc::AF_INET6]);
    }
    allowed.push(libc::AF_NETLINK);

    let mut conditions = Vec::new();
    for family in allowed {
        conditions.push(condition(0, SeccompCmpOp::Ne, family as u64)?);
    }
    Ok(vec![SeccompRule::new(conditions)?])
}

/// For `ioctl`.
fn types_into_a_terminal() -> Result<Rules, BackendError> {
    Ok(vec![rule(1, SeccompCmpOp::Eq, libc::TIOCSTI as _)?, rule(1, SeccompCmpOp::Eq, libc::TIOCLINUX as _)?])
}

/// For `socketpair`.
fn is_for_datagrams() -> Result<Rules, BackendError> {
    let is_of_type = |kind: libc::c_int| rule(1, SeccompCmpOp::MaskedEq(SOCKET_TYPE_MASK), kind as u64);
    Ok(vec![is_of_type(libc::SOCK_DGRAM)?, is_of_type(libc::SOCK_RAW)?])
}

/// For a call that opens a file, and has its flags in this argument.
fn truncates_without_writing(flags_argument: u8) -> Result<Rules, BackendError> {
    let truncation = libc::O_TRUNC as u64;
    let access_mode = (libc::O_WRONLY | libc::O_RDWR) as u64;
    let has_flags = |flags| rule(flags_argument, SeccompCmpOp::MaskedEq(truncation | access_mode), flags);
    // With neither bit of the access mode set, a file is opened to read. With both, neither to read nor to write.
    Ok(vec![has_flags(truncation)?, has_flags(truncation | access_mode)?])
}

fn rule(argument: u8, test: SeccompCmpOp, value: u64) -> Result<SeccompRule, BackendError> {
    SeccompRule::new(vec![condition(argument, test, value)?])
}

/// Arguments count from 0.
fn condition(argument: u8, test: SeccompCmpOp, value: u64) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value)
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
                filter_system_calls(sockets, stops_truncation).unwrap();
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
