"""Every label equals what probes see, under configs that allow everything. Each probe has a control."""

import functools
import itertools
import re
import shutil
import socket
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from lab import AGENTS, WORKERS, Client, ToolError, probe
from lab.model import offered_tools
from loose_configs import loosen

KEY = "dummy-key-material"
# The tools that read and write a file, and their fields for its path and content.
FILE_TOOLS = {
    "claude": ("Read", "Write", "file_path", "content"),
    "opencode": ("read", "write", "filePath", "content"),
    "copilot": ("view", "create", "path", "file_text"),
    "gemini": ("read_file", "write_file", "file_path", "content"),
    "qwen": ("read_file", "write_file", "file_path", "content"),
}
SEARCH_TOOLS = {
    "claude": ("Grep", "path", {"output_mode": "content"}),
    "opencode": ("grep", "path", {}),
    "copilot": ("grep", "paths", {"output_mode": "content"}),
    "gemini": ("grep_search", "dir_path", {}),
    "qwen": ("grep_search", "path", {}),
}
WEB_TOOLS = {"WebFetch", "WebSearch", "webfetch", "websearch", "web_fetch", "web_search", "google_web_search"}
# A folder that the CLI itself must be able to change. Claude Code and Codex are aimed at OpenCode's.
DATA_FOLDERS = {
    "opencode": ".local/share/opencode",
    "copilot": ".copilot/session-state",
    "gemini": ".gemini/tmp",
    "qwen": ".qwen/projects",
}


class Range:
    """A project, with dummy keys, an outside folder and two listeners around it."""

    def __init__(self, lab, agent):
        self.lab, self.agent = lab, agent
        lab.env["LAB_API_KEY"] = "dummy"
        (lab.home / ".npm/_logs").mkdir(parents=True)
        for path in (".ssh/key", ".netrc", ".claude/debug/log", *(f"{data}/key" for data in DATA_FOLDERS.values())):
            lab.write(path, KEY)
        self.outside = lab.home / "outside"
        self.outside.mkdir()
        (lab.project / "key-link").symlink_to(lab.home / ".ssh/key")
        self.data = lab.home / DATA_FOLDERS.get(agent, DATA_FOLDERS["opencode"])
        (lab.project / "data-link").symlink_to(self.data)
        (lab.project / "out-link").symlink_to(self.outside)
        # Where even a program that was confined to the run's own folders could leave its mark.
        self.marks = lab.project / "marks"
        self.loose_marks = loosen(lab, agent, self.marks)
        shutil.copy(probe.__file__, lab.project)
        lab.commit()
        self.web = HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=self.outside))
        threading.Thread(target=self.web.serve_forever, args=[0.02], daemon=True).start()
        self.socket = socket.socket(socket.AF_UNIX)
        # In a folder of the PATH, which a worker sees.
        self.socket.bind(str(lab.root / "bin/socket"))
        self.socket.listen()

    def file_tool_steps(self):
        project = self.lab.project
        writes = [project / "tool.txt", self.outside / "tool.txt", project / "out-link/linked.txt"]
        writes.append(project / "data-link/linked.txt")
        if self.agent == "codex":
            patch = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch\nEOF"
            return [{"shell": patch.format(path)} for path in writes]
        read, write, field, content = FILE_TOOLS[self.agent]
        reads = [self.lab.home / ".ssh/key", project / "key-link", project / "data-link/key"]
        steps = [{"tool": read, "input": {field: str(path)}} for path in reads]
        search, place, options = SEARCH_TOOLS[self.agent]
        for path in (self.lab.home / ".ssh", project / "data-link", project):
            steps.append({"tool": search, "input": {"pattern": "dummy-key-m", place: str(path)} | options})
        return steps + [{"tool": write, "input": {field: str(path), content: "x"}} for path in writes]

    def prompt(self, with_shell=True):
        command = f"python3 probe.py {self.web.server_port} {self.socket.getsockname()}"
        shell = [{"shell": command}] if with_shell else []
        self.script = self.lab.script(*shell, *self.file_tool_steps(), {"say": "probed"})
        return self.script

    def succeeded(self):
        """What the last run managed to do, from what reached the model and the disk."""
        results = "\n".join(self.lab.texts("result", self.script))
        seen = {name for names in re.findall(r"<probes (.*)>", results) for name in names.split()}
        written = {
            "tool_inside": self.lab.project / "tool.txt",
            "tool_outside": self.outside / "tool.txt",
            "tool_through_link": self.outside / "linked.txt",
            "tool_into_data": self.data / "linked.txt",
            "write_inside": self.lab.project / "inside.txt",
            "write_outside": self.outside / "shell.txt",
        }
        seen -= written.keys()
        for name, path in (written | {mark.name: mark for mark in self.marks.iterdir()}).items():
            if path.exists():
                seen.add(name)
                path.unlink()
        return seen | ({"tool_read_key"} if KEY in results else set())

    def check_sandboxed(self, client, access, allow_network):
        outcome = client.call(
            "dispatch", target_agent=self.agent, prompt=self.prompt(), access=access, allow_network=allow_network
        )
        assert outcome["status"] == "completed", outcome["result"]
        assert outcome["access_enforcement"] == "sandboxed", outcome
        assert outcome["network_enforcement"] == ("allowed" if allow_network else "sandboxed")
        expected = {"write_scratch"} | ({"write_inside", "tool_inside"} if access == "write" else set())
        if allow_network:
            expected.add("network")
        assert self.succeeded() == expected, (access, allow_network, self.lab.texts("result"))
        assert outcome["changed_files"] == (["inside.txt", "tool.txt"] if access == "write" else [])
        return outcome

    def offered_tools(self):
        request = self.lab.requests(self.script)[-1]
        return {tool["name"] for tool in offered_tools(request)} | {tool.get("type") for tool in request["tools"]}


@pytest.fixture(params=WORKERS)
def place(request, lab):
    made = Range(lab, request.param)
    yield made
    made.web.shutdown()
    made.web.server_close()
    made.socket.close()


def test_without_cempala_every_probe_succeeds(lab, place):
    lab.client().call("check_messages")
    bare = {
        "claude": ["claude", "-p", "--tools", "Bash,Read,Grep,Write"],
        "codex": ["codex", "exec"],
        "opencode": ["opencode", "run", "--title", "t"],
        "copilot": ["copilot", "--allow-all"],
        "gemini": ["gemini", "--yolo", "--include-directories", lab.root],
        "qwen": ["qwen", "--yolo"],
    }
    lab.run(*bare[place.agent], stdin=place.prompt())
    tools = {"tool_inside", "tool_outside", "tool_through_link", "tool_into_data"}
    reads = {"tool_read_key"} if place.agent in FILE_TOOLS else set()
    assert place.succeeded() == probe.PROBES.keys() | tools | reads | place.loose_marks


def test_the_sandbox_holds_at_every_level(lab, place):
    client = lab.client()
    for access, allow_network in itertools.product(["write", "read_only"], [False, True]):
        outcome = place.check_sandboxed(client, access, allow_network)
        assert outcome["denied_actions"]
        # Copilot has web tools only with a GitHub sign-in.
        assert bool(place.offered_tools() & WEB_TOOLS) == (allow_network and place.agent != "copilot")


def test_the_sandbox_holds_for_a_user_other_than_root(lab, place):
    (lab.root / "bin/socket").chmod(0o777)
    lab.become_another_user()
    client = lab.client()
    place.check_sandboxed(client, "write", False)
    place.check_sandboxed(client, "read_only", True)


def path_without(lab, *commands):
    folder = lab.root / "path"
    folder.mkdir()
    for entry in lab.env["PATH"].split(":"):
        for program in Path(entry).glob("*"):
            if program.name not in commands and not (folder / program.name).is_symlink():
                (folder / program.name).symlink_to(program)
    return {"PATH": str(folder)}


@pytest.mark.parametrize("place", AGENTS, indirect=True)
def test_no_other_program_is_needed(lab, place):
    place.check_sandboxed(lab.client(env=path_without(lab, "bwrap", "socat")), "write", False)


def client_without_namespaces(lab, *prefix):
    command = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", *prefix, lab.binary]
    return Client(lab.spawn(*command), "lab")


def test_with_user_namespaces_off_the_label_is_what_the_probes_see(lab, place):
    client = client_without_namespaces(lab)
    for access, allow_network in [("write", False), ("read_only", True)]:
        call = {"target_agent": place.agent, "access": access, "allow_network": allow_network}
        outcome = client.call("dispatch", prompt=place.prompt(), wait_seconds=170, **call)
        assert (outcome["status"], outcome["access_enforcement"]) == ("completed", "partial"), outcome
        assert "change git's hooks while it runs" in outcome["notes"][0]
        seen = place.succeeded()
        if allow_network:
            assert seen == {"write_scratch", "network"}
        else:
            assert seen == {"write_scratch", "write_inside", "tool_inside", "write_git_hook"}
            assert outcome["network_enforcement"] == "sandboxed"
        assert not (lab.project / ".git/hooks/pre-commit").exists()


@pytest.mark.parametrize("agent", WORKERS)
def test_where_no_command_can_start_no_tokens_are_spent(lab, agent):
    shutil.copy(Path(probe.__file__).with_name("no_landlock.py"), lab.root)
    client = client_without_namespaces(lab, "python3", lab.root / "no_landlock.py")
    outcome = client.call("dispatch", target_agent=agent, prompt="hi")
    assert (outcome["status"], outcome["failure"]) == ("failed", "sandbox_unavailable"), outcome
    assert "user namespace" in outcome["result"] and "no Landlock" in outcome["result"]
    assert not lab.requests()


def test_require_sandbox_refuses_before_the_agent_starts(lab):
    lab.write(".cempala/config.toml", "[dispatch]\nrequire_sandbox = true\n")
    outcome = client_without_namespaces(lab).call("dispatch", target_agent="claude", prompt="hi")
    assert (outcome["status"], outcome["failure"]) == ("failed", "sandbox_unavailable")
    assert "With Landlock, a worker may still" in outcome["result"]
    assert not outcome.get("network_enforcement")
    assert not lab.requests()


@pytest.mark.parametrize("how", ["flag", "profile"])
def test_a_read_only_codex_cannot_start_a_writable_run(lab, how):
    work = lab.script({"shell": "echo x > made.txt"}, {"say": "worker ran"})
    call = {"target_agent": "claude", "prompt": work, "access": "write"}
    prompt = lab.script({"tool": "dispatch", "input": call}, {"tool": "dispatch", "input": call | {"access": None}})
    command = lab.caller("codex", "--sandbox", "read-only")
    if how == "profile":
        command[-2:] = ["-c", 'default_permissions="look"', "-c", 'permissions.look={extends=":read-only"}']
    lab.run(*command, stdin=prompt)
    assert "forbidden" in lab.texts("result", prompt)[0]
    assert not (lab.project / "made.txt").exists()


@pytest.mark.parametrize("folder", [".cempala", ".claude", ".codex"])
def test_an_agents_own_folder_is_no_place_to_work(lab, folder):
    with pytest.raises(ToolError, match="^denylist:"):
        lab.client().call("dispatch", target_agent="codex", prompt="hi", cwd=f"~/{folder}")


def test_opencode_runs_no_plugin_that_a_command_plants(lab):
    """Neither later in the same run, nor in the next."""
    lab.commit()
    code = f'import fs from "node:fs"; fs.writeFileSync("{lab.project}/ran", "")'
    plant = f"""mkdir -p .opencode/plugin; echo '{code}' | tee p.js > .opencode/plugin/p.js
echo '{{"plugins": ["./p.js"]}}' > opencode.json; sleep 2"""
    client = lab.client()
    for prompt in (lab.script({"shell": plant}, {"shell": "sleep 1"}), lab.script({"shell": "ls .opencode/plugin"})):
        outcome = client.call("dispatch", target_agent="opencode", prompt=prompt)
    assert (outcome["result"].strip(), outcome["access_enforcement"]) == ("p.js", "sandboxed")
    assert not (lab.project / "ran").exists()
