//! The handle that every operation is a method of.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::sync::{OnceCell, mpsc};

use super::notebook::Notebook;
use super::participant::SessionNeed;
use crate::{Caller, Error, Options, Result, logging};

/// The way in: every operation is a method of this.
///
/// It is cheap to clone and can be shared between threads. Its futures run on any tokio runtime that has its I/O and
/// time drivers enabled. Dropping one ends its wait, never a run that it started.
#[derive(Clone)]
pub struct Cempala {
    shared: Arc<Shared>,
    caller: Arc<Caller>,
    progress: Option<mpsc::UnboundedSender<Progress>>,
}

struct Shared {
    options: Arc<Options>,
    notebook: OnceCell<Notebook>,
}

impl Cempala {
    /// Reads the config and opens the notebook, creating or migrating it if need be.
    pub async fn open(options: Options) -> Result<Self> {
        let cempala = Self::new(options);
        cempala.notebook().await?;
        Ok(cempala)
    }

    /// Like [`Self::open`], but touches nothing until the first call. After a failure, each call tries again.
    ///
    /// If `CEMPALA_LOG` is in [`Options::env`] and the process has no `tracing` subscriber, this installs one that
    /// writes to standard error.
    pub fn new(options: Options) -> Self {
        logging::to_stderr(&options);
        let shared = Arc::new(Shared { options: Arc::new(options), notebook: OnceCell::new() });
        Self { shared, caller: Arc::default(), progress: None }
    }

    /// A handle on the same notebook whose calls are made as `caller`.
    #[must_use]
    pub fn with_caller(&self, caller: Caller) -> Self {
        Self { shared: self.shared.clone(), caller: Arc::new(caller), progress: self.progress.clone() }
    }

    /// A handle whose waiting calls report to the stream. The stream ends when that handle is dropped.
    pub fn with_progress(&self) -> (Self, ProgressStream) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self { progress: Some(sender), ..self.clone() }, ProgressStream(receiver))
    }

    /// Who this handle's calls are made as.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.shared.options
    }

    /// Opens the notebook and shows the caller as an open session now, instead of at its first call.
    pub async fn arrive(&self) -> Result<()> {
        self.notebook().await?.participant(self.options(), self.caller(), SessionNeed::IfPresent).await.map(drop)
    }

    pub(crate) async fn notebook(&self) -> Result<&Notebook> {
        let open = |options: &Options| tracing::info_span!("open_notebook").in_scope(|| Notebook::open(options));
        self.shared.notebook.get_or_try_init(|| self.blocking(open)).await
    }

    /// Runs file or process work off the host's executor.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Options) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let options = self.shared.options.clone();
        off_executor(move || work(&options)).await?
    }

    pub(crate) fn wants_progress(&self) -> bool {
        self.progress.is_some()
    }

    pub(crate) fn report_progress(&self, task_id: Option<&str>, activity: &str) {
        if let Some(stream) = &self.progress {
            let _nobody_listens =
                stream.send(Progress { task_id: task_id.map(str::to_owned), activity: activity.into() });
        }
    }
}

/// Does `work` on a thread that may block.
pub(crate) async fn off_executor<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let done = tokio::task::spawn_blocking(logging::in_current_span(work)).await;
    done.map_err(|error| Error::storage(format!("the call was interrupted: {error}")).caused_by(error))
}

impl std::fmt::Debug for Cempala {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cempala").field("options", self.options()).field("caller", self.caller()).finish()
    }
}

record! {
    /// What a waiting call is waiting for.
    // Swift's Foundation has a `Progress` of its own.
    #[cfg_attr(feature = "uniffi", uniffi(name = "TaskProgress"))]
    pub struct Progress {
        /// The task, known from the moment its run starts.
        pub task_id: Option<String>,
        /// What the agent is doing, in a short line. It is the agent's text: escape it before showing it.
        pub activity: String,
    }
}

/// A [`Stream`](futures_core::Stream) of [`Progress`], with an item each time the activity changes.
#[derive(Debug)]
pub struct ProgressStream(mpsc::UnboundedReceiver<Progress>);

impl ProgressStream {
    /// The next change, or `None` once the handle that reports here is gone.
    pub async fn next(&mut self) -> Option<Progress> {
        self.0.recv().await
    }
}

impl futures_core::Stream for ProgressStream {
    type Item = Progress;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Progress>> {
        self.0.poll_recv(context)
    }
}
