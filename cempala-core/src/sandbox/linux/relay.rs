//! Runs a command in another process's confinement. The client passes its standard streams over a Unix socket, so
//! nothing is copied, and exits as the command does.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use camino::Utf8Path;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

use super::{exit_child, fork};
use crate::subprocess;

/// Between TERM and KILL, for a command whose client has gone.
const GRACE: Duration = Duration::from_secs(1);
/// A shell's exit codes for a command that cannot be started, and for one that was killed.
const CANNOT_START: u8 = 127;
const KILLED: u8 = 137;

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub words: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub cwd: OsString,
}

/// Has the server at `socket` run a command as if it were this process. Gives its exit code.
pub(in crate::sandbox) fn request(socket: &Utf8Path, words: Vec<OsString>) -> io::Result<u8> {
    let request = Request { words, env: std::env::vars_os().collect(), cwd: std::env::current_dir()?.into() };
    std::env::set_current_dir(socket.parent().unwrap_or(socket))?;
    let mut server = UnixStream::connect(socket.file_name().unwrap_or_default())?;
    send_streams(&server)?;
    server.write_all(format!("{}\n", crate::text::json(&request)).as_bytes())?;
    // The server hangs up first, or it would take this process's exit for a kill, and end background commands.
    let mut reply = Vec::new();
    let _server_was_killed = server.read_to_end(&mut reply);
    Ok(reply.first().copied().unwrap_or(KILLED))
}

/// Serves each client in a process of its own, for as long as this one lives.
pub(super) fn serve(listener: &UnixListener, command_for: impl Fn(Request) -> io::Result<Command>) -> io::Result<()> {
    // The kernel then reaps children by itself, and with them the orphans that a sandbox's first process adopts.
    set_child_signal(libc::SIG_IGN);
    loop {
        let (client, _) = listener.accept()?;
        // Where no process can be made just now, this client is hung up on and later ones are still served.
        if let Ok(None) = fork() {
            set_child_signal(libc::SIG_DFL);
            exit_child(i32::from(answer(client, command_for).is_err()));
        }
    }
}

fn answer(mut client: UnixStream, command_for: impl Fn(Request) -> io::Result<Command>) -> io::Result<()> {
    let [input, output, errors] = receive_streams(&client)?;
    let mut line = String::new();
    BufReader::new(&client).read_line(&mut line)?;
    let request: Request = serde_json::from_str(&line)?;
    let what = format!("{} in {}", request.words.first().cloned().unwrap_or_default().display(), request.cwd.display());
    let mut complaints = std::fs::File::from(errors.try_clone()?);
    let started = command_for(request)
        .and_then(|mut command| command.stdin(input).stdout(output).stderr(errors).process_group(0).spawn());
    let mut child = match started {
        Ok(child) => child,
        Err(cause) => {
            writeln!(complaints, "cannot start {what}: {cause}")?;
            return client.write_all(&[CANNOT_START]);
        }
    };
    drop(complaints);
    let group = Pid::from_child(&child);
    end_with_client(client.try_clone()?, group)?;
    let status = child.wait()?;
    let code = subprocess::exit_code(status).and_then(|code| u8::try_from(code).ok());
    let told = client.write_all(&[code.unwrap_or(KILLED)]);
    if told.is_err() {
        let _none_is_left = kill_process_group(group, Signal::KILL);
    }
    told
}

/// A CLI stops a command by killing the client, which is all that it sees of it.
fn end_with_client(mut client: UnixStream, group: Pid) -> io::Result<()> {
    std::thread::Builder::new().spawn(move || {
        let _hung_up = client.read(&mut [0]);
        let _none_is_left = kill_process_group(group, Signal::TERM);
        std::thread::sleep(GRACE);
        let _none_is_left = kill_process_group(group, Signal::KILL);
    })?;
    Ok(())
}

fn send_streams(server: &UnixStream) -> io::Result<()> {
    let streams = [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&streams));
    rustix::net::sendmsg(server, &[IoSlice::new(&[0])], &mut attached, SendFlags::NOSIGNAL)?;
    Ok(())
}

fn receive_streams(client: &UnixStream) -> io::Result<[OwnedFd; 3]> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(client, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)?;
    let streams: Vec<OwnedFd> = match attached.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(streams)) => streams.collect(),
        _ => Vec::new(),
    };
    streams.try_into().map_err(|_| io::ErrorKind::InvalidData.into())
}

fn set_child_signal(action: libc::sighandler_t) {
    // SAFETY: the action is the default or to ignore, so no handler is installed.
    unsafe { libc::signal(libc::SIGCHLD, action) };
}
