//! The host's sockets, and a sandbox's own loopback.

use std::io;
use std::os::fd::AsRawFd;

use camino::Utf8PathBuf;
use rustix::net::{AddressFamily, SocketType};

use super::failed;
use crate::files;

/// The state of a listening socket in the kernel's TCP tables.
const LISTENING: &str = "0A";

/// The resolved paths of the Unix sockets that exist now. A read-only mount does not stop a connection to one.
pub(super) fn of_host() -> Vec<Utf8PathBuf> {
    let mut names = unix_socket_names();
    names.retain(|name| name.starts_with('/'));
    names.sort();
    names.dedup();
    let is_socket = |path: &Utf8PathBuf| {
        path.metadata().is_ok_and(|found| std::os::unix::fs::FileTypeExt::is_socket(&found.file_type()))
    };
    names.iter().map(|name| files::resolve(name.as_ref())).filter(is_socket).collect()
}

/// Whether a socket with no file exists, as X11 has. Whoever shares the host's network can reach it.
pub(in crate::sandbox) fn has_abstract_listener() -> bool {
    unix_socket_names().iter().any(|name| name.starts_with('@'))
}

/// Whether a server of the host's listens on a TCP port.
pub(in crate::sandbox) fn is_listening_on(port: u16) -> bool {
    let ending = format!(":{port:04X}");
    for file in ["/proc/net/tcp", "/proc/net/tcp6"] {
        let table = std::fs::read_to_string(file).unwrap_or_default();
        for line in table.lines() {
            let columns: Vec<_> = line.split_whitespace().collect();
            if let [_number, local_address, _remote_address, state, ..] = columns[..]
                && local_address.ends_with(&ending)
                && state == LISTENING
            {
                return true;
            }
        }
    }
    false
}

fn unix_socket_names() -> Vec<String> {
    let table = std::fs::read("/proc/net/unix").unwrap_or_default();
    let name = |line: &str| line.find(['/', '@']).map(|start| line[start..].to_owned());
    String::from_utf8_lossy(&table).lines().filter_map(name).collect()
}

/// A new network namespace has a loopback device, which is down.
pub(super) fn bring_up_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeroes is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    for (place, letter) in request.ifr_name.iter_mut().zip(b"lo") {
        *place = *letter as libc::c_char;
    }
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK) as libc::c_short;
    // SAFETY: the socket is open, and this request reads one `ifreq`.
    if unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) } != 0 {
        return Err(failed("bring up loopback", io::Error::last_os_error()));
    }
    Ok(())
}
