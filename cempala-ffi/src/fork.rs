//! Refuses the use of Cempala in a process that was forked while a handle was open.

use std::sync::atomic::{AtomicU64, Ordering};

use cempala_core::{Error, Result};

/// An [`OpenHandles`], packed. It is not behind a lock, which a fork could copy while held.
static OPEN: AtomicU64 = AtomicU64::new(0);

struct OpenHandles {
    /// The process that opened them. After a fork, that is the parent.
    owner: u32,
    count: u32,
}

impl OpenHandles {
    /// The count is in the low half, so that subtracting one from the whole lowers it.
    fn pack(self) -> u64 {
        (u64::from(self.owner) << 32) | u64::from(self.count)
    }

    fn unpack(packed: u64) -> Self {
        Self { owner: (packed >> 32) as u32, count: packed as u32 }
    }
}

/// A forked child has none of its parent's threads. It also inherits SQLite's belief that it holds the notebook's
/// locks, so even a new handle could lose what it writes.
#[derive(Clone, Copy)]
pub struct Process(u32);

impl Process {
    pub fn current() -> Self {
        Self(std::process::id())
    }

    pub fn require_current(self) -> Result<()> {
        if self.0 == std::process::id() { Ok(()) } else { Err(forked()) }
    }

    /// Counts a new handle. Fails if the open ones were inherited from another process.
    pub fn count_in(self) -> Result<()> {
        let add_one = |packed| {
            let open = OpenHandles::unpack(packed);
            if open.count > 0 && open.owner != self.0 {
                return None;
            }
            Some(OpenHandles { owner: self.0, count: open.count + 1 }.pack())
        };
        match OPEN.try_update(Ordering::SeqCst, Ordering::SeqCst, add_one) {
            Ok(_) => Ok(()),
            Err(_) => Err(forked()),
        }
    }

    pub fn count_out(self) {
        OPEN.fetch_sub(1, Ordering::SeqCst);
    }
}

fn forked() -> Error {
    Error::invalid_state(
        "this process was forked while Cempala was open, and cannot use its parent's notebook connection; close every \
         handle before forking, or start a new process (in Python's multiprocessing, by spawn or forkserver)",
    )
}
