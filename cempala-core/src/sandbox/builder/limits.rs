//! Where this kernel makes a sandbox stop more than it should.

use crate::sandbox::Mechanism;
use crate::sandbox::launch::AllowedSockets;

#[cfg(target_os = "linux")]
pub(super) fn allowed_sockets(mechanism: Mechanism, allow_network: bool) -> AllowedSockets {
    use crate::sandbox::linux;

    let landlock = linux::LandlockSupport::of_kernel();
    match mechanism {
        Mechanism::Namespaces => {
            let could_reach_host = allow_network && !landlock.abstract_sockets && linux::has_abstract_listener();
            AllowedSockets { unix: !could_reach_host, internet: true }
        }
        Mechanism::Landlock => {
            AllowedSockets { unix: landlock.abstract_sockets && landlock.socket_files, internet: allow_network }
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn allowed_sockets(_: Mechanism, allow_network: bool) -> AllowedSockets {
    AllowedSockets { unix: false, internet: allow_network }
}

/// What ordinary work this sandbox would stop, and a whole one would not.
pub(super) fn note(mechanism: Mechanism, sockets: AllowedSockets) -> Option<String> {
    match mechanism {
        Mechanism::Namespaces if sockets.unix => None,
        Mechanism::Namespaces => Some(
            "Commands could create no Unix sockets: with allow_network, Linux before 6.12 cannot keep them from the \
             desktop's."
                .into(),
        ),
        Mechanism::Landlock => {
            let mut lacking = vec!["/tmp (only $TMPDIR)", "terminals", "the user's npm, pip and build caches"];
            if !sockets.internet {
                lacking.push("loopback");
            }
            if !sockets.unix {
                lacking.push("Unix sockets");
            }
            Some(format!("Commands went without {}. Allow user namespaces for a whole sandbox.", lacking.join(", ")))
        }
    }
}
