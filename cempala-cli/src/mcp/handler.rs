//! Answers the client's requests.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use cempala_core::{Caller, Cempala, Effect, Reply};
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
    has_arrived: AtomicBool,
}

impl Server {
    pub fn new(project: Arc<Project>, has_input_ended: watch::Receiver<bool>) -> Self {
        Self {
            project,
            turn: Mutex::new(()),
            has_input_ended,
            host_pid: Caller::parent_pid(),
            has_arrived: AtomicBool::new(false),
        }
    }

    fn with_host_pid(&self, mut caller: Caller) -> Caller {
        caller.host_pid = self.host_pid;
        caller
    }

    /// Who makes this request. A client names itself in each request, or else in its handshake.
    fn caller(&self, context: &RequestContext<RoleServer>) -> Caller {
        let meta = &context.meta;
        let handshake = context.peer.peer_info();
        let name_in_request = meta.get("io.modelcontextprotocol/clientInfo").and_then(|client| client["name"].as_str());
        let name_in_handshake = handshake.as_ref().map(|handshake| handshake.client_info.name.as_str());
        let name = name_in_request.or(name_in_handshake).unwrap_or_default();
        let takes_progress = meta.contains_key("progressToken");
        self.with_host_pid(Caller::mcp_client(name, takes_progress)).with_request_meta(meta)
    }

    fn cempala_for(&self, caller: Caller) -> Cempala {
        self.project.cempala().with_caller(caller)
    }

    /// Shows the session to its peers, once, without keeping the client waiting.
    fn arrive(&self, caller: Caller, peer: &Peer<RoleServer>) {
        if self.has_arrived.swap(true, Ordering::Relaxed) {
            return;
        }
        let project = self.project.clone();
        let peer = peer.clone();
        tokio::spawn(async move {
            project.ask_by_request(&peer).await;
            project.cempala().with_caller(caller).arrive().await
        });
    }

    /// All that comes before a tool runs, and then the tool.
    async fn serve_call(
        &self,
        mut request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let mut turn = Some(self.turn.lock().await);
        if super::takes_requests(&context) {
            self.project.ask_by_request(&context.peer).await;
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
            let refusal = self.cempala_for(caller).refuse(&request.name, &Map::new(), error.clone()).await;
            return Ok(respond(refusal));
        }
        if let Some(question) = self.approval_question(&caller, &request, &context).await {
            let_others_pass(&mut turn, &context);
            match consent::ask(question, &request, &context).await {
                Consent::Given => {}
                Consent::Refused => caller.approval_declined = true,
                Consent::Pending(ask) => return Ok(ask.into()),
            }
        }
        match self.run_tool(caller, request, &context, turn).await {
            Some(reply) => Ok(respond(reply)),
            None => Err(ErrorData::internal_error("the wait was ended; any run that it started goes on", None)),
        }
    }

    /// What to ask the person first, if this call would approve a path and the client can ask.
    async fn approval_question(
        &self,
        caller: &Caller,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Option<String> {
        if request.name != "approve_path" || !consent::can_ask(context) {
            return None;
        }
        let path = request.arguments.as_ref()?.get("path")?.as_str()?;
        self.cempala_for(caller.clone()).approval_question(path).await
    }

    /// `None` if the client stopped listening. That ends a wait, never a run.
    async fn run_tool(
        &self,
        caller: Caller,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
        mut turn: Option<MutexGuard<'_, ()>>,
    ) -> Option<Reply> {
        let (cempala, mut progress) = self.cempala_for(caller).with_progress();
        let mut call = pin!(cempala.call_tool(&request.name, request.arguments.unwrap_or_default()));
        let began = Instant::now();
        let mut next_heartbeat = HEARTBEAT;
        let mut activity = None;
        loop {
            // A call reports progress only once it waits.
            let is_waiting = activity.is_some();
            tokio::select! {
                biased;
                () = context.ct.cancelled() => return None,
                reply = &mut call => return Some(reply),
                Some(change) = progress.next() => {
                    activity = Some(change.activity);
                    let_others_pass(&mut turn, context);
                }
                // A call that is not waiting finishes, so that piped requests are all answered.
                () = self.end_of_input(), if is_waiting => return None,
                () = tokio::time::sleep_until(began + next_heartbeat) => {
                    send_heartbeat(context, next_heartbeat, activity.as_deref().unwrap_or("starting")).await;
                    next_heartbeat += HEARTBEAT;
                }
            }
        }
    }

    async fn end_of_input(&self) {
        let mut has_ended = self.has_input_ended.clone();
        let _or_transport_is_gone = has_ended.wait_for(|ended| *ended).await;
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
            let takes_progress = false;
            let caller = Caller::mcp_client(&handshake.client_info.name, takes_progress);
            self.arrive(self.with_host_pid(caller), &context.peer);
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
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // Boxed, as rmcp moves this function's future several times for each request.
        Box::pin(self.serve_call(request, context)).await
    }
}

/// Tells a client that asked for progress that its call is still alive.
async fn send_heartbeat(context: &RequestContext<RoleServer>, elapsed: Duration, activity: &str) {
    if let Some(token) = context.meta.get_progress_token() {
        let note = ProgressNotificationParam::new(token, elapsed.as_secs_f64()).with_message(activity);
        let _client_has_gone = context.peer.notify_progress(note).await;
    }
}

/// For a call that begins to wait: it gives up its turn, and its share of the backlog.
fn let_others_pass(turn: &mut Option<MutexGuard<()>>, context: &RequestContext<RoleServer>) {
    *turn = None;
    if let Some(share) = context.extensions.get::<Share>() {
        share.release();
    }
}

fn respond(reply: Reply) -> CallToolResponse {
    let content = vec![ContentBlock::text(reply.json)];
    let result = if reply.error.is_some() { CallToolResult::error(content) } else { CallToolResult::success(content) };
    result.into()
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
    if tool.name != "dispatch" {
        return described;
    }
    // Clients defer tools and show only their names, from which no model would guess that this one asks Codex.
    let mut always_load = Map::new();
    always_load.insert("anthropic/alwaysLoad".into(), Value::Bool(true));
    always_load.insert("antigravity/alwaysLoad".into(), Value::Bool(true));
    described.with_meta(always_load.into())
}
