//! Wakes waiters in other processes, with no port, no daemon and no polling.
//!
//! A waiter subscribes, then queries, then sleeps, so that a ring between its query and its sleep is not missed.

#[cfg(unix)]
mod fifo;
#[cfg(windows)]
mod watched_file;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

#[cfg(unix)]
use fifo as platform;
#[cfg(unix)]
pub(crate) use fifo::ThreadSubscription;
pub(crate) use platform::Subscription;
#[cfg(windows)]
use watched_file as platform;

use crate::error::IoContext;
use crate::{Options, Result};

/// Everyone who subscribes to the same folder hears the same bell.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Bell {
    folder: Utf8PathBuf,
}

impl Bell {
    pub fn new(folder: Utf8PathBuf) -> Self {
        Self { folder }
    }

    /// Rung for every change that a call could be waiting for.
    pub fn common(options: &Options) -> Self {
        Self::new(options.state_dir.join("bell"))
    }

    /// Rung only for the waiter of one idle session.
    pub fn of_session(options: &Options, session: &str) -> Self {
        Self::new(options.state_dir.join("sessions").join(session))
    }

    pub fn folder(&self) -> &Utf8Path {
        &self.folder
    }

    /// Never blocks and cannot fail: a waiter that is not reached still wakes at its deadline.
    pub fn ring(&self) {
        platform::ring(&self.folder);
    }

    pub fn subscribe(&self) -> Result<Subscription> {
        Subscription::new(&self.folder).at("listen in", &self.folder)
    }

    /// Lets a plain thread sleep until the bell rings.
    pub fn sleeper(&self) -> Sleeper {
        Sleeper {
            #[cfg(unix)]
            subscription: self.subscribe_thread().ok(),
        }
    }

    /// For a plain thread, outside any runtime.
    #[cfg(unix)]
    pub fn subscribe_thread(&self) -> Result<ThreadSubscription> {
        ThreadSubscription::new(&self.folder).at("listen in", &self.folder)
    }
}

pub(crate) struct Sleeper {
    #[cfg(unix)]
    subscription: Option<ThreadSubscription>,
}

impl Sleeper {
    /// Where the bell cannot be heard, it returns soon, so that its caller looks again.
    pub fn sleep(&self, at_most: std::time::Duration) {
        #[cfg(unix)]
        if let Some(subscription) = &self.subscription {
            use rustix::event::{PollFd, PollFlags, poll};
            if poll(&mut [PollFd::new(subscription, PollFlags::IN)], at_most.try_into().ok().as_ref()) == Ok(1) {
                let _looked_at_either_way = subscription.wait();
            }
            return;
        }
        std::thread::sleep(at_most / 10);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn a_ring_before_the_sleep_reaches_every_waiter_once() {
        let folder = tempfile::tempdir().unwrap();
        let bell = Bell::new(folder.path().join("bell").try_into().unwrap());
        bell.ring();
        let (mut first, mut second) = (bell.subscribe().unwrap(), bell.subscribe().unwrap());
        bell.ring();
        for subscription in [&mut first, &mut second] {
            tokio::time::timeout(Duration::from_secs(30), subscription.rung()).await.unwrap();
        }
        #[cfg(unix)]
        assert!(tokio::time::timeout(Duration::from_millis(20), first.rung()).await.is_err());
    }
}
