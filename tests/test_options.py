"""A schema, an effort and an image, each followed to the request that reaches the model."""

import base64
import json
import struct
import zlib

import pytest

from lab import AGENTS, WORKERS

SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {"colour": {"type": "string", "minLength": 3}, "shade": {"$ref": "#/$defs/shade"}},
    "required": ["colour"],
    "$defs": {"shade": {"enum": ["light", "dark"]}},
}
# The lab's own models are unknown to the CLIs, which send those neither an effort nor an image.
MODELS = {"claude": "opus", "codex": None, "opencode": "anthropic/claude-opus-4-6"}


def png(path, colour):
    """Writes one pixel, and returns the file as a provider is sent it."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    chunks = [b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0), b"IDAT" + zlib.compress(b"\0" + colour), b"IEND"]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))
    return base64.b64encode(path.read_bytes()).decode()


def answer(agent, value):
    if agent == "claude":
        return {"tool": "StructuredOutput", "input": value}
    if agent == "codex":
        return {"say": json.dumps({"shade": None} | value)}
    return {"say": f"Here you are:\n```json\n{json.dumps(value)}\n```"}


def effort_of(request):
    return (request.get("reasoning") or request.get("output_config") or {}).get("effort")


@pytest.mark.parametrize("agent", AGENTS)
def test_schema_effort_and_image_reach_the_model_and_a_follow_up_keeps_only_the_effort(lab, agent):
    first_image = png(lab.home / "shot, 1.png", b"\xff\0\0")
    second_image = png(lab.project / "second", b"\0\0\xff")
    client = lab.client()
    options = {"model": MODELS[agent], "effort": "low", "attachments": ["~/shot, 1.png"], "output_schema": SCHEMA}

    task = client.call("dispatch", target_agent=agent, prompt=lab.script(answer(agent, {"colour": "red"})), **options)

    assert (task["status"], task.get("output"), task.get("notes")) == ("completed", {"colour": "red"}, None), task
    request = lab.requests()[0]
    assert effort_of(request) == "low"
    assert first_image in json.dumps(request)
    assert json.dumps(SCHEMA, separators=(",", ":")) in "".join(lab.texts("user"))
    if agent == "claude":
        [tool] = [tool for tool in request["tools"] if tool["name"] == "StructuredOutput"]
        assert tool["input_schema"]["properties"]["shade"]["enum"] == ["light", "dark"]
    if agent == "codex":
        sent = request["text"]["format"]
        assert sent["strict"] and sent["schema"]["additionalProperties"] is False
        assert sent["schema"]["required"] == ["colour", "shade"]

    prompt = lab.script({"say": "plain words"})
    follow_up = client.call("dispatch", resume_task=task["task_id"], prompt=prompt, attachments=["second"])

    assert (follow_up["result"], follow_up.get("output")) == ("plain words", None)
    request = lab.requests()[-1]
    assert effort_of(request) == "low"
    assert [json.dumps(request).count(image) for image in (first_image, second_image)] == [1, 1]
    assert "format" not in request.get("text", {})
    assert "StructuredOutput" not in json.dumps(request["tools"])


@pytest.mark.parametrize("agent", WORKERS)
def test_a_wrong_answer_goes_back_with_what_is_wrong(lab, agent):
    # The mended answer is played once the model is told of the stray property, whose name is that script's.
    mended = lab.script({"say": '{"count": 2}'})
    schema = {"type": "object", "properties": {"count": {"type": "integer"}}, "additionalProperties": False}
    prompt = lab.script({"say": json.dumps({mended: 1})})

    task = lab.client().call("dispatch", target_agent=agent, prompt=prompt, output_schema=json.dumps(schema))

    assert (task["status"], task.get("output")) == ("completed", {"count": 2}), task
    assert [attempt.get("failure") for attempt in task["attempts"]] == ["output_schema", None]
    assert json.dumps(schema, separators=(",", ":")) in "".join(lab.texts("user"))


@pytest.mark.parametrize("agent", ["claude", "opencode"])
def test_what_a_cli_drops_in_silence_is_in_the_notes(lab, agent):
    image = png(lab.project / "shot.png", b"\0\xff\0")

    task = lab.client().call("dispatch", target_agent=agent, prompt="hi", effort="frantic", attachments=["shot.png"])

    notes, request = " ".join(task["notes"]), json.dumps(lab.requests()[-1])
    assert "frantic" in notes and "frantic" not in request
    assert ("did not see the attachments" in notes) == (image not in request) == (agent == "opencode")
