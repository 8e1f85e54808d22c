"""Tasks that take several attempts, with each real CLI: a failed check, a fallback, and a message in mid-run."""

import json

import pytest

from lab import AGENTS, WORKERS, wait_until
from lab.client import ToolError

each_agent = pytest.mark.parametrize("agent", AGENTS)


def ended(client, task):
    return client.call("check_task", task_id=task["task_id"], wait_seconds=170)


def until_exists(name, then="true"):
    """A command that says it has begun, and ends once the test lets it."""
    return {"shell": f"touch begun; until test -e {name}; do sleep 0.05; done; {then}; echo command-ended"}


@each_agent
def test_a_failed_check_is_mended_on_the_retry_after_the_server_was_killed(lab, agent):
    mend = lab.script({"shell": "echo right > answer"}, {"say": "mended"})
    lab.write(lab.project / "check.sh", f"grep -q right answer || {{ echo 'wrong answer {mend}'; exit 3; }}")
    prompt = lab.script(until_exists("go"), {"shell": "echo wrong > answer"}, {"say": "first try"})
    lab.commit()
    client = lab.client()

    task = client.call("dispatch", target_agent=agent, prompt=prompt, verify="sh check.sh", wait_seconds=0)
    wait_until((lab.project / "begun").exists)
    client.process.kill()
    client.process.wait()
    (lab.project / "go").touch()
    wait_until(lambda: lab.requests(mend), timeout=170)
    outcome = ended(lab.client(), task)

    assert (outcome["status"], outcome["result"]) == ("completed", "mended")
    assert [(attempt["kind"], attempt["status"]) for attempt in outcome["attempts"]] == [
        ("agent", "completed"),
        ("verify", "failed"),
        ("agent", "completed"),
        ("verify", "completed"),
    ]
    assert (outcome["verification"]["status"], outcome["verification"]["exit_code"]) == ("passed", 0)
    assert "answer" in outcome["changed_files"]
    retry = json.dumps(lab.requests(mend)[-1])
    assert "first try" in retry and "exited with code 3" in retry


@pytest.mark.parametrize("agent", WORKERS)
def test_a_message_to_a_task_reaches_its_model_when_the_command_has_ended(lab, agent):
    # Nothing shows when Claude Code has read the message from its input, so the command gives it time.
    prompt = lab.script(until_exists("go", then="sleep 3"), {"say": "not steered", "delay": 30})
    message = lab.script({"say": "steered"})
    client = lab.client()
    task = client.call("dispatch", target_agent=agent, prompt=prompt, wait_seconds=0)
    wait_until((lab.project / "begun").exists)

    client.call("send_message", to_agent=task["task_id"], content=f"/clear {message}")
    (lab.project / "go").touch()
    outcome = ended(client, task)

    assert (outcome["task_id"], outcome["status"], outcome["result"]) == (task["task_id"], "completed", "steered")
    assert any("command-ended" in result for result in lab.texts("result", message))
    assert sum(message in text for text in lab.texts("user", message)) == 1
    assert ("attempts" in outcome) == (agent not in ["claude", "qwen"])
    transcript = client.call("check_task", task_id=task["task_id"], part="transcript")["transcript"]
    assert transcript.count(message) == 1
    with pytest.raises(ToolError, match="too late"):
        client.call("send_message", to_agent=task["task_id"], content="LATE")
    assert lab.client(agent).call("check_messages") == []


@each_agent
def test_a_message_that_comes_during_the_last_request_is_still_answered(lab, agent):
    prompt = lab.script({"say": "first answer", "wait_for": str(lab.root / "go")})
    message = lab.script({"say": "second answer"})
    client = lab.client()
    task = client.call("dispatch", target_agent=agent, prompt=prompt, wait_seconds=0)
    wait_until(lambda: lab.requests(prompt))

    assert "Sent message" in lab.cempala("send", task["task_id"][:8], message).stdout
    (lab.root / "go").touch()
    outcome = ended(client, task)

    assert outcome["status"] == "completed" and outcome["result"].endswith("second answer")


@pytest.mark.parametrize(("first", "second"), [("claude", "codex"), ("opencode", "claude")])
def test_a_quota_on_one_cli_ends_with_the_answer_of_another(lab, first, second):
    # The second agent is told what the first had said, and so plays another script.
    takes_over = lab.script({"say": "finished by the second"})
    limit = {"http_error": 429, "headers": {"retry-after": "3600"}}
    prompt = lab.script({"say": f"half done {takes_over}", "shell": "echo x > half"}, limit)
    lab.commit()
    client = lab.client()

    outcome = client.call("dispatch", target_agent=first, prompt=prompt, fallback=[second], wait_seconds=170)

    assert (outcome["status"], outcome["result"]) == ("completed", "finished by the second"), outcome
    attempts = [(attempt["agent"], attempt.get("failure")) for attempt in outcome["attempts"]]
    assert attempts == [(first, "quota"), (second, None)]
    assert outcome["access_enforcement"] == "sandboxed" and outcome["changed_files"] == ["half"]
    assert "These files have changed so far" in json.dumps(lab.requests(takes_over)[-1])
