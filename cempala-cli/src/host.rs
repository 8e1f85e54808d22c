//! This process as a host of the library.

use camino::Utf8PathBuf;
use cempala_core::{Cempala, Error, Options, Result};

/// This process's options, with this binary as the supervisor of its runs.
pub fn options() -> Result<Options> {
    let binary =
        own_binary().map_err(|error| Error::storage(format!("cannot find the cempala binary itself: {error}")))?;
    Ok(Options::from_env()?.with_binary(binary))
}

fn own_binary() -> std::io::Result<Utf8PathBuf> {
    Utf8PathBuf::try_from(std::env::current_exe()?).map_err(|error| error.into_io_error())
}

/// Runs `work` with a handle on a single-threaded runtime, which starts fastest and holds least.
pub fn block_on<T>(work: impl AsyncFnOnce(Cempala) -> Result<T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error::storage(format!("cannot start: {error}")))?;
    let outcome = runtime.block_on(work(Cempala::new(options()?)));
    // A read of a terminal's input cannot be interrupted, and must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

/// Resolves when the process is asked to stop.
pub async fn stop_signal() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        tokio::select! {
            _ = terminate.recv() => return,
            Ok(()) = tokio::signal::ctrl_c() => return,
        }
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
