//! Spreads work on many files over the processor's cores.

use std::thread;

/// Calls `work` on this thread, and on one more for each other core, up to `most` in all. It returns once all have.
pub(super) fn run_on_several(most: usize, work: impl Fn() + Sync) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for _ in 1..cores.min(most) {
            let _others_do_its_share = thread::Builder::new().spawn_scoped(scope, &work);
        }
        work();
    });
}
