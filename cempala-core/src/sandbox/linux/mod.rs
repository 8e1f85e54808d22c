//! The processes of a sandbox on Linux.
//!
//! ```text
//! launcher ─ becomes the program (an agent's CLI), which keeps the network and its own folders
//!   ├─ server of commands, in the sandbox, which all of the run's commands share
//!   └─ server of the few outside commands, such as the worker's Cempala server
//! ```
//!
//! The program reaches either server through a script that starts [`relay::request`].

#![allow(unsafe_code)]

mod mounts;
mod relay;
mod restrict;
mod seccomp;
mod shared;
mod sockets;
mod until_exit;

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::Command;

use camino::Utf8Path;
use rustix::process::{self as sys, DumpableBehavior, Pid, Signal, WaitOptions};
use rustix::thread::UnshareFlags;

pub(super) use relay::request;
pub(super) use restrict::LandlockSupport;
pub(super) use sockets::{has_abstract_listener, is_listening_on};
pub(super) use until_exit::request_until_exit;

use super::Mechanism;
use super::launch::{COMMANDS_SOCKET, Launch, OUTSIDE_SOCKET, Outside, PROGRAMS_OWN};

/// What the server of commands says once it is confined. Anything else is the reason why it is not.
const READY: &str = "ready";

/// Starts the servers, confines this process and replaces it with the program. It returns only on failure.
pub(super) fn launch(launch: &Launch) -> io::Error {
    // It is opened first, as the program's layer puts it out of reach.
    let mut failure_file = match File::create(Launch::failure_file(&launch.folder)) {
        Ok(file) => file,
        Err(cause) => return cause,
    };
    if let Err(cause) = confine(launch) {
        let _also_returned = write!(failure_file, "{cause}");
        return cause;
    }
    let Some((program, arguments)) = launch.program.split_first() else { return io::ErrorKind::InvalidInput.into() };
    let cause = Command::new(program).args(arguments).current_dir(&launch.policy.cwd).exec();
    io::Error::other(format!("cannot start {program}: {cause}"))
}

fn confine(launch: &Launch) -> io::Result<()> {
    // A socket's whole path may be only about 100 bytes long, so these are named from their folder.
    std::env::set_current_dir(launch.sockets_folder())?;
    if !launch.outside.is_empty() {
        let listener = UnixListener::bind(OUTSIDE_SOCKET)?;
        start_child(|| relay::serve(&listener, |request| outside_command(&launch.outside, request)))?;
    }
    // The server of commands inherits the lock, and holds it to the end of the run.
    let _lock = match launch.mechanism {
        Mechanism::Namespaces => shared::mount_all(launch)?,
        Mechanism::Landlock => None,
    };
    let mut report = start_command_server(launch)?;
    confine_program(launch)?;
    let mut reported = String::new();
    report.read_to_string(&mut reported)?;
    match reported.as_str() {
        READY => Ok(()),
        "" => Err(io::Error::other("its first process was killed")),
        cause => Err(io::Error::other(cause.to_owned())),
    }
}

/// Gives a pipe on which the server reports how its start went.
fn start_command_server(launch: &Launch) -> io::Result<io::PipeReader> {
    let listener = UnixListener::bind(COMMANDS_SOCKET)?;
    let entries = File::create(Launch::entries_file(&launch.folder))?;
    let (report, mut reporter) = io::pipe()?;
    start_child(move || {
        if let Err(cause) = confine_commands(launch, &mut reporter) {
            return reporter.write_all(cause.to_string().as_bytes());
        }
        reporter.write_all(READY.as_bytes())?;
        drop(reporter);
        relay::serve(&listener, |request| sandboxed_command(launch, &entries, request))
    })?;
    Ok(report)
}

fn confine_commands(launch: &Launch, reporter: &mut io::PipeWriter) -> io::Result<()> {
    match launch.mechanism {
        Mechanism::Namespaces => {
            let mut private = UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
            private.set(UnshareFlags::NEWNET, !launch.policy.allow_network);
            let mut view = launch.commands.clone();
            sockets::of_host().iter().for_each(|socket| view.hide(socket));
            enter_namespaces(private)?;
            become_first_process(reporter)?;
            if !launch.policy.allow_network {
                sockets::bring_up_loopback()?;
            }
            mounts::enter(&view, &launch.folder, mounts::Processes::Own)?;
            restrict::keep_from_host_sockets()?;
        }
        Mechanism::Landlock => restrict::commands_to(&launch.commands)?,
    }
    let stops_truncation = launch.mechanism == Mechanism::Landlock && !LandlockSupport::of_kernel().truncation;
    seccomp::filter_system_calls(launch.allowed_sockets, stops_truncation)?;
    restrict::drop_privileges(launch.mechanism)?;
    // This process still has the program's whole environment, which commands could otherwise read in /proc.
    sys::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    std::env::set_current_dir(&launch.policy.cwd)
        .map_err(|cause| failed(format!("enter {}", launch.policy.cwd), cause))?;
    let shell = &launch.shell;
    rustix::fs::access(shell.as_std_path(), rustix::fs::Access::EXEC_OK)
        .map_err(|cause| failed(format!("run {shell}"), cause))
}

fn confine_program(launch: &Launch) -> io::Result<()> {
    match launch.mechanism {
        Mechanism::Namespaces => {
            enter_namespaces(UnshareFlags::NEWNS)?;
            mounts::enter(&launch.program_view, &launch.folder, mounts::Processes::Hosts)?;
        }
        Mechanism::Landlock => restrict::program_to(&launch.program_view)?,
    }
    restrict::drop_privileges(launch.mechanism)
}

/// Enters a user namespace in which this user is still itself, and the other namespaces given.
fn enter_namespaces(others: UnshareFlags) -> io::Result<()> {
    let user = sys::geteuid().as_raw();
    let group = sys::getegid().as_raw();
    // SAFETY: the process has one thread, and its descriptors are not among what is unshared.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWUSER | others) }
        .map_err(|cause| failed("create a user namespace", cause))?;
    let maps = [
        ("setgroups", "deny".into()),
        ("uid_map", format!("{user} {user} 1")),
        ("gid_map", format!("{group} {group} 1")),
    ];
    for (file, content) in maps {
        std::fs::write(format!("/proc/self/{file}"), content).map_err(|cause| failed("use a user namespace", cause))?;
    }
    Ok(())
}

/// Only a child can be in a new namespace of process ids, so this returns in a child while the parent waits for it.
/// When that first process ends, the kernel kills every other in the namespace.
fn become_first_process(reporter: &mut io::PipeWriter) -> io::Result<()> {
    let Some(child) = fork()? else {
        sys::set_parent_process_death_signal(Some(Signal::KILL))?;
        return Ok(());
    };
    // The launcher reads the report until every copy of its pipe is closed. Replacing this copy closes it.
    let (_, unread) = io::pipe()?;
    *reporter = unread;
    let _however_it_ended = rustix::io::retry_on_intr(|| sys::waitpid(Some(child), WaitOptions::empty()));
    exit_child(0)
}

fn sandboxed_command(launch: &Launch, mut entries: &File, request: relay::Request) -> io::Result<Command> {
    let mut words = request.words.as_slice();
    match words.split_first() {
        Some((first, rest)) if first == PROGRAMS_OWN => words = rest,
        _ => entries.write_all(b".")?,
    }
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(request.cwd).env_clear().envs(launch.environment(request.env));
    Ok(command)
}

/// The program names an outside command by its number, and chooses nothing else about it.
fn outside_command(all: &[Outside], request: relay::Request) -> io::Result<Command> {
    let number = request.words.first().and_then(|word| word.to_str()?.parse::<usize>().ok());
    let outside = number.and_then(|number| all.get(number)).ok_or(io::ErrorKind::InvalidInput)?;
    let (program, arguments) = outside.words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(&outside.cwd).envs(&outside.env);
    Ok(command)
}

/// Runs `work` in a process that dies with this one, and that holds none of its standard streams open.
fn start_child(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let parent = sys::getpid();
    if fork()?.is_some() {
        return Ok(());
    }
    let outcome = leave_parent(parent).and_then(|()| work());
    exit_child(i32::from(outcome.is_err()))
}

fn leave_parent(parent: Pid) -> io::Result<()> {
    sys::set_parent_process_death_signal(Some(Signal::KILL))?;
    if sys::getppid() != Some(parent) {
        return Err(io::Error::other("the launcher ended before that signal was asked for"));
    }
    sys::setsid()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(rustix::stdio::dup2_stderr(&null)?)
}

/// Gives the child's id in the parent, and `None` in the child.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: `supervise` documents that the process has no other thread, and none that forks starts one.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

/// Ends a forked process without running the exit handlers of the host that it is a copy of.
fn exit_child(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

fn failed(doing: impl std::fmt::Display, cause: impl Into<io::Error>) -> io::Error {
    let cause = cause.into();
    io::Error::new(cause.kind(), format!("cannot {doing}: {cause}"))
}

/// A path from the root, made relative.
fn below_root(path: &Utf8Path) -> &Utf8Path {
    path.strip_prefix("/").unwrap_or(path)
}
