//! A model on loopback that asks for a fixed list of tool calls, so that a real CLI can be tested with no account.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

const LARGEST_REQUEST: u64 = 8 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

/// A call of one of the CLI's own tools.
pub(crate) struct ToolCall {
    pub name: &'static str,
    pub input: Value,
}

/// It serves until it is dropped.
pub(super) struct Model {
    address: SocketAddr,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    calls: Mutex<Vec<ToolCall>>,
    /// The bodies of the requests so far.
    heard: Mutex<Vec<String>>,
    is_over: AtomicBool,
}

impl Model {
    pub fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let model = Self { address: listener.local_addr()?, state: Arc::default() };
        let state = model.state.clone();
        std::thread::Builder::new().spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                if state.is_over.load(Ordering::SeqCst) {
                    break;
                }
                let state = state.clone();
                // A CLI may open a connection and send nothing on it, so each has a thread.
                let _the_cli_will_retry = std::thread::Builder::new().spawn(move || state.serve(&client));
            }
        })?;
        Ok(model)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn ask_for(&self, calls: Vec<ToolCall>) {
        *self.state.calls.lock() = calls;
    }

    pub fn was_asked(&self) -> bool {
        !self.state.heard.lock().is_empty()
    }

    /// Whether the CLI has reported on every call.
    pub fn heard_every_result(&self) -> bool {
        (0..self.state.calls.lock().len()).all(|number| self.heard(&call_id(number)))
    }

    pub fn heard(&self, text: &str) -> bool {
        self.state.heard.lock().iter().any(|body| body.contains(text))
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.state.is_over.store(true, Ordering::SeqCst);
        let _wakes_the_listener = TcpStream::connect(self.address);
    }
}

impl State {
    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        client.set_read_timeout(Some(PATIENCE))?;
        let (target, body) = read_request(client)?;
        let (kind, reply) = if target.contains("/responses") {
            ("text/event-stream", self.next_turn(body, responses_events))
        } else if target.contains("/messages") && !target.contains("count_tokens") {
            ("text/event-stream", self.next_turn(body, messages_events))
        } else if target.contains("/chat/completions") {
            ("text/event-stream", self.next_turn(body, chat_events))
        } else if target.contains(":streamGenerateContent") {
            ("text/event-stream", self.next_turn(body, gemini_events))
        } else {
            ("application/json", "{}".to_owned())
        };
        let head = format!("Content-Type: {kind}\r\nContent-Length: {}\r\nConnection: close", reply.len());
        client.write_all(format!("HTTP/1.1 200 OK\r\n{head}\r\n\r\n{reply}").as_bytes())
    }

    /// The first call that the conversation does not hold yet, or else an answer.
    fn next_turn(&self, body: String, events: fn(Option<(String, &ToolCall)>) -> Vec<Value>) -> String {
        let calls = self.calls.lock();
        let mut numbered = calls.iter().enumerate().map(|(number, call)| (call_id(number), call));
        let events = events(numbered.find(|(id, _)| !body.contains(id)));
        self.heard.lock().push(body);
        let frame = |event: &Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        events.iter().map(frame).collect()
    }
}

fn call_id(number: usize) -> String {
    format!("toolu_cempala_probe_{number}")
}

/// Gives the request's first line and its body.
fn read_request(client: &TcpStream) -> io::Result<(String, String)> {
    let mut reader = BufReader::new(client.take(LARGEST_REQUEST));
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut headers = head.iter().filter_map(|line| line.split_once(':'));
    let length = headers.find(|(name, _)| name.eq_ignore_ascii_case("content-length"));
    let length = length.and_then(|(_, value)| value.trim().parse().ok()).unwrap_or(0);
    let body = io::read_to_string(reader.take(length))?;
    Ok((head.into_iter().next().unwrap_or_default(), body))
}

/// One turn in Anthropic's Messages API.
fn messages_events(call: Option<(String, &ToolCall)>) -> Vec<Value> {
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let (block, delta, stop_reason) = match call {
        Some((id, call)) => (
            json!({"type": "tool_use", "id": id, "name": call.name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": call.input.to_string()}),
            "tool_use",
        ),
        None => (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": "done"}), "end_turn"),
    };
    let id = format!("msg_{}", uuid::Uuid::new_v4().simple());
    let message =
        json!({"id": id, "type": "message", "role": "assistant", "model": "probe", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

/// One turn in OpenAI's Responses API.
fn responses_events(call: Option<(String, &ToolCall)>) -> Vec<Value> {
    let item = match call {
        Some((id, call)) => {
            json!({"type": "function_call", "call_id": id, "name": call.name, "arguments": call.input.to_string()})
        }
        None => json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1, "total_tokens": 2});
    vec![
        json!({"type": "response.created", "response": {"id": "probe"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "probe", "usage": usage}}),
    ]
}

/// One turn in OpenAI's Chat Completions API.
fn chat_events(call: Option<(String, &ToolCall)>) -> Vec<Value> {
    let (delta, reason) = match call {
        Some((id, call)) => {
            let function = json!({"name": call.name, "arguments": call.input.to_string()});
            let calls = json!([{"index": 0, "id": id, "type": "function", "function": function}]);
            (json!({"role": "assistant", "tool_calls": calls}), "tool_calls")
        }
        None => (json!({"role": "assistant", "content": "done"}), "stop"),
    };
    let chunk = |delta: Value, reason: Option<&str>| {
        let choices = json!([{"index": 0, "delta": delta, "finish_reason": reason}]);
        json!({"id": "probe", "object": "chat.completion.chunk", "created": 0, "model": "probe", "choices": choices})
    };
    vec![chunk(delta, None), chunk(json!({}), Some(reason))]
}

/// One turn in Google's Gemini API. Its calls need have no id, so that goes in the words before each.
fn gemini_events(call: Option<(String, &ToolCall)>) -> Vec<Value> {
    let parts = match call {
        Some((id, call)) => json!([{"text": id}, {"functionCall": {"name": call.name, "args": call.input}}]),
        None => json!([{"text": "done"}]),
    };
    vec![json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]})]
}
