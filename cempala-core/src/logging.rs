//! What `CEMPALA_LOG` turns on.
//!
//! Spans and events hold ids, names, paths and codes. They never hold what a user or an agent wrote, nor a variable's
//! value. That rules out a call's error message too, since it can quote an argument.

use std::io;
use std::sync::Arc;

use camino::Utf8Path;
use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Span, dispatcher};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::layer::SubscriberExt;

use crate::{Options, files};

const VARIABLE: &str = "CEMPALA_LOG";
const SUPERVISORS_FILE: &str = "supervisor.log";

/// For a host. Standard output is no place for a log: an MCP server speaks its protocol there.
pub(crate) fn to_stderr(options: &Options) {
    if let Some(level) = level(options) {
        subscribe(level, BoxMakeWriter::new(io::stderr));
    }
}

/// For a supervisor, which has no terminal. The file is pruned with the run's folder.
pub(crate) fn to_run_folder(options: &Options, folder: &Utf8Path) {
    if let Some(level) = level(options)
        && let Ok(file) = files::private_file().open(folder.join(SUPERVISORS_FILE))
    {
        subscribe(level, BoxMakeWriter::new(Arc::new(file)));
    }
}

fn level(options: &Options) -> Option<LevelFilter> {
    match options.var(VARIABLE)?.trim().to_ascii_lowercase().as_str() {
        "" | "0" | "off" | "false" => None,
        "error" => Some(LevelFilter::ERROR),
        "warn" => Some(LevelFilter::WARN),
        "debug" | "trace" => Some(LevelFilter::DEBUG),
        _ => Some(LevelFilter::INFO),
    }
}

fn subscribe(level: LevelFilter, writer: BoxMakeWriter) {
    // Knowing what has begun helps where something never ends.
    let span_events = if level == LevelFilter::DEBUG { FmtSpan::NEW | FmtSpan::CLOSE } else { FmtSpan::CLOSE };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(writer)
        .with_span_events(span_events)
        .with_target(false)
        .log_internal_errors(false);
    // Other crates stay silent: the MCP library would log whole requests, prompts included.
    let only_ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let subscriber = tracing_subscriber::registry().with(only_ours).with(lines);
    let _the_hosts_own_stays = dispatcher::set_global_default(Dispatch::new(subscriber));
}

/// Keeps `work` inside the current span when another thread does it.
pub(crate) fn in_current_span<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let span = Span::current();
    move || span.in_scope(work)
}
