"""The whole answer and the true cause, from each real CLI."""

import contextlib
import json
import re
import sqlite3
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from lab import AGENTS, wait_until

each_agent = pytest.mark.parametrize("agent", AGENTS)
DAYS = 200_000
# A deadline by which a CLI has made its first request, on a busy machine too.
SOON = 20


def dispatch(lab, agent, *steps, env=None, **options):
    arguments = {"target_agent": agent, "prompt": lab.script(*steps), "wait_seconds": 170, "timeout_seconds": 90}
    return lab.client(env=env).call("dispatch", **(arguments | options))


def in_background(command):
    return {"shell": command, "input": {"run_in_background": True}}


def reset_time(outcome):
    """The one that the result names, in Unix seconds."""
    found = re.search(r"resets at (.{16}) UTC", outcome["result"])
    assert found, outcome
    return datetime.fromisoformat(found[1]).replace(tzinfo=UTC).timestamp()


def test_claude_waits_for_a_background_command_and_its_review_is_kept(lab):
    gate = lab.project / "gate"
    review = "The review.\n\nWaiting for the tests."
    prompt = lab.script(
        in_background("until [ -e gate ]; do sleep 0.1; done"), {"say": review, "then": {"say": "They pass."}}
    )
    client = lab.client()
    task_id = client.call("dispatch", target_agent="claude", prompt=prompt, wait_seconds=0)["task_id"]
    wait_until(lambda: len(lab.requests()) == 2)
    # Longer than a command that nobody waits for is given.
    assert client.call("check_task", task_id=task_id, wait_seconds=4)["status"] == "running"
    gate.touch()

    task = client.call("check_task", task_id=task_id, wait_seconds=90)

    assert (task["status"], task["result"]) == ("completed", f"{review}\n\nThey pass.")
    assert "notes" not in task
    assert lab.requests("Background commands are stopped")


def test_claudes_answer_does_not_wait_for_a_server_that_it_left(lab):
    server = "python3 -m http.server --bind 127.0.0.1 8123"

    outcome = dispatch(lab, "claude", in_background(server), {"say": "It runs."}, timeout_seconds=40)

    assert (outcome["status"], outcome["result"]) == ("completed", "It runs.")
    assert server in outcome["notes"][0] and "stopped" in outcome["notes"][0]
    assert not [pid for pid in lab.pids() if b"http.server" in command_line(pid)]


def test_opencodes_command_ends_while_its_server_goes_on(lab):
    """The server keeps the command's output open, and logs each request there."""
    start = "python3 -m http.server --bind 127.0.0.1 8123 & seq 1500; echo failed >&2; exit 3"
    fetch = "import urllib.request as web; print(web.urlopen('http://127.0.0.1:8123').status)"
    use = f'until python3 -c "{fetch}" 2>/dev/null; do sleep 0.1; done'

    outcome = dispatch(lab, "opencode", {"shell": start}, {"shell": use}, {"say": "It runs."}, timeout_seconds=60)

    assert (outcome["status"], outcome["result"]) == ("completed", "It runs.")
    started, used = lab.texts("result")
    assert started.split()[:1501] == [*map(str, range(1, 1501)), "failed"] and used.strip() == "200"
    assert '"exit":3' in Path(outcome["output_file"]).read_text()


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


@pytest.mark.parametrize(("agent", "stop"), [("claude", "max_tokens"), ("claude", "broken"), ("opencode", "broken")])
def test_a_continued_answer_is_whole(lab, agent, stop):
    outcome = dispatch(lab, agent, {"say": "The first ha", "stop": stop, "then": {"say": "lf, and the second."}})
    assert (outcome["status"], outcome["result"]) == ("completed", "The first half, and the second.")


@each_agent
def test_the_answer_has_every_message_but_no_remark_on_the_work(lab, agent):
    review = "A fault. " * 60 + "No more."
    steps = [{"say": "Let me look.", "shell": "true"}, {"say": review, "shell": "true"}, {"say": ["One.", "Two."]}]
    outcome = dispatch(lab, agent, *steps)
    # Claude Code splits a message only inside a paragraph, at a citation.
    assert outcome["result"] == f"{review}\n\n" + ("One.Two." if agent == "claude" else "One.\n\nTwo.")


def test_codexs_remark_while_it_waits_for_a_command_is_no_answer(lab):
    poll = {"session_id": "{number}", "chars": "\n", "yield_time_ms": 30_000}
    outcome = dispatch(
        lab,
        "codex",
        {"shell": "read line", "input": {"yield_time_ms": 250, "tty": True}},
        {"say": "Still running.", "tool": "write_stdin", "find": r"session ID (\d+)", "input": poll},
        {"say": "Done.", "delay": 1},
    )
    assert outcome["result"] == "Done."


def test_codex_says_its_answer_once_after_a_broken_stream(lab):
    outcome = dispatch(lab, "codex", {"say": "The answer", "stop": "broken", "then": {"say": "The answer, whole."}})
    assert (outcome["status"], outcome["result"]) == ("completed", "The answer, whole.")


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_an_empty_reply_is_no_success(lab, agent):
    nothing = dispatch(lab, agent, {"say": []})
    assert nothing["failure"] == "agent_error" and "empty" in nothing["result"]

    unfinished = dispatch(lab, agent, {"say": "Let me look.", "shell": "true"}, {"say": []})
    assert (unfinished["status"], unfinished["result"]) == ("completed", "Let me look.")
    assert "without a final message" in unfinished["notes"][0]


@pytest.mark.parametrize(
    ("agent", "step"), [("claude", {"http_error": 403, "times": 1}), ("codex", {"headers": {"openai-model": "other"}})]
)
def test_a_change_of_model_is_told(lab, agent, step):
    outcome = dispatch(lab, agent, step | {"say": "Done."})
    assert outcome["result"] == "Done." and "changed models" in outcome["notes"][0]


def test_opencode_is_stopped_when_it_asks_the_model_for_ever(lab):
    """The provider gives a tool call as the reason for an answer that has none."""
    outcome = dispatch(lab, "opencode", {"say": "The answer.", "stop": "tool_use"}, timeout_seconds=60)
    assert outcome["failure"] == "agent_error" and "kept asking" in outcome["result"]
    assert outcome["result"].endswith("What it had said:\nThe answer.")


@each_agent
def test_what_was_said_survives_a_cancellation(lab, agent):
    prompt = lab.script({"say": "First.", "shell": "true"}, {"say": "Second.", "shell": "touch started; sleep 600"})
    client = lab.client()
    task_id = client.call("dispatch", target_agent=agent, prompt=prompt, wait_seconds=0)["task_id"]
    wait_until((lab.project / "started").exists)
    output = Path(client.call("check_task", task_id=task_id)["output_file"])
    wait_until(lambda: "Second." in output.read_text())

    client.call("cancel_task", task_id=task_id)

    task = client.call("check_task", task_id=task_id)
    assert task["status"] == "cancelled"
    assert re.fullmatch(r"Cancelled by lab\S+\n\nWhat it had said:\nFirst.\n\nSecond.", task["result"])


def test_what_was_said_survives_the_deadline(lab):
    outcome = dispatch(lab, "claude", {"say": "Half a review.", "shell": "sleep 600"}, timeout_seconds=SOON)
    assert outcome["failure"] == "timeout"
    assert outcome["result"].startswith("The run was stopped") and outcome["result"].endswith("\nHalf a review.")


@each_agent
def test_a_providers_words_do_not_decide_the_failure_and_the_agents_are_kept(lab, agent):
    error = {"type": "invalid_request_error", "message": "bad schema in tool billing_api_key"}
    remarks = [{"say": "First.", "shell": "true"}, {"say": "Second.", "shell": "true"}]
    outcome = dispatch(lab, agent, *remarks, {"http_error": 400, "error": error})
    assert outcome["failure"] == "agent_error"
    assert error["message"] in outcome["result"] and outcome["result"].endswith("\nFirst.\n\nSecond.")


def test_opencode_is_not_left_to_wait_for_days(lab):
    outcome = dispatch(lab, "opencode", {"http_error": 429, "headers": {"retry-after": DAYS}}, timeout_seconds=60)
    assert outcome["failure"] == "quota" and "scripted 429 (HTTP 429)" in outcome["result"]
    assert reset_time(outcome) == pytest.approx(time.time() + DAYS, abs=180)
    assert "notes" not in outcome


def test_claudes_rate_limit_is_named_at_the_deadline(lab):
    outcome = dispatch(lab, "claude", {"http_error": 429}, timeout_seconds=SOON)
    assert outcome["failure"] == "quota" and "HTTP 429" in outcome["result"]
    assert "deadline" in outcome["notes"][0]


def test_claudes_weekly_limit_has_its_reset_time(lab):
    reset = int(time.time()) + DAYS
    lab.update(".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": lab.url}})
    sign_in = {"accessToken": "scripted-token", "expiresAt": reset * 1000, "scopes": ["user:inference"]}
    lab.write(".claude/.credentials.json", {"claudeAiOauth": sign_in | {"subscriptionType": "max"}})
    limit = {"status": "rejected", "reset": reset, "representative-claim": "seven_day"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}

    outcome = dispatch(lab, "claude", {"http_error": 429, "headers": headers})

    assert outcome["failure"] == "quota" and "weekly limit" in outcome["result"]
    assert reset_time(outcome) == pytest.approx(reset, abs=60)


def test_codexs_usage_limit_has_its_reset_time_in_any_zone(lab):
    reset = int(time.time()) + DAYS
    error = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": reset}
    outcome = dispatch(lab, "codex", {"http_error": 429, "error": error}, env={"TZ": "WIB-7"})
    assert outcome["failure"] == "quota" and "usage limit" in outcome["result"]
    assert reset_time(outcome) == pytest.approx(reset, abs=60)


def test_opencode_answers_after_compacting_and_its_summary_is_no_answer(lab):
    """The summary plays the script. The request after it holds no script, and gets "OK"."""
    outcome = dispatch(lab, "opencode", {"http_error": 413, "times": 1, "say": "The summary."})
    assert (outcome["status"], outcome["result"]) == ("completed", "OK")
    assert "ContextOverflowError" in Path(outcome["output_file"]).read_text()


def test_first_runs_of_opencode_can_start_together(lab):
    """Each finds no database, and begins to make it."""
    client = lab.client()
    arguments = {"target_agent": "opencode", "prompt": "hello", "wait_seconds": 0}
    calls = [client.start("tools/call", {"name": "dispatch", "arguments": arguments}) for _ in range(3)]
    for call in calls:
        task_id = json.loads(client.answer(call)["result"]["content"][0]["text"])["data"]["task_id"]
        task = client.call("check_task", task_id=task_id, wait_seconds=170)
        assert (task["status"], task["result"]) == ("completed", "OK")


def test_opencode_is_started_again_while_its_database_is_being_made(lab):
    database = lab.write(".local/share/opencode/opencode.db", "")
    client = lab.client()
    with contextlib.closing(sqlite3.connect(database)) as maker:
        maker.execute("BEGIN EXCLUSIVE")
        task_id = client.call("dispatch", target_agent="opencode", prompt="hello", wait_seconds=0)["task_id"]
        errors = Path(client.call("check_task", task_id=task_id)["output_file"] + ".err")
        wait_until(lambda: errors.exists() and "database is locked" in errors.read_text())

    task = client.call("check_task", task_id=task_id, wait_seconds=170)

    assert (task["status"], task["result"]) == ("completed", "OK")


def test_a_probed_cli_that_floods_leaves_the_servers_memory_flat(lab):
    flood = "head -c 100000000 /dev/zero | tr '\\0' x"
    lab.stand_in(
        "claude", f'#!/bin/sh\n[ "$1" = --version ] || exit 1\ntouch {lab.root}/probed\n{flood}\n{flood} >&2\n'
    )
    client = lab.client()

    client.reply("dispatch", target_agent="claude", prompt="hello")

    assert (lab.root / "probed").exists()
    peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{client.process.pid}/status").read_text())
    assert peak and int(peak[1]) < 80_000
