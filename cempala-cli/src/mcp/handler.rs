//! Answers the client's requests.

use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cempala_core::{Caller, Effect, Reply};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
};
use rmcp::model::{GetPromptRequestParams, GetPromptResponse, ListPromptsResult};
use rmcp::model::{
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, Peer, RoleServer, ServerHandler};
use serde_json::{Map, Value, json};
use tokio::sync::{Mutex, MutexGuard, watch};
use tokio::time::Instant;

use super::backlog::Share;
use super::consent::{self, Consent};
use super::decode::Unreadable;
use super::project::Project;
use super::prompts;

const HEARTBEAT: Duration = Duration::from_secs(10);
/// Tools that start or stop processes, which takes too long for later calls to wait.
const SLOW_TOOLS: [&str; 2] = ["dispatch", "cancel_task"];
/// Gemini CLI adds this to every tool's schema, acts on it itself, and still passes it on.
const CLIENTS_OWN_ARGUMENT: &str = "wait_for_previous";

pub struct Server {
    project: Arc<Project>,
    /// Held by a call until it ends or begins to wait. It is fair, so calls take effect in the order in which they came.
    turn: Mutex<()>,
    has_input_ended: watch::Receiver<bool>,
    /// The client's process, noted before it can exit and leave this one to another parent.
    host_pid: Option<u32>,
    has_arrived: OnceLock<()>,
}

impl Server {
    pub fn new(project: Arc<Project>, has_input_ended: watch::Receiver<bool>) -> Self {
        Self {
            project,
            turn: Mutex::new(()),
            has_input_ended,
            host_pid: Caller::parent_pid(),
            has_arrived: OnceLock::new(),
        }
    }

    fn client(&self, name: Option<&str>, takes_progress: bool) -> Caller {
        let mut caller = Caller::mcp_client(name.unwrap_or_default(), takes_progress);
        caller.host_pid = self.host_pid;
        caller
    }

    fn caller(&self, context: &RequestContext<RoleServer>) -> Caller {
        let (meta, handshake) = (&context.meta, context.peer.peer_info());
        let name = meta.get("io.modelcontextprotocol/clientInfo").and_then(|client| client["name"].as_str());
        let name = name.or(handshake.as_ref().map(|handshake| handshake.client_info.name.as_str()));
        self.client(name, meta.contains_key("progressToken")).with_request_meta(meta)
    }

    /// Shows the session to its peers, without keeping the client waiting.
    fn arrive(&self, caller: Caller, peer: &Peer<RoleServer>) {
        if self.has_arrived.set(()).is_ok() {
            let (project, peer) = (self.project.clone(), peer.clone());
            tokio::spawn(async move {
                project.ask_by_request(&peer).await;
                project.cempala().with_caller(caller).arrive().await
            });
        }
    }

    /// `None` if the client stopped listening. That ends a wait, never a run.
    async fn call(
        &self,
        caller: Caller,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
        mut turn: Option<MutexGuard<'_, ()>>,
    ) -> Option<Reply> {
        let (cempala, mut progress) = self.project.cempala().with_caller(caller).with_progress();
        let mut call = pin!(cempala.call_tool(&request.name, request.arguments.unwrap_or_default()));
        let (began, mut beats, mut activity) = (Instant::now(), 0, None);
        let mut has_input_ended = self.has_input_ended.clone();
        loop {
            tokio::select! {
                biased;
                () = context.ct.cancelled() => return None,
                reply = &mut call => return Some(reply),
                Some(change) = progress.next() => {
                    activity = Some(change.activity);
                    let_others_pass(&mut turn, context);
                }
                // A call that is not waiting finishes, so that piped requests are all answered.
                _ = async { has_input_ended.wait_for(|ended| *ended).await.map(drop) }, if activity.is_some() => return None,
                () = tokio::time::sleep_until(began + HEARTBEAT * (beats + 1)) => {
                    beats += 1;
                    if let Some(token) = context.meta.get_progress_token() {
                        let note = ProgressNotificationParam::new(token, (HEARTBEAT * beats).as_secs_f64());
                        let _client_has_gone = context.peer.notify_progress(note.with_message(activity.as_deref().unwrap_or("starting"))).await;
                    }
                }
            }
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut capabilities = ServerCapabilities::builder().enable_tools().build();
        if !self.project.cempala().is_worker() {
            capabilities.prompts = Some(Default::default());
        }
        if Caller::parent_needs_handshake() {
            // A cached list of tools would also let Codex put off starting a thread's server.
            let uncached = json!({"codex/tool-catalog-cache": {"cacheable": false}});
            capabilities.experimental = serde_json::from_value(uncached).ok();
        }
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("cempala", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.project.cempala().instructions())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if let Some(handshake) = context.peer.peer_info() {
            self.arrive(self.client(Some(&handshake.client_info.name), false), &context.peer);
        }
    }

    async fn on_roots_list_changed(&self, _: NotificationContext<RoleServer>) {
        self.project.forget_roots().await;
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(prompts::all()))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        prompts::get(&request).map(Into::into)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.arrive(self.caller(&context), &context.peer);
        Ok(ListToolsResult::with_all_items(self.project.cempala().tools().map(describe).collect()))
    }

    async fn call_tool(
        &self,
        mut request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut turn = Some(self.turn.lock().await);
        if super::takes_requests(&context) {
            Box::pin(self.project.ask_by_request(&context.peer)).await;
        } else if context.client_capabilities().is_some_and(|capabilities| capabilities.roots.is_some())
            && let Some(ask) = self.project.ask_by_reply(&request).await
        {
            return Ok(ask.into());
        }
        if SLOW_TOOLS.contains(&&*request.name) {
            turn = None;
        }
        if let Some(arguments) = &mut request.arguments {
            arguments.shift_remove(CLIENTS_OWN_ARGUMENT);
        }
        let mut caller = self.caller(&context);
        if let Some(Unreadable(error)) = context.extensions.get() {
            return Ok(respond(
                Box::pin(self.project.cempala().with_caller(caller).refuse(&request.name, &Map::new(), error.clone()))
                    .await,
            ));
        }
        if request.name == "approve_path"
            && consent::can_ask(&context)
            && let Some(path) = request.arguments.as_ref().and_then(|arguments| arguments.get("path")?.as_str())
            && let Some(question) =
                Box::pin(self.project.cempala().with_caller(caller.clone()).approval_question(path)).await
        {
            let_others_pass(&mut turn, &context);
            match Box::pin(consent::ask(question, &request, &context)).await {
                Consent::Given => {}
                Consent::Refused => caller.approval_declined = true,
                Consent::Pending(ask) => return Ok(ask.into()),
            }
        }
        // Boxed, as rmcp moves this function's future several times for each request.
        let reply = Box::pin(self.call(caller, request, &context, turn)).await;
        reply
            .map(respond)
            .ok_or_else(|| ErrorData::internal_error("the wait was ended; any run that it started goes on", None))
    }
}

/// For a call that begins to wait.
fn let_others_pass(turn: &mut Option<MutexGuard<()>>, context: &RequestContext<RoleServer>) {
    *turn = None;
    if let Some(share) = context.extensions.get::<Share>() {
        share.release();
    }
}

fn respond(reply: Reply) -> CallToolResponse {
    let content = vec![ContentBlock::text(reply.json)];
    if reply.error.is_some() { CallToolResult::error(content) } else { CallToolResult::success(content) }.into()
}

fn describe(tool: cempala_core::Tool) -> Tool {
    // Clients ask the user about a tool unless it is read-only, or both harmless and closed-world.
    let annotations = match tool.effect {
        Effect::Reads => ToolAnnotations::new().read_only(true),
        Effect::Records => ToolAnnotations::new().destructive(false).open_world(false),
        _ => ToolAnnotations::new().destructive(true).open_world(true),
    };
    let described =
        Tool::new(tool.name, tool.description, Arc::new(tool.schema.into_owned())).with_annotations(annotations);
    // Clients defer tools and show only their names, from which no model would guess that this one asks Codex.
    match json!({"anthropic/alwaysLoad": true, "antigravity/alwaysLoad": true}) {
        Value::Object(always_load) if tool.name == "dispatch" => described.with_meta(always_load.into()),
        _ => described,
    }
}
