//! A throwaway home, and a client that speaks MCP to the real binary in it.

#![allow(dead_code)]

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_cempala");
pub const DATABASE_OF_0_5: &str = include_str!("../../../cempala-core/tests/fixtures/v0_5/database.sql");
/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub fn eventually<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = found() {
            return value;
        }
        assert!(began.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

/// One field of each item of a list.
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap_or_else(|| panic!("not a list: {list}")).iter().map(|item| item[field].clone()).collect()
}

/// Asserts that `actual` has these fields, whatever others it has.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[name], value, "{name} of {:.2000}", actual.to_string());
    }
}

#[cfg(target_os = "linux")]
pub fn is_alive(pid: u64) -> bool {
    // A killed process shows as a zombie once its first thread has gone, but holds its locks until the last has.
    let has_other_threads = std::fs::read_dir(format!("/proc/{pid}/task")).is_ok_and(|threads| threads.count() > 1);
    has_other_threads || std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[cfg(not(target_os = "linux"))]
pub fn is_alive(pid: u64) -> bool {
    let pid = sysinfo::Pid::from_u32(pid.try_into().unwrap());
    let mut system = sysinfo::System::new().unwrap();
    let details = sysinfo::ProcessRefreshKind::nothing();
    system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::Some(&[pid]), false, details);
    system.process(pid).is_some_and(|process| process.status() != sysinfo::ProcessStatus::Zombie)
}

#[cfg(windows)]
#[allow(unsafe_code)]
pub fn kill(pid: u64) {
    use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_TERMINATE, TerminateProcess};
    // SAFETY: a null handle only makes the call fail.
    assert_ne!(unsafe { TerminateProcess(OpenProcess(PROCESS_TERMINATE, 0, pid.try_into().unwrap()), 1) }, 0);
}

#[cfg(unix)]
pub fn kill(pid: u64) {
    let pid = rustix::process::Pid::from_raw(pid.try_into().unwrap()).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
}

/// The program of `stand_in.rs`.
pub fn stand_in() -> PathBuf {
    let program = Path::new(BINARY).with_file_name(format!("examples/stand-in{}", std::env::consts::EXE_SUFFIX));
    assert!(program.exists(), "build the stand-in first: cargo build --examples");
    program
}

/// `home` has a `project`, and the stand-in as `codex` on its PATH.
pub struct World {
    _root: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub project: PathBuf,
}

impl World {
    pub fn new() -> Self {
        let _root = tempfile::tempdir().unwrap();
        // Cempala reports real paths, and the temporary folder can be behind a symlink or a short name like `RUNNER~1`.
        let root = dunce::canonicalize(_root.path()).unwrap();
        let home = root.join("home");
        let world = Self { project: home.join("project"), home, root, _root };
        for folder in [&world.project, &world.root.join("bin"), &world.root.join("outside")] {
            std::fs::create_dir_all(folder).unwrap();
        }
        world.install_stand_in("codex");
        world
    }

    pub fn install_stand_in(&self, command: &str) {
        let file = self.root.join("bin").join(command);
        #[cfg(unix)]
        std::os::unix::fs::symlink(stand_in(), file).unwrap();
        #[cfg(windows)]
        std::fs::copy(stand_in(), file.with_extension("exe")).unwrap();
    }

    pub fn state(&self) -> PathBuf {
        self.home.join(".cempala")
    }

    pub fn configure(&self, toml: &str) {
        std::fs::create_dir_all(self.state()).unwrap();
        std::fs::write(self.state().join("config.toml"), toml).unwrap();
    }

    pub fn database(&self) -> rusqlite::Connection {
        std::fs::create_dir_all(self.state()).unwrap();
        rusqlite::Connection::open(self.state().join("cempala.db")).unwrap()
    }

    /// Each row of a query, as a list.
    pub fn rows(&self, sql: &str) -> Value {
        rows(&self.database(), sql)
    }

    /// `program` in the project, with nothing of the real environment.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let system = if cfg!(windows) { git_folder() } else { vec!["/usr/bin".into(), "/bin".into()] };
        let path = std::env::join_paths([self.root.join("bin")].into_iter().chain(system)).unwrap();
        command.env_clear().env("HOME", &self.home).env("USERPROFILE", &self.home).env("PATH", path);
        command.envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root))).current_dir(&self.project);
        command
    }

    pub fn git(&self, arguments: &[&str]) {
        let identity = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "init.defaultBranch=main"];
        let output = self.command("git").args(identity).args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    pub fn init_repository(&self) {
        self.git(&["init"]);
        self.git(&["commit", "--allow-empty", "-m", "first"]);
    }

    pub fn client(&self, name: &str) -> Client {
        Client::start(&mut self.command(BINARY)).initialize(name, json!({}))
    }

    /// A client whose server is started through `wrapper`, such as `prlimit` and its options.
    pub fn client_under(&self, wrapper: &[&str]) -> Client {
        Client::start(self.command(wrapper[0]).args(&wrapper[1..]).arg(BINARY)).initialize("claude-code", json!({}))
    }

    pub fn client_in(&self, name: &str, folder: &Path) -> Client {
        Client::start(self.command(BINARY).current_dir(folder)).initialize(name, json!({}))
    }

    /// A server such as the worker of the newest task has.
    pub fn worker(&self) -> Client {
        let task_id = eventually("a task", || {
            let listed = self.command(BINARY).args(["tasks", "--json"]).output().unwrap();
            Some(serde_json::from_slice::<Value>(&listed.stdout).ok()?["data"].get(0)?["task_id"].clone())
        });
        Client::start(self.command(BINARY).env("CEMPALA_TASK_ID", text(&task_id))).initialize("codex", json!({}))
    }

    /// The server that the run of `task` would get.
    pub fn worker_of(&self, task: &Value) -> Client {
        Client::start(self.command(BINARY).env("CEMPALA_TASK_ID", text(task))).initialize("codex-mcp-client", json!({}))
    }

    /// Lets a stand-in that is at `await NAME` go on.
    pub fn signal(&self, name: &str) {
        std::fs::write(self.project.join(name), "").unwrap();
    }

    /// What a stand-in's `pid NAME` or `stray NAME` wrote.
    pub fn pid(&self, name: &str) -> u64 {
        eventually(name, || std::fs::read_to_string(self.project.join(name)).ok()?.trim().parse().ok())
    }
}

/// Where Windows has git, if it does.
fn git_folder() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| folder.join("git.exe").exists()).take(1).collect()
}

pub fn rows(database: &rusqlite::Connection, sql: &str) -> Value {
    use rusqlite::types::ValueRef;
    let mut query = database.prepare(sql).unwrap();
    let columns = query.column_count();
    let cell = |value: ValueRef| match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        other => other.as_str().unwrap().into(),
    };
    let rows = query.query_map([], |row| Ok((0..columns).map(|at| cell(row.get_ref_unwrap(at))).collect::<Value>()));
    rows.unwrap().map(Result::unwrap).collect()
}

pub struct Client {
    pub server: Child,
    input: Option<ChildStdin>,
    messages: Receiver<Value>,
    last_id: u64,
    /// Sent with every request.
    pub meta: Value,
    /// Messages that came while another was awaited.
    pub others: Vec<Value>,
    /// The size of the last tool reply.
    pub reply_bytes: usize,
}

impl Client {
    pub fn start(command: &mut Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, messages) = mpsc::channel();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        // A killed server can leave half a line.
        let lines = std::iter::from_fn(move || {
            let mut line = String::new();
            (output.read_line(&mut line).is_ok() && line.ends_with('\n')).then_some(line)
        });
        std::thread::spawn(move || {
            lines
                .map(|line| serde_json::from_str(&line).expect("only protocol on stdout"))
                .try_for_each(|message| sender.send(message))
                .ok()
        });
        Self {
            input: server.stdin.take(),
            server,
            messages,
            last_id: 0,
            meta: json!({}),
            others: Vec::new(),
            reply_bytes: 0,
        }
    }

    pub fn initialize(mut self, name: &str, capabilities: Value) -> Self {
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": {"name": name, "version": "1"}});
        assert_eq!(self.request("initialize", hello)["result"]["serverInfo"]["name"], "cempala");
        self.send(json!({"method": "notifications/initialized"}));
        self
    }

    /// Speaks the 2026-07-28 revision, which has no handshake.
    pub fn inline(mut self, name: &str, capabilities: Value) -> Self {
        self.meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": {"name": name, "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        });
        self
    }

    pub fn send_bytes(&mut self, line: &[u8]) {
        self.send_raw(&[line, b"\n"].concat());
    }

    pub fn send_raw(&mut self, bytes: &[u8]) {
        let _a_dead_server_shows_at_its_reply = self.input.as_mut().unwrap().write_all(bytes);
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.send_bytes(message.to_string().as_bytes());
    }

    pub fn begin(&mut self, method: &str, mut params: Value) -> u64 {
        self.last_id += 1;
        params["_meta"] = self.meta.clone();
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        self.last_id
    }

    pub fn begin_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.begin("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn receive(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        self.try_receive(is_wanted).expect("the server lives")
    }

    /// `None` if the server has died.
    fn try_receive(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Option<Value> {
        loop {
            if let Some(at) = self.others.iter().position(&is_wanted) {
                return Some(self.others.remove(at));
            }
            match self.messages.recv_timeout(PATIENCE) {
                Err(RecvTimeoutError::Disconnected) => return None,
                message => self.others.push(message.expect("the server answers")),
            }
        }
    }

    pub fn response(&mut self, id: u64) -> Value {
        self.try_response(id).expect("the server lives")
    }

    fn try_response(&mut self, id: u64) -> Option<Value> {
        self.try_receive(|message| message["id"] == id && message.get("method").is_none())
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.response(id)
    }

    /// The envelope of a tool's reply.
    pub fn reply(&mut self, id: u64) -> Value {
        self.try_reply(id).expect("the server lives")
    }

    /// `None` if the server has died.
    pub fn try_reply(&mut self, id: u64) -> Option<Value> {
        let response = self.try_response(id)?;
        let json = response["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{response}"));
        let reply: Value = serde_json::from_str(json).unwrap();
        assert_eq!(response["result"]["isError"], reply["ok"] != true);
        self.reply_bytes = json.len();
        Some(reply)
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin_call(tool, arguments);
        self.reply(id)
    }

    #[track_caller]
    pub fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        let mut reply = self.call(tool, arguments);
        assert_eq!(reply["ok"], true, "{reply}");
        reply["data"].take()
    }

    /// Asserts the code, and returns the message.
    #[track_caller]
    pub fn refused(&mut self, code: &str, tool: &str, arguments: Value) -> String {
        let reply = self.call(tool, arguments);
        assert_has(&reply, json!({"ok": false, "code": code}));
        text(&reply["error"]).to_owned()
    }

    /// Dispatches the stand-in's steps, with more arguments.
    #[track_caller]
    pub fn dispatch(&mut self, steps: &str, mut arguments: Value) -> Value {
        (arguments["target_agent"], arguments["prompt"]) = ("codex".into(), steps.into());
        self.ok("dispatch", arguments)
    }

    /// Starts the stand-in's steps without waiting, and returns the task's id.
    pub fn launch(&mut self, steps: &str) -> Value {
        let task = self.dispatch(steps, json!({"wait_seconds": 0}));
        assert_eq!(task["status"], "running");
        task["task_id"].clone()
    }

    /// Begins a call that asks a question and waits for its answer.
    pub fn ask(&mut self, to: impl Into<Value>, question: &str) -> u64 {
        let arguments = json!({"to_agent": to.into(), "kind": "question", "content": question, "wait_seconds": 80});
        self.begin_call("send_message", arguments)
    }

    pub fn outcome(&mut self, task_id: &Value) -> Value {
        self.ok("check_task", json!({"task_id": task_id, "wait_seconds": 80}))
    }

    pub fn session_id(&mut self) -> Value {
        self.ok("status", json!({}))["you"]["session_id"].take()
    }

    pub fn kill(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }

    /// Closes the server's input, and waits for it to exit.
    pub fn hang_up(&mut self) -> std::process::ExitStatus {
        self.input = None;
        eventually("the server's exit", || self.server.try_wait().unwrap())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _already_gone = (self.server.kill(), self.server.wait());
    }
}
