//! Bounds the memory of calls that are yet to be served and of replies that the client has yet to read.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::watch;

/// Past this many bytes no more input is read, which makes the client wait.
const MOST_BYTES: usize = 16 << 20;

/// The total of all shares, in bytes.
#[derive(Clone, Default)]
pub struct Backlog(watch::Sender<usize>);

/// A share of the backlog, until it is released or its last clone is dropped.
#[derive(Clone)]
pub struct Share(Arc<Held>);

struct Held {
    backlog: Backlog,
    bytes: AtomicUsize,
}

impl Backlog {
    pub fn add(&self, bytes: usize) -> Share {
        self.0.send_modify(|total| *total += bytes);
        Share(Arc::new(Held { backlog: self.clone(), bytes: bytes.into() }))
    }

    pub async fn wait_for_room(&self) {
        // This fails only once the sender is dropped, and `self` is the sender.
        let _cannot_fail = self.0.subscribe().wait_for(|total| *total < MOST_BYTES).await.map(drop);
    }
}

impl Share {
    /// For a call that has begun to wait: what ends its wait may be input that is yet to be read.
    pub fn release(&self) {
        self.0.release();
    }
}

impl Held {
    fn release(&self) {
        let bytes = self.bytes.swap(0, Ordering::Relaxed);
        self.backlog.0.send_modify(|total| *total -= bytes);
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.release();
    }
}
