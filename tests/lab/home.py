"""A throwaway home whose agent CLIs talk to the scripted model."""

import atexit
import contextlib
import functools
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from .client import Client, Json
from .model import COUNTING, conversation, serve

ROOT = Path(__file__).resolve().parents[2]
CLIS = (ROOT / ".tools/clis/node_modules/.bin").resolve()
BINARY = Path(os.environ.get("CEMPALA_BINARY") or ROOT / "target/debug/cempala").resolve()
# Proofs take seconds and depend only on the programs, so labs share those that succeeded.
PROOFS = ROOT / "target/lab-proofs"
NOBODY = 65534
AGENTS = ("claude", "codex", "opencode")
# These share one driver, so they join only the tests of confinement, handoffs and follow-ups, and tests/test_acp.py.
ACP_AGENTS = ("copilot", "gemini", "qwen")
WORKERS = AGENTS + ACP_AGENTS
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
}
CODEX_CONFIG = """model = "scripted"
model_provider = "scripted"
analytics.enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
"""
KIMI_CONFIG = """default_model = "scripted"
telemetry = false
providers.scripted = {{ type = "openai", base_url = "{url}/v1", api_key = "scripted-token" }}
models.scripted = {{ provider = "scripted", model = "scripted", max_context_size = 200000 }}
"""
T = TypeVar("T")
Env = Mapping[str, str | None]


def wait_until(condition: Callable[[], T | None], timeout: float = 90) -> T:
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still waiting after {timeout} s")
        time.sleep(0.02)
    return value


def hiding(*agents: str) -> str:
    """Lines for config.toml under which these agents are not found, and so cost `doctor` no probes."""
    return "".join(f'agents.{agent}.exec_command = ["absent"]\n' for agent in agents)


@functools.cache
def copy_for_another_user() -> Path:
    """The CLIs and the binary, outside a checkout that may be closed to others. A proof is kept by its CLI's path, so
    that user makes its own, once."""
    copy = Path(tempfile.mkdtemp(prefix="cempala-programs-", dir="/var/tmp")).resolve()
    atexit.register(shutil.rmtree, copy)
    copy.chmod(0o755)
    for source in (CLIS.parent, BINARY):
        subprocess.run(["sh", "-c", 'cp -al "$0" "$1" 2>/dev/null || cp -a "$0" "$1"', source, copy], check=True)
    return copy


class Lab:
    """Everything started from here gets `env` and nothing of the real user's: no home, variable or network."""

    def __init__(self) -> None:
        if any(name != "lo" and is_routed(name) for _, name in socket.if_nameindex()):
            raise RuntimeError("the lab runs only where there is no network but loopback: use scripts/offline.sh")
        # Not in /tmp, which the CLIs' sandboxes treat specially.
        self.root = Path(tempfile.mkdtemp(prefix="cempala-lab-", dir="/var/tmp")).resolve()
        self.home = self.root / "home"
        self.project = self.home / "project"
        self.binary = BINARY
        self.user: int | None = None
        for folder in (self.project, self.root / "scripts", self.root / "tmp", self.root / "bin"):
            folder.mkdir(parents=True)
        self._log = self.root / "requests.jsonl"
        self._log.touch()
        self._model = serve(self.root / "scripts", self._log)
        threading.Thread(target=self._model.serve_forever, args=[0.02], daemon=True).start()
        self._processes: list[subprocess.Popen[str]] = []
        self.url = f"http://127.0.0.1:{self._model.server_port}"
        node = Path(shutil.which("node") or "/usr/bin/node").parent
        path = dict.fromkeys(map(str, [self.root / "bin", CLIS, "/usr/local/bin", node, "/usr/bin", "/bin"]))
        self.env = {"HOME": str(self.home), "TMPDIR": str(self.root / "tmp"), "PATH": ":".join(path), **QUIET}
        self.env |= {"LANG": "C.UTF-8", "SHELL": "/bin/bash", "TERM": "xterm-256color"}
        self._furnish()

    def _furnish(self) -> None:
        """Puts the provider settings in each CLI's own file, as MCP hosts pass few variables on."""
        provider = {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_AUTH_TOKEN": "scripted-token"}
        self.write(".claude/settings.json", {"env": provider | QUIET})
        self.write(".codex/config.toml", CODEX_CONFIG.format(url=self.url))
        options = {"baseURL": f"{self.url}/v1", "apiKey": "scripted-token"}
        anthropic = {"options": options, "models": {"scripted": {}, "other": {}}}
        self.write(
            ".config/opencode/opencode.json", {"model": "anthropic/scripted", "provider": {"anthropic": anthropic}}
        )
        self._furnish_acp_agents()
        self.write(".gitconfig", "[user]\nname = Lab\nemail = lab@example.invalid\n[init]\ndefaultBranch = main\n")

    def _furnish_acp_agents(self) -> None:
        """Copilot and Gemini CLI take their provider only from variables."""
        self.env |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_MODEL": "scripted",
            "COPILOT_PROVIDER_BASE_URL": f"{self.url}/v1",
            "COPILOT_PROVIDER_API_KEY": "scripted-token",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": "scripted-token",
        }
        common = {"model": {"name": "scripted"}, "privacy": {"usageStatisticsEnabled": False}}
        self.write(".gemini/settings.json", common | {"security": {"auth": {"selectedType": "gemini-api-key"}}})
        qwen = {
            "security": {"auth": {"selectedType": "openai"}},
            "env": {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": "scripted-token"},
            # Otherwise it calls on systemd at each step, and asks the model for memories after each turn.
            "general": {"preventSystemSleep": False},
            "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
        }
        self.write(".qwen/settings.json", common | qwen)
        self.write(".kimi-code/config.toml", KIMI_CONFIG.format(url=self.url))

    def write(self, path: str | Path, content: str | Json, executable: bool = False) -> Path:
        """Writes text or JSON to a path that starts at the home."""
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content, indent=2) + "\n")
        if executable:
            file.chmod(0o755)
        return file

    def update(self, path: str | Path, members: Json) -> None:
        """Sets top-level members of a JSON file."""
        self.write(path, json.loads((self.home / path).read_text()) | members)

    def stand_in(self, command: str, script: str) -> Path:
        """Puts a script ahead of the real command on the PATH."""
        return self.write(self.root / "bin" / command, script, executable=True)

    def script(self, *steps: Json) -> str:
        """Stores the model's turns (see model.py), and returns the words that play them when a prompt holds them."""
        name = f"s{len(list((self.root / 'scripts').iterdir()))}"
        (self.root / "scripts" / f"{name}.json").write_text(json.dumps(steps))
        return f"@script:{name}"

    def requests(self, holding: str = "") -> list[Json]:
        """The bodies of the requests that reached the model, or of those whose JSON holds some text."""
        entries = [json.loads(line) for line in self._log.read_text().split("\n")[:-1] if holding in line]
        return [entry["body"] for entry in entries if not COUNTING.search(entry["path"])]

    def models(self) -> set[str]:
        """The models that were asked. Gemini's API names one in its path."""
        entries = [json.loads(line) for line in self._log.read_text().splitlines()]
        return {entry["body"].get("model") or entry["path"].split("/")[-1].partition(":")[0] for entry in entries}

    def texts(self, kind: str, holding: str = "") -> list[str]:
        """The "user" texts or the tool "result"s in the last of `requests`."""
        return [text for found, text in conversation(self.requests(holding)[-1]) if found == kind]

    def spawn(
        self, *command: str | Path, cwd: Path | None = None, env: Env | None = None, **options: Any
    ) -> "subprocess.Popen[str]":
        """Starts a command with piped input and output. `env` adds to the lab's; `None` unsets a variable."""
        folder = cwd or self.project
        merged = {**self.env, "PWD": str(folder), **(env or {})}
        defaults: Json = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "start_new_session": True}
        if self.user is not None:
            defaults |= {"user": self.user, "group": self.user, "extra_groups": []}
        variables = {name: value for name, value in merged.items() if value is not None}
        process = subprocess.Popen(command, cwd=folder, env=variables, text=True, **(defaults | options))
        self._processes.append(process)
        return process

    def run(
        self, *command: str | Path, stdin: str = "", check: bool = True, timeout: float = 180, **options: Any
    ) -> "subprocess.CompletedProcess[str]":
        """Runs a command to its end. Takes `spawn`'s options."""
        process = self.spawn(*command, stderr=subprocess.PIPE, **options)
        stdout, stderr = process.communicate(stdin, timeout)
        assert process.returncode == 0 or not check, f"{command} exited {process.returncode}:\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def cempala(self, *arguments: str | Path, **options: Any) -> "subprocess.CompletedProcess[str]":
        if arguments[:1] == ("run",):
            self.borrow_proofs()
        return self.run(self.binary, *arguments, **options)

    def commit(self, folder: Path | None = None) -> None:
        """Commits all of a folder, making it a repository if need be."""
        self.run("sh", "-c", "git init -q && git add -A && git commit -q --allow-empty -m start", cwd=folder)

    def client(self, name: str = "lab", capabilities: Json | None = None, **options: Any) -> Client:
        """Starts a Cempala server and greets it under an MCP client name, such as `claude-code`."""
        self.borrow_proofs()
        return Client(self.spawn(self.binary, **options), name, capabilities)

    def caller(self, agent: str, *flags: str) -> list[str]:
        """The command that runs a real CLI headless, with the prompt on stdin and Cempala's tools approved."""
        self.borrow_proofs()
        server = str(self.binary)
        if agent == "claude":
            servers = json.dumps({"mcpServers": {"cempala": {"command": server, "alwaysLoad": True}}})
            return ["claude", "-p", "--mcp-config", servers, "--allowedTools", "mcp__cempala", *flags]
        if agent == "codex":
            passed = json.dumps(list(QUIET))
            entry = f'{{command="{server}",env_vars={passed},required=true,default_tools_approval_mode="approve"}}'
            sandbox = [] if "--sandbox" in flags else ["--sandbox", "workspace-write"]
            return ["codex", "exec", "--skip-git-repo-check", "-c", f"mcp_servers.cempala={entry}", *sandbox, *flags]
        config = json.dumps({"mcp": {"cempala": {"type": "local", "command": [server]}}})
        return ["env", f"OPENCODE_CONFIG_CONTENT={config}", "opencode", "run", "--title", "lab", *flags]

    def ask(self, agent: str, prompt: str, *flags: str, **options: Any) -> str:
        """Runs `caller` and returns what the CLI printed."""
        return self.run(*self.caller(agent, *flags), stdin=prompt, **options).stdout

    def become_another_user(self) -> None:
        """Gives the home to a user other than root, as whom everything starts from now on. Only root needs this."""
        if os.geteuid() != 0:
            return
        copy = copy_for_another_user()
        self.env["PATH"] = self.env["PATH"].replace(str(CLIS), f"{copy}/node_modules/.bin")
        self.borrow_proofs()
        self.binary, self.user = copy / BINARY.name, NOBODY
        subprocess.run(["chown", "-Rh", f"{NOBODY}:{NOBODY}", self.home, self.root / "tmp"], check=True)
        self.root.chmod(0o755)

    def borrow_proofs(self) -> None:
        own = self.home / ".cempala/probes"
        if self.user is None and PROOFS.is_dir() and not own.exists():
            shutil.copytree(PROOFS, own, ignore=shutil.ignore_patterns("*.*"))

    def _lend_proofs(self) -> None:
        PROOFS.mkdir(parents=True, exist_ok=True)
        for file in (self.home / ".cempala/probes").glob("*"):
            if not file.suffix and not (PROOFS / file.name).exists() and file.read_text().startswith('{"Ok":{'):
                shutil.copy(file, PROOFS / f"{file.name}.{os.getpid()}")
                (PROOFS / f"{file.name}.{os.getpid()}").rename(PROOFS / file.name)

    def pids(self) -> list[int]:
        """The live processes that have this lab's home in their environment."""
        found = []
        for environ in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if f"HOME={self.home}".encode() in environ.read_bytes().split(b"\0"):
                    found.append(int(environ.parent.name))
        return found

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()
        for pid in self.pids():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._lend_proofs()
        self._model.shutdown()
        self._model.server_close()
        shutil.rmtree(self.root, ignore_errors=True)


def is_routed(interface: str) -> bool:
    """Some kernels put idle tunnel devices in every new namespace."""
    return any(interface in Path("/proc/net", table).read_text().split() for table in ("route", "ipv6_route"))
