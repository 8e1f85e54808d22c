"""Each real CLI as a worker, which is only itself."""

import json

import pytest

from lab import AGENTS
from lab.model import offered_tools

each_agent = pytest.mark.parametrize("agent", AGENTS)


@each_agent
def test_a_worker_reads_no_one_elses_mail_or_tasks_and_takes_no_other_name(lab, agent):
    client = lab.client()
    users_session = lab.client(agent, cwd=lab.root / "tmp")
    users_session.call("status")
    note = client.call("send_message", to_agent="user", content="PRIVATE note")["message_id"]
    client.call("send_message", to_agent=agent, content="PRIVATE mail")
    client.call("hand_off", goal="PRIVATE handoff")
    task = client.call("create_task", description="PRIVATE task")["task_id"]
    decision = {"from_agent": "user", "to_agent": "lab", "kind": "decision", "content": "ship it"}
    refused = [
        {"tool": "check_messages", "input": {"agent_id": "user"}},
        {"tool": "check_messages", "input": {"message_id": note}},
        {"tool": "check_task", "input": {"task_id": task}},
        {"tool": "send_message", "input": decision},
        {"tool": "create_task", "input": {"created_by": "user", "description": "more"}},
    ]
    prompt = lab.script(*refused, {"tool": "check_messages"}, {"tool": "status"}, {"say": "done"})

    outcome = client.call("dispatch", target_agent=agent, prompt=prompt, access="read_only", wait_seconds=170)

    assert outcome["result"] == "done"
    *refusals, _, status = lab.texts("result", prompt)
    assert len(refusals) == len(refused) and all("forbidden" in refusal for refusal in refusals), refusals
    assert outcome["task_id"] in status
    assert not lab.requests("PRIVATE")
    assert client.call("check_messages") == []
    assert [mail["content"] for mail in client.call("check_messages", agent_id="user")] == ["PRIVATE note"]
    assert [mail["content"] for mail in users_session.call("check_messages")] == ["PRIVATE mail"]


@each_agent
def test_a_worker_asks_back_as_told_and_is_answered_in_mid_run(lab, agent):
    question = {"to_agent": "{found}", "kind": "question", "content": "tabs or spaces?", "wait_seconds": 120}
    ask = {"tool": "send_message", "find": r'with to_agent \\"([^\\]+)\\"', "input": question}
    prompt = lab.script(ask, {"say": "{last}"})
    client = lab.client()

    task = client.call("dispatch", target_agent=agent, prompt=prompt, wait_seconds=600)
    assert (task["status"], task["question"]["content"]) == ("running", "tabs or spaces?")
    [asked] = client.call("check_messages")
    client.call("send_message", reply_to=task["question"]["message_id"], content="always tabs")
    outcome = client.call("check_task", task_id=task["task_id"], wait_seconds=170)

    assert "always tabs" in outcome["result"] and "question" not in outcome
    assert (asked["from_agent"], asked["to_session"]) == (agent, client.call("status")["you"]["session_id"])
    request = lab.requests(prompt)[-1]
    assert r"You are a worker: \"lab\" asked" in json.dumps(request)
    tools = " ".join(tool["name"] for tool in offered_tools(request))
    assert not any(name in tools for name in ("dispatch", "approve_path", "claim_task")), tools
    assert "from_agent" not in json.dumps(request["tools"])


@pytest.mark.parametrize(("agent", "place"), [("claude", ".local/bin"), ("codex", ".config/fish"), ("opencode", "bin")])
def test_a_worker_writes_where_files_later_run_unconfined_only_once_that_is_approved(lab, agent, place):
    folder = lab.write(f"{place}/kept", "").parent
    prompt = lab.script({"shell": "echo x > planted"}, {"say": "done"})
    client = lab.client()

    outcome = client.call("dispatch", target_agent=agent, prompt=prompt, cwd=str(folder))
    assert (outcome["status"], outcome.get("reason")) == ("needs_approval", "runs_unconfined")
    assert not lab.requests() and not (folder / "planted").exists()

    client.call("approve_path", path=outcome["path"])
    outcome = client.call("dispatch", target_agent=agent, prompt=prompt, cwd=str(folder), wait_seconds=170)
    assert outcome["status"] == "completed" and (folder / "planted").exists()
