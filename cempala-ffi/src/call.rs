//! A call by name that its host polls, waits for or abandons. It never calls into the host.

use std::sync::Arc;
use std::time::Duration;

use cempala_core::{Cempala, Error, Progress, Reply, Result};
use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use crate::fork::Process;
use crate::host::{self, Begin, Host};

pub enum Event {
    /// A [`Progress`] as JSON.
    Progress(String),
    Reply(Reply),
}

pub struct Call {
    mailbox: Arc<Mailbox>,
    process: Process,
}

#[derive(Default)]
struct Mailbox {
    state: Mutex<State>,
    changed: Condvar,
    abandoned: Notify,
}

#[derive(Default)]
struct State {
    /// Each event replaces the one before, so a host that is slow to look gets the latest.
    event: Option<Event>,
    has_ended: bool,
    /// Made when the host first asks for it.
    flag: Option<flag::Flag>,
}

/// The running side of a call. However it ends, the host gets a reply.
struct Sender(Arc<Mailbox>);

impl Call {
    /// Progress is reported only if the host `follows` it.
    pub fn start(host: &Host, begin: Begin, operation: &str, arguments: &str, follows: bool) -> Result<Self> {
        let mailbox = Arc::<Mailbox>::default();
        let sender = Sender(mailbox.clone());
        let operation = operation.to_owned();
        let arguments = arguments.to_owned();
        host.run(begin, |cempala| async move {
            let call = |cempala: Cempala| async move { cempala.call(&operation, &arguments).await };
            let report = |progress| sender.progress(&progress);
            let reply = async { if follows { host::follow(cempala, report, call).await } else { call(cempala).await } };
            tokio::select! {
                biased;
                () = sender.0.abandoned.notified() => {}
                reply = reply => sender.0.post(Event::Reply(reply)),
            }
        })?;
        Ok(Self { mailbox, process: Process::current() })
    }

    /// The next event, or `None` if none comes within `timeout`. With no `timeout`, it waits for one.
    pub fn next(&self, timeout: Option<Duration>) -> Result<Option<Event>> {
        self.process.require_current()?;
        let mut state = self.mailbox.state.lock();
        let must_wait = |state: &mut State| !state.is_ready();
        match timeout {
            None => self.mailbox.changed.wait_while(&mut state, must_wait),
            Some(Duration::ZERO) => {}
            Some(timeout) => {
                self.mailbox.changed.wait_while_for(&mut state, must_wait, timeout);
            }
        }
        let event = state.event.take();
        if event.is_none() && state.has_ended {
            return Err(Error::invalid_state("this call's reply was already taken"));
        }
        state.update_flag();
        Ok(event)
    }

    /// A descriptor that is readable while [`Self::next`] would not wait. It lasts as long as the call.
    pub fn descriptor(&self) -> Option<i32> {
        self.process.require_current().ok()?;
        let mut state = self.mailbox.state.lock();
        if state.flag.is_none() {
            state.flag = flag::Flag::new();
        }
        state.update_flag();
        state.flag.as_ref().map(flag::Flag::descriptor)
    }

    /// Ends the wait, never a run.
    pub fn abandon(&self) {
        if self.process.require_current().is_ok() {
            self.mailbox.abandoned.notify_one();
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.abandon();
    }
}

impl State {
    /// Whether [`Call::next`] would return at once.
    fn is_ready(&self) -> bool {
        self.event.is_some() || self.has_ended
    }

    fn update_flag(&mut self) {
        let is_ready = self.is_ready();
        if let Some(flag) = &mut self.flag {
            flag.set(is_ready);
        }
    }
}

impl Mailbox {
    fn post(&self, event: Event) {
        let mut state = self.state.lock();
        state.has_ended = matches!(event, Event::Reply(_));
        state.event = Some(event);
        state.update_flag();
        self.changed.notify_all();
    }
}

impl Sender {
    fn progress(&self, progress: &Progress) {
        self.0.post(Event::Progress(serde_json::json!(progress).to_string()));
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        if !self.0.state.lock().has_ended {
            self.0.post(Event::Reply(host::interrupted().into()));
        }
    }
}

#[cfg(unix)]
mod flag {
    use std::io::{Read, Write};
    use std::os::fd::AsRawFd;
    use std::os::unix::net::UnixStream;

    /// A socket that holds one byte while it is set.
    pub struct Flag {
        reader: UnixStream,
        writer: UnixStream,
        is_set: bool,
    }

    impl Flag {
        pub fn new() -> Option<Self> {
            let (reader, writer) = UnixStream::pair().ok()?;
            reader.set_nonblocking(true).ok()?;
            Some(Self { reader, writer, is_set: false })
        }

        pub fn set(&mut self, is_set: bool) {
            if is_set == self.is_set {
                return;
            }
            self.is_set = is_set;
            // This fails only if the host has read or closed the descriptor.
            let _host_meddled = if is_set { self.writer.write_all(b"!") } else { self.reader.read_exact(&mut [0]) };
        }

        pub fn descriptor(&self) -> i32 {
            self.reader.as_raw_fd()
        }
    }
}

/// Elsewhere there is no descriptor, and hosts poll.
#[cfg(not(unix))]
mod flag {
    pub enum Flag {}

    impl Flag {
        pub fn new() -> Option<Self> {
            None
        }

        pub fn set(&mut self, _: bool) {}

        pub fn descriptor(&self) -> i32 {
            match *self {}
        }
    }
}
