//! One JSON-RPC message a line. A line that is too long or is not JSON gets an error, and the server goes on.

use std::io;
use std::sync::Arc;

use cempala_core::{Error, REQUEST_LIMIT};
use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{Mutex, watch};

use super::backlog::Backlog;
use super::decode::{self, Decoded};
use super::open_requests::OpenRequests;
use super::skeleton::Skeleton;
use super::stdio::{self, Input, Output};

/// Buffers are let go after a message larger than this, so that one large call does not stay in memory.
const KEPT_BYTES: usize = 64 << 10;
/// About what serving a message takes, besides its own bytes.
const SERVING_BYTES: usize = 64 << 10;
/// About what the task that writes a message takes.
const WRITING_BYTES: usize = 1 << 10;

pub struct Lines {
    input: BufReader<Input>,
    line: Vec<u8>,
    /// Stands in for `line` once that has passed the limit.
    oversized: Option<Skeleton>,
    output: Arc<Mutex<Writer>>,
    input_ended: watch::Sender<bool>,
    backlog: Backlog,
    open: OpenRequests,
}

/// Keeps what is not yet written, as rmcp drops a progress note's write when its call is cancelled.
struct Writer {
    output: Output,
    pending: Vec<u8>,
    written: usize,
}

impl Writer {
    async fn send(&mut self, line: Vec<u8>) -> io::Result<()> {
        self.pending.extend(line);
        self.pending.push(b'\n');
        let outcome = self.write_pending().await;
        self.written = 0;
        self.pending.clear();
        self.pending.shrink_to(KEPT_BYTES);
        outcome
    }

    async fn write_pending(&mut self) -> io::Result<()> {
        while self.written < self.pending.len() {
            self.written += self.output.write(&self.pending[self.written..]).await?;
        }
        self.output.flush().await
    }
}

impl Lines {
    pub fn stdio(input_ended: watch::Sender<bool>) -> Self {
        let (input, output) = stdio::open();
        let output = Arc::new(Mutex::new(Writer { output, pending: Vec::new(), written: 0 }));
        Self {
            input: BufReader::with_capacity(KEPT_BYTES, input),
            line: Vec::new(),
            oversized: None,
            output,
            input_ended,
            backlog: Backlog::default(),
            open: OpenRequests::default(),
        }
    }

    fn write(&self, message: &ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + use<> {
        let output = self.output.clone();
        let line = serde_json::to_vec(message);
        let share = self.backlog.add(WRITING_BYTES + line.as_ref().map_or(0, Vec::capacity));
        async move {
            let _until_written = share;
            output.lock().await.send(line?).await
        }
    }

    /// Reads up to the end of a line; false at the end of input. All its state is in `self`, as rmcp drops it freely.
    async fn read_line(&mut self) -> bool {
        self.backlog.wait_for_room().await;
        loop {
            let bytes = self.input.fill_buf().await.unwrap_or_default();
            if bytes.is_empty() {
                // The last line needs no line end.
                return !self.line.is_empty() || self.oversized.is_some();
            }
            let end = memchr::memchr(b'\n', bytes);
            let part = &bytes[..end.unwrap_or(bytes.len())];
            if self.line.len() + part.len() > REQUEST_LIMIT {
                self.oversized = Some(Skeleton::of(&std::mem::take(&mut self.line)));
            }
            match &mut self.oversized {
                Some(skeleton) => skeleton.feed(part),
                None => self.line.extend_from_slice(part),
            }
            let used = end.map_or(bytes.len(), |end| end + 1);
            self.input.consume(used);
            if end.is_some() {
                return true;
            }
        }
    }

    /// Decodes the line that has been read, and makes room for the next.
    fn take_line(&mut self) -> Decoded {
        let decoded = match self.oversized.take() {
            Some(skeleton) => decode::refuse(&skeleton, Error::request_too_large()),
            None => decode::line(&self.line),
        };
        let line_bytes = self.line.len();
        self.line.clear();
        self.line.shrink_to(KEPT_BYTES);
        match decoded {
            Decoded::Message(message) => self.open.admit(message, self.backlog.add(SERVING_BYTES + line_bytes)),
            other => other,
        }
    }
}

impl Transport<RoleServer> for Lines {
    type Error = io::Error;

    fn send(&mut self, mut message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.open.restore_id(&mut message);
        self.write(&message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        while self.read_line().await {
            match self.take_line() {
                Decoded::Message(message) => return Some(message),
                Decoded::Answer(error) => {
                    // Spawned, so that it goes out even if this future is dropped.
                    let _client_has_gone = tokio::spawn(self.write(&error)).await;
                }
                Decoded::Nothing => {}
            }
        }
        self.input_ended.send_replace(true);
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
