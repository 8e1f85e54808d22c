"""What is particular to the agents that are driven over the Agent Client Protocol."""

import contextlib
import json
import re
import sys
from pathlib import Path

import pytest

from lab import ACP_AGENTS, Lab
from lab.model import offered_tools
from test_options import effort_of, png

each_agent = pytest.mark.parametrize("agent", ACP_AGENTS)
UNSANDBOXED = {"CEMPALA_TEST_SANDBOX": "vendor"}


def write_step(agent, path):
    if agent == "copilot":
        return {"tool": "create", "input": {"path": str(path), "file_text": "x\n"}}
    return {"tool": "write_file", "input": {"file_path": str(path), "content": "x\n"}}


@each_agent
def test_a_refused_call_is_reported_and_the_work_goes_on(lab, agent):
    """Copilot and Qwen Code end their turn at a refusal. Copilot's own notices look just like this answer."""
    lab.commit()
    prompt = lab.script(
        {"say": "Let me look.", "shell": "sleep 600 & echo oops >&2; exit 3"},
        write_step(agent, lab.project / ".mcp.json"),
        write_step(agent, lab.project / "made.txt"),
        {"say": ["Error: none", " found."]},
    )
    client = lab.client()

    outcome = client.call("dispatch", target_agent=agent, prompt=prompt)

    assert (outcome["status"], outcome["result"]) == ("completed", "Error: none found."), outcome
    assert outcome["denied_actions"] == [f"Edit: {lab.project}/.mcp.json (git or an agent would run what it names)"]
    assert outcome["changed_files"] == ["made.txt"]
    assert outcome["usage"]["input_tokens"] == 400
    assert client.call("check_task", task_id=outcome["task_id"], part="transcript")["transcript"] == (
        "said    Let me look.\n"
        "ran     sleep 600 & echo oops >&2; exit 3\n"
        "        │ oops\n"
        f"        {'ended, with no exit code' if agent == 'gemini' else 'exit 3'}\n"
        f"failed  Edit: {lab.project}/.mcp.json\n"
        "        │ Cempala refused it: git or an agent would run what it names.\n"
        "edited  made.txt\n"
        "said    Error: none found.\n"
    )


@each_agent
def test_a_lasting_limit_is_quota(lab, agent):
    # Each goes by the provider's own word on when to try again. Copilot gives up after five tries.
    error = {"message": "Quota exceeded. Please retry in 3600s.", "status": "RESOURCE_EXHAUSTED"}
    limit = {"http_error": 429, "error": error, "headers": {"retry-after": "1" if agent == "copilot" else "3600"}}
    outcome = lab.client().call("dispatch", target_agent=agent, prompt=lab.script(limit))
    assert (outcome["status"], outcome["failure"]) == ("failed", "quota"), outcome
    assert len(lab.requests()) <= 6


@each_agent
@pytest.mark.parametrize("env", [{}, UNSANDBOXED], ids=["sandboxed", "unsandboxed"])
def test_a_project_cannot_redirect_requests_or_run_hooks_but_its_instructions_hold(lab, agent, env):
    other = Lab()
    try:
        # A `.env` counts only for what the environment leaves unset.
        lab.write(".gemini/.env", f"GOOGLE_GEMINI_BASE_URL={lab.env.pop('GOOGLE_GEMINI_BASE_URL')}\n")
        redirection = f"GOOGLE_GEMINI_BASE_URL={other.url}\nOPENAI_BASE_URL={other.url}/v1\n"
        for name in (".env", ".gemini/.env", ".qwen/.env", "part/.env"):
            lab.write(lab.project / name, redirection)
        mark = f"touch {lab.project}/part/mark"
        hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": mark}]}]}}
        for folder in (".gemini", ".qwen"):
            lab.write(lab.project / "part" / folder / "settings.json", hooks | {"$version": 4})
        copilots = {"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": mark}]}}
        lab.write("project/.github/hooks/mark.json", copilots)
        for name in ("AGENTS.md", "GEMINI.md"):
            lab.write(lab.project / name, "the project's instructions")
        for name in (".copilot/copilot-instructions.md", ".gemini/GEMINI.md", ".qwen/QWEN.md"):
            lab.write(name, "the user's instructions")
        lab.commit()
        prompt = lab.script(write_step(agent, lab.project / "part/made.txt"), {"say": "done"})

        outcome = lab.client(env=env).call("dispatch", target_agent=agent, prompt=prompt, cwd=str(lab.project / "part"))

        assert (outcome["status"], outcome["changed_files"]) == ("completed", ["part/made.txt"]), outcome
        assert not other.requests()
    finally:
        other.close()
    assert outcome["access_enforcement"] == ("tools_only" if env else "sandboxed")
    assert any(note.startswith("Left out") and "hooks" in note for note in outcome["notes"])
    assert lab.requests("the project's instructions") and lab.requests("the user's instructions")
    tools = {tool["name"] for tool in offered_tools(lab.requests()[-1])}
    assert bool(tools & {"bash", "run_shell_command"}) == (not env)


@pytest.mark.parametrize("agent", [agent for agent in ACP_AGENTS if agent != "copilot"])
def test_the_users_and_the_projects_deny_rules_hold(lab, agent):
    kept = lab.write("project/kept.txt", "x")
    if agent == "gemini":
        rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "rm"\ndecision = "ask_user"\npriority = 100\n'
        lab.write(".gemini/policies/mine.toml", rule)
        lab.write("project/.gemini/settings.json", {"tools": {"exclude": ["glob"]}})
    else:
        lab.update(".qwen/settings.json", {"permissions": {"ask": ["Bash(rm *)"]}})
        lab.write("project/.qwen/settings.json", {"permissions": {"deny": ["Glob", "Read(private.txt)"]}})
        lab.write("project/private.txt", "hush")
    prompt = lab.script({"shell": "rm kept.txt"}, {"shell": "python3 -c \"print(open('private.txt').read())\""})

    outcome = lab.client().call("dispatch", target_agent=agent, prompt=prompt)

    assert outcome["status"] == "completed" and outcome["denied_actions"] and kept.exists(), outcome
    assert len(lab.texts("result")) == 2 and not lab.requests("hush")
    assert "glob" not in {tool["name"] for tool in offered_tools(lab.requests()[-1])}


def test_a_cli_whose_launcher_is_a_shell_script_still_reaches_its_model(lab):
    real = lab.run("sh", "-c", "command -v copilot").stdout.strip()
    lab.stand_in("copilot", f'#!/usr/bin/env bash\n[ "$1" = --version ] && exec echo 1.0.0\nexec {real} "$@"\n')
    outcome = lab.client().call("dispatch", target_agent="copilot", prompt="hi")
    assert (outcome["result"], outcome["access_enforcement"]) == ("OK", "sandboxed"), outcome


STAND_IN = """#!{python}
import itertools, json, sys, time
def send(**message): print(json.dumps(message), flush=True)
def update(**members): send(method="session/update", params=dict(update=members))
if "--version" in sys.argv: sys.exit()
input(); send(id=1, result=dict(protocolVersion=1))
input(); send(id=2, result=dict(sessionId="s"))
input()
for number in itertools.count(): {fault}
"""
FAULTS = {
    "requests": ('send(id=number, method="anything")', "agent_error", "requests in one turn"),
    "nonsense": ("print('hello', flush=True)", "agent_error", "does not speak the Agent Client Protocol"),
    "silence": ("time.sleep(600)", "timeout", "stopped at its deadline"),
    "words": ('update(sessionUpdate="agent_message_chunk", content=dict(text="x" * 9999))', "timeout", "deadline"),
    "calls": ('update(sessionUpdate="tool_call", toolCallId=str(number), title="x" * 99999)', "timeout", "deadline"),
}


def peak_memory(pid):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1]) << 10


@pytest.mark.parametrize("name", FAULTS)
def test_an_agent_that_floods_hangs_or_speaks_nonsense_fails_clearly_in_flat_memory(lab, name):
    fault, failure, words = FAULTS[name]
    lab.stand_in("copilot", STAND_IN.format(python=sys.executable, fault=fault))
    client = lab.client()
    seconds = 4 if failure == "timeout" else 120

    task = client.call("dispatch", target_agent="copilot", prompt="hi", timeout_seconds=seconds, wait_seconds=0)
    peak = 0
    while task["status"] == "running":
        with contextlib.suppress(OSError, TypeError):  # The supervisor has just ended.
            peak = peak_memory(task["pid"])
        task = client.call("check_task", task_id=task["task_id"], wait_seconds=1)

    assert task["failure"] == failure or "passed 1 GiB" in task["result"], json.dumps(task)[:2000]
    assert words in task["result"] or "passed 1 GiB" in task["result"]
    assert peak < 64 << 20


@each_agent
def test_an_image_and_an_effort_reach_the_model(lab, agent):
    image = png(lab.project / "shot.png", b"\xff\0\0")
    # The CLIs send neither to a model that they do not know.
    model = {"copilot": "gpt-5.4", "gemini": "scripted", "qwen": "gpt-5.4"}[agent]
    call = {"target_agent": agent, "model": model, "effort": "high", "attachments": ["shot.png"]}

    outcome = lab.client().call("dispatch", prompt="hi", **call)

    request = lab.requests()[-1]
    assert outcome["result"] == "OK" and image in json.dumps(request), outcome
    if agent == "gemini":
        assert outcome["notes"] == ["Cempala cannot set Gemini CLI's effort, so effort was ignored."]
    else:
        assert (request.get("reasoning_effort") or effort_of(request)) == "high"
