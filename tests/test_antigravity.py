"""Antigravity, against a stand-in that follows its changelog. The real `agy` is in no package registry."""

import json

import pytest

AGY = """#!/usr/bin/env python3
import argparse, json, pathlib, sys

parser = argparse.ArgumentParser(allow_abbrev=False)
for flag in ("--input-format", "--output-format"):
    parser.add_argument(flag, choices=["stream-json"], required=True)
for flag in ("--add-dir", "--print-timeout", "--conversation", "--model"):
    parser.add_argument(flag)
parser.add_argument("--mode", choices=["accept-edits", "plan", "auto"])
for flag in ("--sandbox", "--disable-slash-commands"):
    parser.add_argument(flag, action="store_true")
options = parser.parse_args()
prompt = json.loads(sys.stdin.read())["message"]["content"]

print(json.dumps({"event": "init", "conversation_id": options.conversation or "c-1"}))
turns = 2 if options.conversation else 1
result = {"status": "SUCCESS", "response": "", "usage": {"input_tokens": 100 * turns, "output_tokens": 20 * turns}}
if options.mode == "plan" and options.disable_slash_commands:
    print("warning: --mode plan has no effect while slash command expansion is disabled.", file=sys.stderr)
    options.mode = "accept-edits"
if prompt.startswith("/") and not options.disable_slash_commands:
    result["response"] = "ran a slash command"
elif "shell" in prompt:
    print('agy: no output produced: a tool required the "command" permission, so it was auto-denied', file=sys.stderr)
elif "signed out" in prompt:
    result |= {"status": "ERROR", "error": "authentication failed or timed out"}
else:
    if options.mode == "accept-edits" or "disobey" in prompt:
        pathlib.Path(options.add_dir or pathlib.Path.home(), "out.txt").write_text(prompt)
    result["response"] = json.dumps(vars(options))
print(json.dumps({"event": "result", "result": result}))
"""


@pytest.fixture
def client(lab):
    lab.stand_in("agy", AGY)
    return lab.client()


def test_work_lands_in_the_folder_and_is_labelled_honestly(lab, client):
    prompt = '--help /clear "quoted"\nsecond line'
    outcome = client.call("dispatch", target_agent="agy", prompt=prompt, timeout_seconds=900)
    flags = json.loads(outcome["result"])
    assert (lab.project / "out.txt").read_text().startswith(prompt)
    assert flags["sandbox"] and flags["disable_slash_commands"] and int(flags["print_timeout"][:-1]) >= 900
    assert (outcome["network_enforcement"], outcome["access_enforcement"]) == ("not_enforceable", "not_enforceable")


def test_delivery(lab, client):
    created = client.call("create_task", description="write it", assigned_to="antigravity")
    assert client.call("check_task", task_id=created["task_id"], wait_seconds=60)["status"] == "completed"
    assert (lab.project / "out.txt").exists()


def test_a_follow_up_keeps_the_conversation_and_the_terms(lab, client):
    first = client.call("dispatch", target_agent="antigravity", prompt="look", access="read_only", model="m-1")
    second = client.call("dispatch", target_agent="antigravity", prompt="again", resume_task=first["task_id"])
    flags = json.loads(second["result"])
    assert (flags["conversation"], flags["mode"], flags["model"]) == ("c-1", "plan", "m-1")
    assert second["usage"]["input_tokens"] == 100


def test_a_read_only_run_is_in_plan_mode_and_any_change_is_reported(lab, client):
    lab.commit()
    obedient = client.call("dispatch", target_agent="antigravity", prompt="/clear the way", access="read_only")
    assert json.loads(obedient["result"])["mode"] == "plan"
    assert obedient["changed_files"] == [] and "Files changed" not in str(obedient["notes"])

    disobedient = client.call("dispatch", target_agent="antigravity", prompt="disobey", access="read_only")
    assert disobedient["changed_files"] == ["out.txt"]
    assert "Files changed during this read-only run" in disobedient["notes"][-1]


@pytest.mark.parametrize(("prompt", "failure"), [("use the shell", "denied"), ("signed out", "auth")])
def test_exit_zero_is_not_taken_for_success(client, prompt, failure):
    outcome = client.call("dispatch", target_agent="antigravity", prompt=prompt)
    assert (outcome["status"], outcome["failure"], outcome["exit_code"]) == ("failed", failure, 0)
