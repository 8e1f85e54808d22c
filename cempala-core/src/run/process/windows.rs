//! Processes on Windows: a job object holds the whole run, and ends it if the supervisor dies.

#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::ptr::{null, null_mut};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Diagnostics::ToolHelp as toolhelp;
use windows_sys::Win32::System::{JobObjects as jobs, Threading as threading};

use super::{CHUNK_BYTES, Event, Home, KILL_PATIENCE, Stream};
use crate::bell::Bell;

/// Tells the supervisor's second process from its first.
const DETACHED_VARIABLE: &str = "CEMPALA_DETACHED";

/// The host's end and the supervisor's standard input.
pub(crate) fn channel() -> io::Result<(Box<dyn Write + Send + Sync>, Stdio)> {
    let (theirs, ours) = io::pipe()?;
    Ok((Box::new(ours), theirs.into()))
}

/// An anonymous pipe cannot be awaited with a deadline, so the read that follows does the waiting.
pub(crate) fn await_answer(_output: &ChildStdout) -> io::Result<()> {
    Ok(())
}

/// Starts it outside the host's job, where that job allows.
pub(crate) fn spawn_supervisor(command: &mut Command) -> io::Result<Child> {
    let apart = threading::CREATE_NO_WINDOW | threading::CREATE_NEW_PROCESS_GROUP;
    command
        .creation_flags(apart | threading::CREATE_BREAKAWAY_FROM_JOB)
        .spawn()
        .or_else(|_| command.creation_flags(apart).spawn())
}

/// Starts this command again. That process gets `true`, and is in nobody's process tree once this one exits.
pub(crate) fn detach() -> io::Result<bool> {
    if std::env::var_os(DETACHED_VARIABLE).is_some() {
        return Ok(true);
    }
    let mut again = Command::new(std::env::current_exe()?);
    spawn_supervisor(again.args(std::env::args_os().skip(1)).env(DETACHED_VARIABLE, "1")).map(|_| false)
}

/// An agent and all its descendants. An anonymous pipe cannot be awaited with a deadline, so threads do the waiting.
pub(crate) struct Family {
    job: OwnedHandle,
    events: Receiver<Event>,
    /// Keeps the channel open, so that a wait lasts its time after the threads have ended too.
    _sender: SyncSender<Event>,
}

impl Family {
    /// Starts the agent, whose output must be piped.
    pub fn spawn(mut command: Command, _task_id: &str, _home: Home) -> io::Result<Self> {
        // SAFETY: both arguments may be null, and the new handle is ours.
        let job = unsafe { own(jobs::CreateJobObjectW(null(), null())) }?;
        let mut limits = jobs::JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = jobs::JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let (class, size) = (jobs::JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: `limits` is the structure that this class takes.
        check(unsafe { jobs::SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), size) })?;

        // Suspended, so that it can start nothing before it is in the job.
        let mut child = command.creation_flags(threading::CREATE_SUSPENDED | threading::CREATE_NO_WINDOW).spawn()?;
        // SAFETY: both handles are open.
        let assigned = check(unsafe { jobs::AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) });
        assigned.and_then(|()| resume(child.id())).inspect_err(|_| drop(child.kill()))?;
        let (sender, events) = mpsc::sync_channel(4);
        relay(Stream::Output, child.stdout.take(), sender.clone())?;
        relay(Stream::Errors, child.stderr.take(), sender.clone())?;
        let exits = sender.clone();
        std::thread::Builder::new()
            .spawn(move || drop(exits.send(Event::Exited(child.wait().ok().and_then(|status| status.code())))))?;
        Ok(Self { job, events, _sender: sender })
    }

    /// There is no ear here, so the caller finds a cancellation at its next tick.
    pub fn wake_on(&mut self, _bell: &Bell) {}

    /// Waits up to `patience` for something to happen, and passes on what has.
    pub fn listen(&mut self, patience: Duration, hear: &mut dyn FnMut(Event)) {
        self.events.recv_timeout(patience).into_iter().for_each(hear);
    }

    /// Ends every process that is left, at once: Windows has no TERM. Returns once they are gone.
    pub fn end(&mut self, _grace: Duration, hear: &mut dyn FnMut(Event)) {
        // SAFETY: the handle is open.
        unsafe { jobs::TerminateJobObject(self.job.as_raw_handle(), 1) };
        let began = Instant::now();
        while self.has_processes() && began.elapsed() < KILL_PATIENCE {
            self.listen(Duration::from_millis(5), hear);
        }
    }

    fn has_processes(&self) -> bool {
        let mut account = jobs::JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (job, class) = (self.job.as_raw_handle(), jobs::JobObjectBasicAccountingInformation);
        // SAFETY: `account` is the structure that this class fills in.
        unsafe {
            jobs::QueryInformationJobObject(
                job,
                class,
                (&raw mut account).cast(),
                size_of_val(&account) as u32,
                null_mut(),
            )
        };
        account.ActiveProcesses > 0
    }
}

fn relay(stream: Stream, mut pipe: Option<impl Read + Send + 'static>, events: SyncSender<Event>) -> io::Result<()> {
    let copy = move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        while let Some(Ok(count @ 1..)) = pipe.as_mut().map(|pipe| pipe.read(&mut buffer))
            && events.send(Event::Printed(stream, buffer[..count].to_vec())).is_ok()
        {}
        let _run_is_over = events.send(Event::Closed(stream));
    };
    std::thread::Builder::new().spawn(copy).map(drop)
}

/// A lost run leaves none: its job closed with its supervisor.
pub(crate) fn end_strays(_task_id: &str) {}

/// The standard library does not give out the handle of a child's first thread.
fn resume(pid: u32) -> io::Result<()> {
    // SAFETY: the new handle is ours.
    let threads = unsafe { own(toolhelp::CreateToolhelp32Snapshot(toolhelp::TH32CS_SNAPTHREAD, 0)) }?;
    let mut entry =
        toolhelp::THREADENTRY32 { dwSize: size_of::<toolhelp::THREADENTRY32>() as u32, ..Default::default() };
    // SAFETY: `entry` states its own size, and the handles are open.
    unsafe {
        check(toolhelp::Thread32First(threads.as_raw_handle(), &mut entry))?;
        while entry.th32OwnerProcessID != pid {
            check(toolhelp::Thread32Next(threads.as_raw_handle(), &mut entry))?;
        }
        let thread = own(threading::OpenThread(threading::THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID))?;
        check((threading::ResumeThread(thread.as_raw_handle()) != u32::MAX).into())
    }
}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// `handle` is what a call has just returned, and nothing else owns it.
unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    check((!handle.is_null() && handle != INVALID_HANDLE_VALUE).into())?;
    // SAFETY: it is valid, and the caller vouches for the rest.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}
