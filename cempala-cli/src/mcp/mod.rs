//! The MCP server: it translates, and the core decides.

mod backlog;
mod consent;
mod decode;
mod handler;
mod open_requests;
mod project;
mod prompts;
mod skeleton;
mod stdio;
mod transport;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::sync::Arc;

use cempala_core::{Cempala, Result};
use rmcp::model::ProtocolVersion;
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServiceExt};
use tokio::sync::watch;

use crate::host;

pub async fn serve(cempala: Cempala) -> Result<ExitCode> {
    if std::io::stdin().is_terminal() {
        let _stderr_is_closed =
            writeln!(std::io::stderr(), "cempala: serving MCP on standard input; `cempala --help` lists the commands");
    }
    let (input_ended, has_input_ended) = watch::channel(false);
    let project = Arc::new(project::Project::new(cempala));
    let server = handler::Server::new(project.clone(), has_input_ended);
    let session = async {
        // A client that leaves before its handshake is no fault of the server's.
        if let Ok(running) = server.serve(transport::Lines::stdio(input_ended)).await {
            let _closed = running.waiting().await;
        }
    };
    tokio::select! {
        // First, so that the signal is caught before any reply has gone out.
        biased;
        () = host::stop_signal() => {
            leave_process_group();
            Ok(ExitCode::SUCCESS)
        }
        // A broken config or notebook ends the server only now. Clients hide its stderr, so until now each call has
        // been answered with that error.
        () = session => project.cempala().arrive().await.map(|()| ExitCode::SUCCESS),
    }
}

/// Whether the server may send this client requests. From 2026-07-28 on, it answers a call with what it needs instead.
fn takes_requests(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version().is_none_or(|version| version.as_str() < ProtocolVersion::V_2026_07_28.as_str())
}

/// Codex waits 2 s for a stopped server's group to empty, and meanwhile leaves the server in it as a zombie.
fn leave_process_group() {
    #[cfg(unix)]
    {
        use rustix::process::{getpgid, getppid, setpgid};
        let _in_another_session = getpgid(getppid()).and_then(|parents| setpgid(None, Some(parents)));
    }
}
