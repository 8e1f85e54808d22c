//! The machine's live processes.

pub(crate) struct Process {
    pub pid: u32,
    pub parent: u32,
    /// The start of its program's file name.
    pub name: String,
}

/// The process that started this one.
pub(crate) fn parent() -> Option<u32> {
    #[cfg(unix)]
    return Some(std::os::unix::process::parent_id());
    #[cfg(not(unix))]
    return Process::of(std::process::id()).map(|own| own.parent);
}

/// This process's parent and its parent: a client may start a hook through a shell.
pub(crate) fn nearest_ancestors() -> Vec<u32> {
    std::iter::successors(parent(), |pid| Some(Process::of(*pid)?.parent)).take(2).collect()
}

pub(crate) fn is_alive(pid: u32) -> bool {
    #[cfg(unix)]
    return rustix::process::Pid::from_raw(pid.cast_signed().max(0))
        .is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok());
    #[cfg(not(unix))]
    return Process::of(pid).is_some();
}

#[cfg(all(target_os = "linux", not(feature = "test-portable-processes")))]
mod system {
    use std::fs;
    use std::path::PathBuf;

    use super::Process;

    impl Process {
        pub fn of(pid: u32) -> Option<Self> {
            let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
            let stat = String::from_utf8_lossy(&stat);
            // The name comes in brackets and can hold anything; state and parent follow it.
            let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
            let mut fields = rest.split_whitespace();
            let is_zombie = fields.next()? == "Z";
            if is_zombie {
                return None;
            }
            let parent = fields.next()?.parse().ok()?;
            Some(Self { pid, parent, name: name.into() })
        }

        pub fn all() -> Vec<Self> {
            let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
            entries.filter_map(|entry| Self::of(entry.file_name().to_str()?.parse().ok()?)).collect()
        }

        pub fn arguments(&self) -> Vec<String> {
            self.list("cmdline")
        }

        /// Unknown for another user's process.
        pub fn folder(&self) -> Option<PathBuf> {
            fs::read_link(format!("/proc/{}/cwd", self.pid)).ok()
        }

        /// All processes, each with whether its environment holds `entry`.
        pub fn all_with(entry: &str) -> Vec<(bool, Self)> {
            Self::all()
                .into_iter()
                .map(|process| (process.list("environ").iter().any(|it| it == entry), process))
                .collect()
        }

        fn list(&self, file: &str) -> Vec<String> {
            let bytes = fs::read(format!("/proc/{}/{file}", self.pid)).unwrap_or_default();
            String::from_utf8_lossy(&bytes).split('\0').map(str::to_owned).collect()
        }
    }
}

#[cfg(any(not(target_os = "linux"), feature = "test-portable-processes"))]
mod system {
    use std::path::PathBuf;

    use sysinfo::{Pid, ProcessRefreshKind as Details, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

    use super::Process;

    /// Looks at one process, or at all.
    fn read<T>(pid: Option<u32>, details: Details, take: impl Fn(&sysinfo::Process) -> T) -> Vec<T> {
        let Ok(mut system) = System::new() else { return Vec::new() };
        let pid = pid.map(Pid::from_u32);
        let which = if pid.is_some() { ProcessesToUpdate::Some(pid.as_slice()) } else { ProcessesToUpdate::All };
        system.refresh_processes_specifics(which, false, details.without_tasks());
        system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie).map(take).collect()
    }

    impl Process {
        fn new(found: &sysinfo::Process) -> Self {
            let (pid, parent) = (found.pid().as_u32(), found.parent().map_or(0, Pid::as_u32));
            Self { pid, parent, name: found.name().to_string_lossy().into() }
        }

        pub fn of(pid: u32) -> Option<Self> {
            read(Some(pid), Details::nothing(), Self::new).pop()
        }

        pub fn all() -> Vec<Self> {
            read(None, Details::nothing(), Self::new)
        }

        pub fn arguments(&self) -> Vec<String> {
            let words = |found: &sysinfo::Process| found.cmd().iter().map(|it| it.to_string_lossy().into()).collect();
            read(Some(self.pid), Details::nothing().with_cmd(UpdateKind::Always), words).pop().unwrap_or_default()
        }

        /// Unknown for another user's process.
        pub fn folder(&self) -> Option<PathBuf> {
            read(Some(self.pid), Details::nothing().with_cwd(UpdateKind::Always), |it| it.cwd().map(Into::into))
                .pop()?
        }

        /// All processes, each with whether its environment holds `entry`.
        #[cfg(unix)]
        pub fn all_with(entry: &str) -> Vec<(bool, Self)> {
            let details = Details::nothing().with_environ(UpdateKind::Always);
            read(None, details, |found| (found.environ().iter().any(|it| it == entry), Self::new(found)))
        }
    }
}
