//! The bell on Windows: one file that every waiter watches.

use std::io;
use std::sync::Arc;

use camino::Utf8Path;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::files;

const FILE: &str = "ring";

pub(super) fn ring(folder: &Utf8Path) {
    let _nobody_has_listened_yet = std::fs::write(folder.join(FILE), "!");
}

fn listen(folder: &Utf8Path, on_ring: impl Fn() + Send + 'static) -> io::Result<RecommendedWatcher> {
    files::create_private_dir(folder)?;
    // An error, or an event with no path, can mean that events were lost.
    let on_event = move |event: notify::Result<notify::Event>| {
        if event.ok().and_then(|event| event.paths.into_iter().next()).is_none_or(|path| path.ends_with(FILE)) {
            on_ring();
        }
    };
    let mut watcher = notify::recommended_watcher(on_event).map_err(io::Error::other)?;
    watcher.watch(folder.as_std_path(), RecursiveMode::NonRecursive).map_err(io::Error::other)?;
    Ok(watcher)
}

pub(crate) struct Subscription {
    _watcher: RecommendedWatcher,
    rings: Arc<Notify>,
}

impl Subscription {
    pub(super) fn new(folder: &Utf8Path) -> io::Result<Self> {
        let rings = Arc::new(Notify::new());
        let ringer = rings.clone();
        listen(folder, move || ringer.notify_one()).map(|_watcher| Self { _watcher, rings })
    }

    /// Returns once the bell has rung since the last call.
    pub async fn rung(&mut self) {
        self.rings.notified().await;
    }
}
