//! Starting a supervisor apart from its host.

use std::io::{self, Write};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::{HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::{Environment, JobObjects as jobs, Threading as threading};

use super::{check, own};

/// Tells the supervisor's second process from its first.
const DETACHED_VARIABLE: &str = "CEMPALA_DETACHED";
/// Out of reach of a Ctrl-C in the host's console, and of its closing.
const APART: u32 = threading::CREATE_NO_WINDOW | threading::CREATE_NEW_PROCESS_GROUP;

/// The host's end and the supervisor's standard input.
pub(crate) fn channel() -> io::Result<(Box<dyn Write + Send + Sync>, Stdio)> {
    let (ours, theirs) = crate::subprocess::input_channel()?;
    Ok((Box::new(ours), theirs))
}

/// An anonymous pipe cannot be awaited with a deadline, so the read that follows does the waiting.
pub(crate) fn await_answer(_output: &ChildStdout) -> io::Result<()> {
    Ok(())
}

pub(crate) fn spawn_supervisor(command: &mut Command) -> io::Result<Child> {
    outside_the_job(|flags| command.creation_flags(flags).spawn())
}

/// Starts a process outside this one's job, where that job allows.
fn outside_the_job<T>(mut start: impl FnMut(u32) -> io::Result<T>) -> io::Result<T> {
    start(APART | threading::CREATE_BREAKAWAY_FROM_JOB).or_else(|_| start(APART))
}

/// Whether the supervisor had to stay in a job of its host's. Codex's ends all its processes when Codex closes.
pub(crate) fn is_tied_to_host(supervisor: u32) -> bool {
    // SAFETY: the new handle is ours.
    let process = unsafe { own(threading::OpenProcess(threading::PROCESS_QUERY_INFORMATION, 0, supervisor)) };
    let Ok(process) = process else { return false };
    let mut is_in_job = 0;
    // SAFETY: the handle is open, and a null job stands for any.
    unsafe { jobs::IsProcessInJob(process.as_raw_handle(), null_mut(), &mut is_in_job) };
    is_in_job != 0
}

/// Starts this command again. That process gets `true`, and is in nobody's process tree once this one exits.
pub(crate) fn detach() -> io::Result<bool> {
    if std::env::var_os(DETACHED_VARIABLE).is_some() {
        // SAFETY: on Windows, changing the environment is always safe.
        unsafe { std::env::remove_var(DETACHED_VARIABLE) };
        for handle in standard_handles() {
            // SAFETY: the handle is open. Without the flag, the agent does not get the host's pipes.
            unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
        }
        return Ok(true);
    }
    // SAFETY: as above.
    unsafe { std::env::set_var(DETACHED_VARIABLE, "1") };
    outside_the_job(start_again).map(|()| false)
}

fn standard_handles() -> [HANDLE; 3] {
    [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()]
}

/// The new process inherits the standard handles alone. `Command` would pass on all that this one has inherited, such
/// as the host's own output, whose reader would then wait for as long as the run lasts.
fn start_again(flags: u32) -> io::Result<()> {
    let program: Vec<u16> = std::env::current_exe()?.as_os_str().encode_wide().chain([0]).collect();
    let handles = standard_handles();
    let mut startup = threading::STARTUPINFOEXW::default();
    startup.StartupInfo.cb = size_of_val(&startup) as u32;
    startup.StartupInfo.dwFlags = threading::STARTF_USESTDHANDLES;
    [startup.StartupInfo.hStdInput, startup.StartupInfo.hStdOutput, startup.StartupInfo.hStdError] = handles;

    let mut size = 0;
    // SAFETY: without a list, the call only says how large one is.
    unsafe { threading::InitializeProcThreadAttributeList(null_mut(), 1, 0, &mut size) };
    let mut attributes = vec![0_usize; size.div_ceil(size_of::<usize>())];
    startup.lpAttributeList = attributes.as_mut_ptr().cast();
    let mut started = threading::PROCESS_INFORMATION::default();
    // SAFETY: the list has the size that was asked for, and it and `handles` outlive the calls. The command line is
    // this process's own, which is writable and read by no other thread. The two new handles are ours.
    unsafe {
        check(threading::InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &mut size))?;
        check(threading::UpdateProcThreadAttribute(
            startup.lpAttributeList,
            0,
            threading::PROC_THREAD_ATTRIBUTE_HANDLE_LIST as usize,
            handles.as_ptr().cast(),
            size_of_val(&handles),
            null_mut(),
            null(),
        ))?;
        check(threading::CreateProcessW(
            program.as_ptr(),
            Environment::GetCommandLineW().cast_mut(),
            null(),
            null(),
            true.into(),
            flags | threading::EXTENDED_STARTUPINFO_PRESENT,
            null(),
            null(),
            (&raw const startup).cast(),
            &mut started,
        ))?;
        threading::DeleteProcThreadAttributeList(startup.lpAttributeList);
        drop(own(started.hThread));
        own(started.hProcess).map(drop)
    }
}
