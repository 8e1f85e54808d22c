//! An agent and all its descendants. The CLIs give each shell command its own session, so no group holds a whole run.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{self as sys, Pid, Signal, WaitOptions};

use super::system;
use crate::bell::{Bell, ThreadSubscription};
use crate::options::TASK_VARIABLE;
use crate::processes::Process;
use crate::run::process::{CHUNK_BYTES, Event, KILL_PATIENCE, RunsIn, Stream};
use crate::subprocess;

/// How often to look for the exit of an agent that has closed its output, where no descriptor tells of it.
const EXIT_POLL: Duration = Duration::from_millis(2);

/// It is watched from one thread, as starting more would take longer than a short run does.
pub(crate) struct Family {
    task_id: String,
    /// Linux hands a supervisor's orphaned descendants to it, so none can slip away.
    adopts_orphans: bool,
    agent: Child,
    _tether: system::Tether,
    has_exited: bool,
    /// There is no child left to wait for.
    is_reaped: bool,
    open_streams: Vec<(Stream, OwnedFd)>,
    /// Readable once the agent has exited.
    exit_notice: Option<OwnedFd>,
    subscription: Option<ThreadSubscription>,
}

impl Family {
    /// Starts the agent, whose output must be piped.
    pub fn spawn(mut command: Command, task_id: &str, runs_in: RunsIn) -> io::Result<Self> {
        let adopts_orphans = runs_in == RunsIn::OwnProcess && system::adopt_orphans()?;
        let (mut agent, _tether) = system::spawn_tethered(command.process_group(0))?;
        let exit_notice = system::exit_notice(&agent);
        let output = agent.stdout.take().map(|pipe| (Stream::Output, pipe.into()));
        let errors = agent.stderr.take().map(|pipe| (Stream::Errors, pipe.into()));
        Ok(Self {
            task_id: task_id.into(),
            adopts_orphans,
            agent,
            _tether,
            has_exited: false,
            is_reaped: false,
            open_streams: output.into_iter().chain(errors).collect(),
            exit_notice,
            subscription: None,
        })
    }

    /// From now on a ring of `bell` ends [`Self::listen`] early.
    pub fn wake_on(&mut self, bell: &Bell) {
        self.subscription = self.subscription.take().or_else(|| bell.subscribe_thread().ok());
    }

    /// Waits up to `patience` for something to happen, and passes on what has.
    pub fn listen(&mut self, mut patience: Duration, hear: &mut dyn FnMut(Event)) {
        if self.open_streams.is_empty() && self.exit_notice.is_none() && !self.has_exited {
            patience = patience.min(EXIT_POLL);
        }
        let ready = self.await_readable(patience);
        let is_ready = |descriptor: BorrowedFd| ready.contains(&descriptor.as_raw_fd());

        self.open_streams.retain(
            |(stream, pipe)| {
                if is_ready(pipe.as_fd()) { read(*stream, pipe, hear) } else { true }
            },
        );
        if let Some(subscription) = &self.subscription
            && is_ready(subscription.as_fd())
            && subscription.wait().is_err()
        {
            self.subscription = None;
        }
        let exit = if self.adopts_orphans { self.reap_children() } else { self.reap_agent() };
        if let Some(exit) = exit {
            self.has_exited = true;
            self.exit_notice = None;
            hear(exit);
        }
    }

    /// Gives the descriptors that can be read, as soon as there is one or `patience` is over.
    fn await_readable(&self, patience: Duration) -> Vec<RawFd> {
        let mut descriptors: Vec<_> = self.open_streams.iter().map(|(_, pipe)| pipe.as_fd()).collect();
        descriptors.extend(self.subscription.as_ref().map(AsFd::as_fd));
        descriptors.extend(self.exit_notice.as_ref().map(AsFd::as_fd));
        let mut watched: Vec<_> = descriptors.iter().map(|descriptor| PollFd::new(descriptor, PollFlags::IN)).collect();
        let _nothing_is_ready = poll(&mut watched, patience.try_into().ok().as_ref());
        watched.iter().filter(|it| !it.revents().is_empty()).map(|it| it.as_fd().as_raw_fd()).collect()
    }

    /// Collects the agent and no other child. Gives its exit, once.
    fn reap_agent(&mut self) -> Option<Event> {
        if self.is_reaped {
            return None;
        }
        let code = match self.agent.try_wait() {
            Ok(None) => return None,
            Ok(Some(status)) => subprocess::exit_code(status),
            Err(_taken_by_the_host) => None,
        };
        self.is_reaped = true;
        Some(Event::Exited(code))
    }

    /// Collects every child that has ended. Gives the agent's exit, if that is among them.
    fn reap_children(&mut self) -> Option<Event> {
        let mut exit = None;
        while !self.is_reaped {
            match retry_on_intr(|| sys::wait(WaitOptions::NOHANG)) {
                Ok(None) => break,
                Ok(Some((pid, status))) if !self.has_exited && pid == Pid::from_child(&self.agent) => {
                    exit = Some(Event::Exited(subprocess::exit_code(ExitStatus::from_raw(status.as_raw()))));
                }
                Ok(Some(_orphan)) => {}
                Err(_no_children) => self.is_reaped = true,
            }
        }
        exit
    }

    /// TERM, then after `grace` KILL, for every process that is left. Returns once they are gone.
    pub fn end(&mut self, grace: Duration, hear: &mut dyn FnMut(Event)) {
        end_all(grace, |pause, known| {
            // They are heard meanwhile, or one with much to say as it leaves would be stuck on its pipe.
            let until = Instant::now() + pause;
            while !(self.adopts_orphans && self.is_reaped) && Instant::now() < until {
                self.listen(until.saturating_duration_since(Instant::now()), hear);
            }
            self.remaining(known)
        });
    }

    /// `None` once no process is left.
    fn remaining(&self, known: &BTreeSet<u32>) -> Option<BTreeSet<u32>> {
        if self.adopts_orphans {
            // Every member descends from this process, so none is left once it has no child.
            return if self.is_reaped { None } else { Some(members(&self.task_id, known, Some(std::process::id()))) };
        }
        let agent = if self.is_reaped { None } else { Some(self.agent.id()) };
        let left = members(&self.task_id, known, agent);
        if left.is_empty() { None } else { Some(left) }
    }
}

/// False once the stream has ended.
fn read(stream: Stream, pipe: &OwnedFd, hear: &mut dyn FnMut(Event)) -> bool {
    let mut bytes = Vec::with_capacity(CHUNK_BYTES);
    let is_open = retry_on_intr(|| rustix::io::read(pipe, spare_capacity(&mut bytes))).is_ok_and(|count| count > 0);
    hear(if is_open { Event::Printed(stream, bytes) } else { Event::Closed(stream) });
    is_open
}

/// Kills what a lost run left behind, known by the task's mark in its environment and never by a stored pid.
pub(crate) fn end_strays(task_id: &str) {
    end_all(Duration::ZERO, |pause, known| {
        std::thread::sleep(pause);
        Some(members(task_id, known, None)).filter(|left| !left.is_empty())
    });
}

/// `remaining` lets a pause pass, and gives the members that are then left. It gets those of a moment ago, since one
/// whose parent has just died is no longer a descendant.
fn end_all(grace: Duration, mut remaining: impl FnMut(Duration, &BTreeSet<u32>) -> Option<BTreeSet<u32>>) {
    let began = Instant::now();
    let mut pause = Duration::ZERO;
    let mut known = BTreeSet::new();
    while began.elapsed() < grace + KILL_PATIENCE
        && let Some(left) = remaining(pause, &known)
    {
        let signal = if began.elapsed() < grace { Signal::TERM } else { Signal::KILL };
        // Each gets TERM only once.
        let due = left.iter().filter(|pid| signal == Signal::KILL || !known.contains(pid));
        for pid in due.filter_map(|pid| Pid::from_raw(pid.cast_signed())) {
            let _already_gone = sys::kill_process(pid, signal);
        }
        known = left;
        pause = (began.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(25));
    }
}

/// The marked and the known processes, `root`, and all their descendants; never this process.
fn members(task_id: &str, known: &BTreeSet<u32>, root: Option<u32>) -> BTreeSet<u32> {
    let mut others = Process::all_with(&format!("{TASK_VARIABLE}={task_id}"));
    let mut members = BTreeSet::new();
    // Each new member can make members of its children, so the search starts over.
    loop {
        let next = others.iter().position(|(is_marked, Process { pid, parent, .. })| {
            *is_marked || Some(*pid) == root || known.contains(pid) || members.contains(parent)
        });
        let Some(next) = next else { break };
        let (_, process) = others.swap_remove(next);
        members.insert(process.pid);
    }
    members.remove(&std::process::id());
    members
}
