//! A typed UniFFI method for each row of the operation table, for Swift.

use std::sync::Arc;

use cempala_core::*;
use tokio::sync::{Mutex, Notify, mpsc, oneshot};

use crate::host::{self, Begin, Host};
use crate::settings::Settings;

/// The native handle that `Cempala` wraps.
#[derive(uniffi::Object)]
pub struct NativeHost {
    host: Host,
    last_inbox: parking_lot::Mutex<Option<Inbox>>,
}

/// Cancels and follows one call. UniFFI does not pass a Swift task's cancellation on by itself.
#[derive(uniffi::Object)]
pub struct CallControl {
    cancelled: Notify,
    /// The call takes this, so that the reports end when it does.
    reporter: parking_lot::Mutex<Option<mpsc::UnboundedSender<Progress>>>,
    reports: Mutex<mpsc::UnboundedReceiver<Progress>>,
}

#[uniffi::export]
impl CallControl {
    /// Progress is reported only if it `follows`.
    #[uniffi::constructor]
    pub fn new(follows: bool) -> Self {
        let (reporter, reports) = mpsc::unbounded_channel();
        Self { cancelled: Notify::new(), reporter: follows.then_some(reporter).into(), reports: reports.into() }
    }

    /// Ends the call's wait, never a run.
    pub fn cancel(&self) {
        self.cancelled.notify_one();
    }

    /// The next report, or nothing once the call has ended.
    pub async fn next_progress(&self) -> Option<Progress> {
        self.reports.lock().await.recv().await
    }
}

#[uniffi::export]
impl NativeHost {
    #[uniffi::constructor]
    pub fn new(settings: Settings) -> Result<Self, Error> {
        Ok(Self { host: Host::open(settings)?, last_inbox: Default::default() })
    }

    pub fn close(&self) {
        self.host.close();
    }

    /// What waited for the host at its latest reply.
    pub fn last_inbox(&self) -> Option<Inbox> {
        self.last_inbox.lock().clone()
    }
}

impl NativeHost {
    /// Runs `call` on the host's runtime. The future that this returns is polled by Swift, which has no runtime.
    async fn perform<T, F>(
        &self,
        control: Arc<CallControl>,
        call: impl FnOnce(Cempala) -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<Response<T>>> + Send,
    {
        let (sender, outcome) = oneshot::channel();
        let reporter = control.reporter.lock().take();
        self.host.run(Begin::Here, |cempala| async move {
            let work = async {
                match reporter {
                    Some(reporter) => {
                        let report = move |change| {
                            let _control_was_dropped = reporter.send(change);
                        };
                        host::follow(cempala, report, call).await
                    }
                    None => call(cempala).await,
                }
            };
            tokio::select! {
                            biased;
                            () = control.cancelled.notified() => {}
                            outcome = work => {
             let _caller_has_gone = sender.send(outcome);
            }
                        }
        })?;
        let Ok(outcome) = outcome.await else { return Err(host::interrupted()) };
        let response = outcome?;
        *self.last_inbox.lock() = response.inbox;
        Ok(response.data)
    }
}

macro_rules! export {
    ($($(#[doc = $doc:literal])* $name:ident($request:ident) -> $reply:ty = $offer:ident in $module:ident;)*) => {
        #[uniffi::export]
        impl NativeHost {
            $(
                $(#[doc = $doc])*
                pub async fn $name(&self, request: $request, control: Arc<CallControl>) -> Result<$reply, Error> {
                    self.perform(control, |cempala| async move { cempala.request(request).await }).await
                }
            )*
        }
    };
}

for_each_operation!(export);
