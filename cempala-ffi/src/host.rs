//! A handle with a runtime of its own, for hosts that have none.

use std::task::{Context, Waker};
use std::thread::JoinHandle;
use std::time::Duration;

use cempala_core::{Cempala, Error, Progress, Result};
use parking_lot::RwLock;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use crate::fork::Process;
use crate::settings::Settings;

/// How long closing waits for file or process work that has begun.
const CLOSING_TIMEOUT: Duration = Duration::from_secs(2);

/// Where a call runs until it first has to wait.
#[derive(Clone, Copy, PartialEq)]
pub enum Begin {
    /// On the caller's thread, so that a call that never waits never changes threads.
    Here,
    /// On the runtime's thread.
    InBackground,
}

pub struct Host {
    /// `None` once closed. Calls begin under the read lock, so that none meets a runtime that is shutting down.
    running: RwLock<Option<Running>>,
    process: Process,
}

struct Running {
    cempala: Cempala,
    runtime: Handle,
    /// Dropping this ends the thread.
    stop: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

impl Host {
    pub fn open(settings: Settings) -> Result<Self> {
        let is_lazy = settings.is_lazy();
        let cempala = settings.into_handle()?;
        let process = Process::current();
        process.count_in()?;
        let running = match Running::start(cempala.clone()) {
            Ok(running) => running,
            Err(error) => {
                process.count_out();
                return Err(error);
            }
        };
        let runtime = running.runtime.clone();
        let host = Self { running: RwLock::new(Some(running)), process };
        if !is_lazy {
            // Moved, so that on failure the notebook is closed by the time that `host` counts itself out.
            runtime.block_on(async move { cempala.arrive().await })?;
        }
        Ok(host)
    }

    /// Starts `work`, which reports its own outcome. Closing drops it.
    pub fn run<F>(&self, begin: Begin, work: impl FnOnce(Cempala) -> F) -> Result<()>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.process.require_current()?;
        let running = self.running.read();
        let Running { cempala, runtime, .. } = running.as_ref().ok_or_else(closed)?;
        let _inside = runtime.enter();
        let mut work = Box::pin(work(cempala.clone()));
        let is_done = match begin {
            // No waker is needed, as the runtime polls whatever is spawned.
            Begin::Here => work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready(),
            Begin::InBackground => false,
        };
        if !is_done {
            runtime.spawn(work);
        }
        Ok(())
    }

    /// Ends the waits in flight and the host's session. Runs go on.
    pub fn close(&self) {
        if self.process.require_current().is_err() {
            return;
        }
        let mut running = self.running.write();
        if let Some(Running { cempala, stop, thread, .. }) = running.take() {
            drop(stop);
            drop(cempala);
            let _reported_by_the_panic_hook = thread.join();
            self.process.count_out();
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.close();
        // Only a forked child still has one. The thread, the notebook's locks and the session are its parent's.
        std::mem::forget(self.running.get_mut().take());
    }
}

impl Running {
    fn start(cempala: Cempala) -> Result<Self> {
        let failed = |cause| Error::storage(format!("cannot start Cempala's thread: {cause}"));
        let driver = Builder::new_current_thread().enable_io().enable_time().thread_name("cempala").build();
        let driver = driver.map_err(failed)?;
        let runtime = driver.handle().clone();
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("cempala".into()).spawn(move || {
            let _sender_was_dropped = driver.block_on(stopped);
            driver.shutdown_timeout(CLOSING_TIMEOUT);
        });
        Ok(Self { cempala, runtime, stop, thread: thread.map_err(failed)? })
    }
}

fn closed() -> Error {
    Error::invalid_state("the Cempala handle is closed; any run that it started goes on")
}

/// The error of a call that was dropped before it had an outcome.
pub fn interrupted() -> Error {
    Error::invalid_state("the call was cancelled, or its handle closed; any run that it started goes on")
}

/// Runs `work` on a handle whose progress goes to `report`.
pub async fn follow<T, F>(cempala: Cempala, report: impl Fn(Progress), work: impl FnOnce(Cempala) -> F) -> T
where
    F: Future<Output = T>,
{
    let (cempala, mut progress) = cempala.with_progress();
    let mut work = std::pin::pin!(work(cempala));
    loop {
        tokio::select! {
            outcome = &mut work => return outcome,
            Some(change) = progress.next() => report(change),
        }
    }
}
