//! The session's project folder: the one that the server was started in, unless the client's roots lie elsewhere.

// MCP has deprecated roots, but they are still how clients say where the project is.
#![allow(deprecated)]

use std::time::Duration;

use camino::Utf8PathBuf;
use cempala_core::Cempala;
use rmcp::model::{CallToolRequestParams, InputRequest, InputRequiredResult, ListRootsRequest, ListRootsResult};
use rmcp::{Peer, RoleServer};
use serde::Deserialize;

/// How long calls are held up for a client that offers roots and does not list them.
const ROOTS_TIMEOUT: Duration = Duration::from_secs(10);
/// Names our question in a reply, and its answer in the repeated call.
const ROOTS: &str = "roots";

pub struct Project {
    cempala: parking_lot::Mutex<Cempala>,
    started_in: Utf8PathBuf,
    /// Locked while the client is being asked.
    knows_roots: tokio::sync::Mutex<bool>,
}

impl Project {
    pub fn new(cempala: Cempala) -> Self {
        Self { started_in: cempala.options().project.clone(), cempala: cempala.into(), knows_roots: false.into() }
    }

    /// The handle whose default folder is the project.
    pub fn cempala(&self) -> Cempala {
        self.cempala.lock().clone()
    }

    pub async fn forget_roots(&self) {
        *self.knows_roots.lock().await = false;
    }

    /// Asks a client that offered roots in its handshake, unless they are known.
    pub async fn ask_by_request(&self, peer: &Peer<RoleServer>) {
        if peer.peer_info().is_none_or(|handshake| handshake.capabilities.roots.is_none()) {
            return;
        }
        let mut knows_roots = self.knows_roots.lock().await;
        if !*knows_roots {
            if let Ok(Ok(roots)) = tokio::time::timeout(ROOTS_TIMEOUT, peer.list_roots()).await {
                self.follow(&roots);
            }
            *knows_roots = true;
        }
    }

    /// Takes the roots from a repeated call, or returns the reply that has the client repeat this one with them.
    pub async fn ask_by_reply(&self, call: &CallToolRequestParams) -> Option<InputRequiredResult> {
        let mut knows_roots = self.knows_roots.lock().await;
        if *knows_roots {
            return None;
        }
        if call.request_state.as_deref() != Some(ROOTS) {
            let requests = [(ROOTS.to_owned(), InputRequest::ListRoots(ListRootsRequest::default()))].into();
            return Some(InputRequiredResult::new(Some(requests), Some(ROOTS.into())));
        }
        let answer = call.input_responses.as_ref().and_then(|answers| answers.get(ROOTS));
        if let Some(roots) = answer.and_then(|answer| ListRootsResult::deserialize(answer).ok()) {
            self.follow(&roots);
        }
        *knows_roots = true;
        None
    }

    /// Moves to the first root, unless a root holds the folder in use or the one that the server was started in.
    fn follow(&self, listed: &ListRootsResult) {
        let roots: Vec<_> = listed.roots.iter().filter_map(|root| folder_of(&root.uri)).collect();
        let mut cempala = self.cempala.lock();
        // A worker's folder is its task's, whatever its client says.
        if cempala.is_worker() {
            return;
        }
        let mut options = cempala.options().clone();
        let is_in_a_root = |folder| roots.iter().any(|root| holds(root, folder));
        if is_in_a_root(&options.project) {
            return;
        }
        let chosen = if is_in_a_root(&self.started_in) { Some(&self.started_in) } else { roots.first() };
        if let Some(folder) = chosen
            && *folder != options.project
        {
            options.project = folder.clone();
            // A session in the old folder closes with the old handle.
            *cempala = Cempala::new(options);
        }
    }
}

fn holds(root: &Utf8PathBuf, folder: &Utf8PathBuf) -> bool {
    match (root.canonicalize(), folder.canonicalize()) {
        (Ok(root), Ok(folder)) => folder.starts_with(root),
        _ => false,
    }
}

/// The folder on this machine that a `file:` URI names, if there is one.
fn folder_of(uri: &str) -> Option<Utf8PathBuf> {
    let host_and_path = uri.strip_prefix("file://")?;
    let encoded_path = host_and_path.strip_prefix("localhost").unwrap_or(host_and_path);
    let path = percent_encoding::percent_decode_str(encoded_path).decode_utf8().ok()?;
    // On Windows a slash comes before the drive.
    let folder = Utf8PathBuf::from(if cfg!(windows) { path.trim_start_matches('/') } else { &path });
    (folder.is_absolute() && folder.is_dir()).then_some(folder)
}
