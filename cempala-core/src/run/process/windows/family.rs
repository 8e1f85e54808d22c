//! A job object holds the whole run, and ends it if the supervisor dies.

use std::io::{self, Read};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};

use windows_sys::Win32::System::Diagnostics::ToolHelp as toolhelp;
use windows_sys::Win32::System::{JobObjects as jobs, Threading as threading};

use super::{check, own};
use crate::bell::Bell;
use crate::run::process::{CHUNK_BYTES, Event, KILL_PATIENCE, RunsIn, Stream};

/// An agent and all its descendants. An anonymous pipe cannot be awaited with a deadline, so threads do the waiting.
pub(crate) struct Family {
    job: OwnedHandle,
    events: Receiver<Event>,
    /// Keeps the channel open, so that a wait lasts its time after the threads have ended too.
    _sender: SyncSender<Event>,
}

impl Family {
    /// Starts the agent, whose output must be piped.
    pub fn spawn(mut command: Command, _task_id: &str, _runs_in: RunsIn) -> io::Result<Self> {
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

    /// There is no subscription here, so the caller finds a cancellation at its next tick.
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
