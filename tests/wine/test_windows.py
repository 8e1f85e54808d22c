"""The Windows builds of Cempala and of the real agent CLIs, under Wine. scripts/checks/wine.sh runs these."""

import contextlib
import getpass
import json
import os
import shutil
import uuid
from pathlib import Path

import pytest

from lab import AGENTS, ROOT, Client, Lab

RUN = ROOT / "scripts/wine/run.sh"
CEMPALA = ROOT / "target/cross/x86_64-pc-windows-gnu/debug/cempala.exe"
PACKAGES = (ROOT / ".tools/wine/clis/node_modules").resolve()
PROGRAMS = {
    "claude": PACKAGES / "@anthropic-ai/claude-code-win32-x64/claude.exe",
    "codex": PACKAGES / "@openai/codex/vendor/x86_64-pc-windows-msvc/bin/codex.exe",
    "opencode": PACKAGES / "opencode-windows-x64/bin/opencode.exe",
}


def on_windows(path):
    return "Z:" + str(path).replace("/", "\\")


class WindowsLab(Lab):
    """Its home is the Windows user's, where each CLI is behind a batch file as npm installs it."""

    def __init__(self):
        super().__init__()
        prefix = os.environ["CEMPALA_WINE"]
        self.env["CEMPALA_WINE"] = prefix
        self.home = Path(prefix, ".wine/drive_c/users", getpass.getuser())
        self.project = self.home / "project"
        for left in (".cempala", ".claude", ".codex", "project"):
            shutil.rmtree(self.home / left, ignore_errors=True)
        self.project.mkdir()
        self._furnish()
        # To make one, Codex unlocks the file twice, which Wine refuses with another error than Windows does.
        self.write(".codex/installation_id", str(uuid.uuid4()))
        for agent, program in PROGRAMS.items():
            self.write(f"AppData/Roaming/npm/{agent}.cmd", f'@"{on_windows(program)}" %*\r\n')

    def cempala(self, *arguments, **options):
        return self.run(RUN, CEMPALA, *arguments, **options)

    def client(self, name="lab"):
        return Client(self.spawn(RUN, CEMPALA), name)


@pytest.fixture
def lab():
    with contextlib.closing(WindowsLab()) as made:
        yield made


@pytest.mark.parametrize("agent", AGENTS)
def test_a_handoff_is_answered_and_the_worker_has_cempalas_tools(lab, agent):
    prompt = lab.script({"tool": "send_message", "input": {"to_agent": "lab", "content": "héllo"}}, {"say": "done"})
    client = lab.client()
    task = client.call("dispatch", target_agent=agent, prompt=prompt, wait_seconds=170)
    assert (task["status"], task["result"]) == ("completed", "done"), task
    assert task["access_enforcement"] == "tools_only"
    assert [mail["content"] for mail in client.call("check_messages")] == ["héllo"], lab.texts("result")
    client.close()


def test_codex_can_write_without_having_been_set_up_for_it(lab):
    prompt = lab.script({"shell": "echo hi> made.txt", "input": {"shell": "cmd"}}, {"say": "{last}"})
    task = json.loads(lab.cempala("run", "--json", "codex", prompt).stdout)["data"]
    assert [file.read_text().strip() for file in lab.project.iterdir()] == ["hi"], task["result"]


def test_a_run_that_codex_starts_says_that_it_ends_with_codex(lab):
    work = lab.script({"say": "late", "wait_for": str(lab.root / "never")})
    order = {"target_agent": "codex", "prompt": work, "access": "read_only", "wait_seconds": 0}
    prompt = lab.script({"tool": "dispatch", "input": order}, {"say": "{last}"})
    server = f"{{command='{on_windows(CEMPALA)}',required=true,default_tools_approval_mode='approve'}}"
    options = ["--skip-git-repo-check", "-c", f"mcp_servers.cempala={server}"]
    printed = lab.run(RUN, PROGRAMS["codex"], "exec", *options, stdin=prompt).stdout
    assert "keep it open until the run ends" in printed
    [listed] = json.loads(lab.cempala("tasks", "--json").stdout)["data"]
    task = lab.client().call("check_task", task_id=listed["task_id"], wait_seconds=60)
    assert task.get("failure") == "lost", task
