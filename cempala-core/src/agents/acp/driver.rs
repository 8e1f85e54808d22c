//! Takes an agent through one turn: a line of its output goes in, and lines for its input may come out.

use std::time::Duration;

use serde_json::{Value, json};

use super::calls::Calls;
use super::message::{self, Fault, Greeting, Message, PermissionRequest, Session, Tokens, TurnEnd, Update};
use super::{Dialect, Notice, WorkRequest};
use crate::agents::answer::Joint;
use crate::agents::observed::{Observed, Retry};
use crate::agents::output::{self, Lazy};
use crate::agents::{Parser, Position, Signal, Verdict};
use crate::transcript::Entry;
use crate::{Failure, Usage, now};

/// How long an agent may take to be ready for its prompt.
pub(super) const START_PATIENCE: Duration = Duration::from_secs(180);
/// A limit on requests a minute has lifted by then.
pub(super) const LASTING_LIMIT: Duration = Duration::from_secs(60);
/// In a row. A CLI may print a banner or a warning among its messages.
pub(super) const MOST_STRAY_LINES: usize = 1000;
/// With `LONGEST_ID`, this bounds the replies that can wait for an agent which reads none.
pub(super) const MOST_REQUESTS: usize = 20_000;
const LONGEST_ID: usize = 128;
/// How often a turn that ended at a refusal is taken up again.
pub(super) const MOST_CONTINUATIONS: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Greeting,
    /// An agent replays a session that it loads, and none of that is news.
    OpeningSession,
    ChoosingModel,
    Working,
    Over,
}

pub(in crate::agents) struct Driver {
    observed: Observed,
    dialect: &'static Dialect,
    work_request: WorkRequest,
    stage: Stage,
    /// The id of the one request of Cempala's that has no reply yet.
    awaited: u64,
    input: Vec<String>,
    session: String,
    can_load_sessions: bool,
    calls: Calls,
    is_between_steps: bool,
    /// The id of the CLI's request for messages, until that is answered.
    open_poll: Option<Value>,
    /// Whether the CLI holds a message that its model has yet to act on.
    holds_message: bool,
    messages_taken: usize,
    /// The last refusal, until the model is heard from again.
    refusal: Option<String>,
    /// What the CLI is about to send as if its model had said it.
    aside: Option<String>,
    /// How long the CLI has run.
    age: Duration,
    /// Its age at the first of an unbroken run of a provider's refusals for a limit.
    limited_since: Option<Duration>,
    stray_lines: usize,
    requests: usize,
    continuations: usize,
}

impl Driver {
    /// The CLI is sent `initialize` as it starts.
    pub fn new(observed: Observed, dialect: &'static Dialect) -> Self {
        Self {
            observed,
            dialect,
            work_request: WorkRequest::default(),
            stage: Stage::Greeting,
            awaited: message::FIRST_ID,
            input: Vec::new(),
            session: String::new(),
            can_load_sessions: false,
            calls: Calls::default(),
            is_between_steps: false,
            open_poll: None,
            holds_message: false,
            messages_taken: 0,
            refusal: None,
            aside: None,
            age: Duration::ZERO,
            limited_since: None,
            stray_lines: 0,
            requests: 0,
            continuations: 0,
        }
    }

    fn ask(&mut self, stage: Stage, method: &str, params: Value) -> Signal {
        self.stage = stage;
        self.awaited += 1;
        self.input.push(message::request(self.awaited, method, params));
        Signal::Nothing
    }

    fn give_up(&mut self, failure: Failure, cause: &str) -> Signal {
        self.observed.fail(failure, cause);
        self.stage = Stage::Over;
        Signal::Hopeless
    }

    fn take_stray(&mut self, line: &str) -> Signal {
        self.stray_lines += 1;
        if self.stray_lines < MOST_STRAY_LINES {
            return Signal::Nothing;
        }
        let cause = format!("it does not speak the Agent Client Protocol; its last line was: {}", output::brief(line));
        self.give_up(Failure::AgentError, &cause)
    }

    fn take_reply(&mut self, reply: &Message) -> Signal {
        if reply.error.is_some() {
            let (failure, cause) = output::read::<Fault>(reply.error).explain();
            let context = match self.stage {
                Stage::OpeningSession if self.work_request.conversation.is_some() => {
                    "it could not continue its session: "
                }
                Stage::ChoosingModel => "it refused the model: ",
                _ => "",
            };
            return self.give_up(failure, &format!("{context}{cause}"));
        }
        match self.stage {
            Stage::Greeting => self.open_session(&output::read(reply.result)),
            Stage::OpeningSession => self.enter_session(&output::read(reply.result)),
            Stage::ChoosingModel => self.send_first_prompt(),
            Stage::Working => self.end_prompt(&output::read(reply.result)),
            Stage::Over => Signal::Nothing,
        }
    }

    fn open_session(&mut self, greeting: &Greeting) -> Signal {
        if greeting.protocol_version != Some(message::VERSION) {
            return self.give_up(Failure::AgentError, "it does not speak version 1 of the Agent Client Protocol");
        }
        let capabilities = greeting.capabilities();
        self.can_load_sessions = capabilities["loadSession"] == true;
        let is_image = |block: &Value| block["type"] == "image";
        if capabilities["promptCapabilities"]["image"] != true && self.work_request.prompt.iter().any(is_image) {
            self.work_request.prompt.retain(|block| !is_image(block));
            self.observed.verdict.notes.push("The agent takes no images, so it did not see the attachments.".into());
        }
        let mut params = json!({"cwd": self.work_request.cwd, "mcpServers": self.work_request.servers});
        match &self.work_request.conversation {
            None => self.ask(Stage::OpeningSession, "session/new", params),
            Some(id) if self.can_load_sessions => {
                params["sessionId"] = json!(id);
                self.ask(Stage::OpeningSession, "session/load", params)
            }
            Some(_) => self.give_up(Failure::AgentError, "it cannot continue a session; start a new task"),
        }
    }

    fn enter_session(&mut self, session: &Session) -> Signal {
        self.session = self.work_request.conversation.clone().unwrap_or_else(|| session.session_id.to_string());
        if self.session.is_empty() || self.session.len() > LONGEST_ID {
            return self.give_up(Failure::AgentError, "it gave its session no usable id");
        }
        if self.can_load_sessions {
            self.observed.conversation(&self.session);
        }
        let Some(model) = self.work_request.model.take() else { return self.send_first_prompt() };
        let (method, params) = match session.model_option() {
            Some(id) => {
                ("session/set_config_option", json!({"sessionId": self.session, "configId": id, "value": model}))
            }
            None => ("session/set_model", json!({"sessionId": self.session, "modelId": model})),
        };
        self.ask(Stage::ChoosingModel, method, params)
    }

    fn send_first_prompt(&mut self) -> Signal {
        let blocks = std::mem::take(&mut self.work_request.prompt);
        self.send_prompt(blocks)
    }

    fn send_prompt(&mut self, blocks: Vec<Value>) -> Signal {
        self.ask(Stage::Working, "session/prompt", json!({"sessionId": self.session, "prompt": blocks}))
    }

    fn end_prompt(&mut self, end: &TurnEnd) -> Signal {
        if let Some(tokens) = output::read::<Option<Tokens>>(end.usage) {
            if self.dialect.has_running_totals {
                self.observed.verdict.usage = None;
            }
            self.observed.add_usage(Usage::from(tokens));
        }
        self.calls.forget_all();
        self.is_between_steps = false;
        let has_just_stopped = matches!(&*end.stop_reason, "end_turn" | "cancelled") && self.observed.error.is_none();
        if let Some(refusal) = self.refusal.take()
            && has_just_stopped
        {
            return self.continue_after(&refusal);
        }
        self.stage = Stage::Over;
        if self.observed.error.is_some() {
            return Signal::Final;
        }
        let fault = match &*end.stop_reason {
            "end_turn" => {
                self.observed.succeeded = true;
                return Signal::Final;
            }
            "max_tokens" => "the model reached its output limit; resume_task can continue it".into(),
            "max_turn_requests" => "it reached its limit of steps; resume_task can continue it".into(),
            "refusal" => "the model refused the request".into(),
            reason => format!("its turn ended early, with the reason {:?}", output::brief(reason)),
        };
        self.observed.fail(Failure::AgentError, &fault);
        Signal::Final
    }

    /// Some CLIs take a refusal for a person's wish to stop, and end the turn without telling their model.
    fn continue_after(&mut self, refusal: &str) -> Signal {
        self.continuations += 1;
        if self.continuations > MOST_CONTINUATIONS {
            return self.give_up(Failure::Denied, "it kept asking for what the run's terms do not allow");
        }
        let words = format!("Cempala refused {refusal}. Nobody has cancelled the task: go on with it in another way.");
        self.send_prompt(vec![json!({"type": "text", "text": words})])
    }

    fn take_request(&mut self, id: &str, request: &Message) -> Signal {
        self.requests += 1;
        if self.requests > MOST_REQUESTS {
            return self.give_up(Failure::AgentError, &format!("it made over {MOST_REQUESTS} requests in one turn"));
        }
        let id = match serde_json::from_str(id) {
            Ok(parsed) if id.len() <= LONGEST_ID => parsed,
            _ => return self.give_up(Failure::AgentError, "it made a request with no usable id"),
        };
        if self.dialect.message_poll.as_ref().is_some_and(|poll| poll.method == &*request.method) {
            // An earlier request has been given up, and must not be the one that gets a message.
            self.give_messages(None);
            self.open_poll = Some(id);
            return Signal::Nothing;
        }
        if &*request.method != "session/request_permission" {
            self.input.push(message::no_such_method(&id));
            return Signal::Nothing;
        }
        let asked: PermissionRequest = output::read(request.params);
        let is_allowed = self.stage == Stage::Working && self.judge(&asked.tool_call);
        self.input.push(message::reply(&id, asked.answer(is_allowed, LONGEST_ID)));
        Signal::Nothing
    }

    fn judge(&mut self, asked: &Update) -> bool {
        self.is_between_steps = false;
        let call = self.calls.update(asked, &mut self.observed);
        let Err(reason) = self.work_request.terms.judge(call) else { return true };
        call.refuse(reason, &mut self.observed);
        self.refusal = Some(format!("{:?}: {reason}", call.describe()));
        false
    }

    fn take_notification(&mut self, method: &str, params: Lazy) -> Signal {
        if let Some(notice) = (self.dialect.notice)(method, params) {
            return self.take_notice(notice);
        }
        let update = Update::of(params);
        match &*update.session_update {
            "agent_message_chunk" => self.take_words(&update.text()),
            "agent_thought_chunk" => {
                self.hear_from_provider();
                Signal::Nothing
            }
            "tool_call" | "tool_call_update" => self.take_call(&update),
            _ => Signal::Nothing,
        }
    }

    fn take_notice(&mut self, notice: Notice) -> Signal {
        match notice {
            Notice::Aside(words) => self.aside = Some(words),
            Notice::Used(usage) => self.observed.add_usage(usage),
            Notice::Failed { failure, message } => {
                if self.observed.error.is_none() {
                    self.observed.fail(failure, &message);
                    self.aside = Some(message);
                }
            }
            Notice::Retrying { status, cause, wait } => return self.take_retry(status, cause, wait),
        }
        Signal::Nothing
    }

    fn take_retry(&mut self, status: Option<u16>, cause: String, wait: Duration) -> Signal {
        let failure = output::failure_of_status(status);
        if failure == Failure::Quota {
            let limited_since = *self.limited_since.get_or_insert(self.age);
            if self.age - limited_since >= LASTING_LIMIT {
                return self.give_up(failure, &cause);
            }
        }
        self.observed.answer.expect(Joint::NewParagraph);
        let at = now().saturating_add(wait.as_millis().try_into().unwrap_or(i64::MAX));
        let signal = self.observed.retrying(Retry { failure, cause, at });
        if signal == Signal::Hopeless {
            self.stage = Stage::Over;
        }
        signal
    }

    fn hear_from_provider(&mut self) {
        self.observed.retry = None;
        self.limited_since = None;
        if std::mem::take(&mut self.holds_message) {
            self.messages_taken += 1;
        }
    }

    fn take_words(&mut self, words: &str) -> Signal {
        if words.is_empty() || self.aside.take().is_some_and(|aside| words.contains(aside.trim())) {
            return Signal::Nothing;
        }
        self.hear_from_provider();
        self.refusal = None;
        self.is_between_steps = false;
        self.observed.answer.say(words);
        self.observed.answer.expect(Joint::Continuation);
        self.observed.entries.push(Entry::SaidPiece(words.to_owned()));
        Signal::Activity("writing".into())
    }

    fn take_call(&mut self, update: &Update) -> Signal {
        self.hear_from_provider();
        let has_ended = matches!(&*update.status, "completed" | "failed");
        if &*update.session_update == "tool_call" && !has_ended {
            self.refusal = None;
        }
        let description = self.calls.update(update, &mut self.observed).describe();
        if has_ended {
            self.calls.end(update, self.dialect, &mut self.observed);
        }
        if self.observed.verdict.unconfined {
            self.stage = Stage::Over;
            return Signal::Hopeless;
        }
        self.is_between_steps = has_ended && !self.calls.is_any_running();
        output::activity(&description)
    }
}

impl Parser for Driver {
    fn begin(&mut self, work_request: &WorkRequest) {
        self.work_request = work_request.clone();
    }

    fn line(&mut self, line: &[u8]) -> Signal {
        if self.stage == Stage::Over {
            return Signal::Nothing;
        }
        let line = String::from_utf8_lossy(line);
        let message: Message = self.observed.event(&line).unwrap_or_default();
        let id = message.id.map(|id| id.get());
        // An error with no id says that a request could not even be read.
        let is_awaited = id.map_or(message.error.is_some(), |id| id.parse() == Ok(self.awaited));
        let is_reply = message.method.is_empty();
        if is_reply && !is_awaited {
            return self.take_stray(&line);
        }
        self.stray_lines = 0;
        if is_reply {
            return self.take_reply(&message);
        }
        match id {
            Some(id) => self.take_request(id, &message),
            None if self.stage == Stage::Working => self.take_notification(&message.method, message.params),
            None => Signal::Nothing,
        }
    }

    fn tick(&mut self, age: Duration) -> Signal {
        self.age = self.age.max(age);
        if age < START_PATIENCE || matches!(self.stage, Stage::Working | Stage::Over) {
            return Signal::Nothing;
        }
        self.give_up(Failure::AgentError, &format!("it had opened no session after {START_PATIENCE:?}"))
    }

    fn take_input(&mut self) -> Vec<String> {
        std::mem::take(&mut self.input)
    }

    fn take_entries(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.observed.entries)
    }

    fn position(&self) -> Position {
        // A second prompt would cancel the first, so a CLI that does not ask for messages is stopped and resumed.
        let is_steered_by_a_stop = self.dialect.message_poll.is_none() && self.can_load_sessions;
        Position {
            is_between_steps: self.is_between_steps && is_steered_by_a_stop,
            asks_for_messages: self.open_poll.is_some(),
            messages_taken: self.messages_taken,
            has_answered: self.stage == Stage::Over,
        }
    }

    fn give_messages(&mut self, text: Option<&str>) {
        let (Some(poll), Some(id)) = (&self.dialect.message_poll, self.open_poll.take()) else { return };
        self.input.push(message::reply(&id, (poll.result)(text)));
        if let Some(text) = text {
            self.holds_message = true;
            self.observed.entries.push(Entry::Told(text.to_owned()));
        }
    }

    fn finish(mut self: Box<Self>, exit_code: Option<i32>, stderr_tail: &str) -> Verdict {
        if self.stage == Stage::Greeting {
            self.observed.verdict.notes.push("It never answered the Agent Client Protocol's first message.".into());
        }
        self.observed.finish(exit_code, stderr_tail)
    }
}
