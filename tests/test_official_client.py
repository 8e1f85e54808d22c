"""The official MCP Python client calls every tool, in both revisions of the protocol."""

import asyncio
import json

import pytest
from mcp import Client, StdioServerParameters, types


async def call_every_tool(lab, mode):
    questions, called = [], set()

    async def consent(_context, form):
        questions.append(form.message)
        return types.ElicitResult(action="accept", content={"approve": True})

    # The client adds variables of its own process, so `env -i` stands between it and the server.
    variables = [f"{name}={value}" for name, value in lab.env.items()]
    server = StdioServerParameters(command="env", args=["-i", *variables, str(lab.binary)], cwd=lab.project)
    me = types.Implementation(name="Sample Client", version="1")
    async with Client(server, mode=mode, client_info=me, elicitation_callback=consent) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            reply = json.loads(result.content[0].text)
            assert reply["ok"] and not result.is_error, reply
            called.add(tool)
            return reply["data"]

        outside = lab.root / "outside"
        outside.mkdir()
        assert (await call("approve_path", path=str(outside)))["already_approved"] is False
        assert len(questions) == 1 and str(outside) in questions[0]
        outcome = await call("dispatch", target_agent="codex", prompt=lab.script({"say": "hi"}), cwd=str(outside))
        assert (outcome["status"], outcome["result"]) == ("completed", "hi")

        assert (await call("undo_task", task_id=outcome["task_id"]))["changes"]["state"] == "undone"
        assert (await call("apply_task", task_id=outcome["task_id"]))["changes"]["state"] == "applied"

        lab.commit(outside)
        lab.write(outside / "new", "work\n")
        focus = lab.script({"say": json.dumps({"summary": "Fine.", "findings": []})})
        assert (await call("review", reviewers=["codex"], focus=focus, cwd=str(outside)))["findings"] == []

        task_id = (await call("create_task", description="by hand"))["task_id"]
        assert (await call("claim_task", task_id=task_id))["assigned_to"] == "sample client"
        await call("complete_task", task_id=task_id, status="completed", result="done")
        assert (await call("check_task", task_id=task_id))["result"] == "done"
        assert [task["status"] for task in await call("wait_tasks", task_ids=[task_id])] == ["completed"]
        unwanted = (await call("create_task", description="never mind"))["task_id"]
        assert (await call("cancel_task", task_id=unwanted))["status"] == "cancelled"

        sent = await call("send_message", from_agent="ada", to_agent="Sample Client", kind="decision", content="tabs")
        assert [message["content"] for message in await call("check_messages")] == ["tabs"]
        assert (await call("ack_message", message_id=sent["message_id"]))["receipt"] == "resolved"

        await call("set_intent", summary="testing")
        await call("reserve", resources=["a", "b"])
        assert (await call("release", resources=["a"]))["released"] == ["a"]
        assert (await call("hand_off", goal="carry on"))["released"] == ["b"]
        status = await call("status")
        assert (status["sessions"][0]["intent"]["summary"], status["handoffs"][0]["subject"]) == ("testing", "carry on")

        assert {tool.name for tool in (await client.list_tools()).tools} == called
        return client.protocol_version


@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_official_client_calls_every_tool(lab, mode, revision):
    assert asyncio.run(call_every_tool(lab, mode)) == revision
