"""A scripted model on loopback, so the real agent CLIs run with no account.

It speaks the four streaming APIs that they use: Anthropic Messages (Claude Code,
OpenCode), OpenAI Responses (Codex), OpenAI Chat Completions (Copilot, Qwen Code,
Kimi Code) and Gemini's. A prompt that contains `@script:NAME`
plays SCRIPTS/NAME.json, a list of steps, one step per model turn:

    {"shell": "echo hi > out.txt"}               call the CLI's own shell tool
    {"tool": "dispatch", "input": {...}}         call the tool whose name ends so
    {"js": "text(await tools.x({}))"}            run JavaScript in Codex's code mode
    {"say": "done: {last}"}                      answer; {last} is the last tool result, {all} every one
    {"http_error": 401}                          fail the request

Any step may add "delay": SECONDS, or "wait_for": FILE to hold the turn until that file exists.
An "http_error" with "times": N fails N requests, and then the rest of the step plays.
Any step may have "headers" for its response, and an "http_error" an "error" object for its body.
A call with "say" has that text before it. A list in "say" is several blocks or messages in one turn.
"stop" is the reason that the turn ends with, in Anthropic's words: "max_tokens", "refusal", or "broken" for none.
"then" is the step to play where the CLI asks again after this step's "say", with no tool result in between.
A step with "find": REGEX has {found} in its input replaced by the first group of the request's last match,
and the value "{number}" by the same as a number.

Any other prompt is answered with "OK". Every request is appended to the log.
"""

import contextlib
import json
import math
import re
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
MARKER = re.compile(r"@script:([\w.-]+)")
COUNTING = re.compile("count_tokens|countTokens")
SHELL_ARGUMENT = {
    "Bash": "command",
    "bash": "command",
    "exec_command": "cmd",
    "run_shell_command": "command",
    "shell_command": "command",
}


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(text_of(part) for part in content)
    if isinstance(content, dict):
        return str(content.get("text", ""))
    return str(content or "")


def conversation(request: Json) -> Iterator[tuple[str, str]]:
    """Yield ("user" | "result" | "assistant", text) for each entry, in any API's shape."""
    for item in request.get("messages") or request.get("input") or request.get("contents") or []:
        content = item.get("content") or item.get("parts")
        if item.get("type", "").endswith("_call_output"):
            yield "result", text_of(item["output"])
        elif item.get("role") == "tool":
            yield "result", text_of(content)
        elif item.get("role") == "user":
            for part in content if isinstance(content, list) else [content]:
                if isinstance(part, dict) and part.get("type") == "tool_result":
                    yield "result", text_of(part.get("content"))
                elif isinstance(part, dict) and "functionResponse" in part:
                    yield "result", "\n".join(map(str, part["functionResponse"]["response"].values()))
                else:
                    yield "user", text_of(part)
        elif item.get("role") == "system" and MARKER.search(text_of(content)):
            yield "user", text_of(content)  # How Claude Code passes on a message that came in mid-turn.
        elif item.get("role") in ("assistant", "model"):
            yield "assistant", text_of(content)


def next_step(request: Json, scripts: Path) -> Json:
    name = None
    results: list[str] = []
    said = ""
    for kind, text in conversation(request):
        if kind == "result":
            results.append(text)
        elif kind == "assistant":
            said += text
        elif found := MARKER.findall(text):
            name, results, said = found[-1], [], ""
    if name is None:
        return {"say": ["OK"]}
    steps = json.loads((scripts / f"{name}.json").read_text())
    step: Json = dict(steps[len(results)]) if len(results) < len(steps) else {"say": "{last}"}
    while "then" in step and step["say"].strip() in said:
        step = step["then"]
    if "find" in step:
        matches = re.findall(step["find"], json.dumps(request)) or ["nothing"]
        written = json.dumps(step["input"]).replace('"{number}"', matches[-1])
        step["input"] = json.loads(written.replace("{found}", matches[-1]))
    if "say" in step:
        texts = step["say"] if isinstance(step["say"], list) else [step["say"]]
        last = results[-1] if results else ""
        step["say"] = [text.replace("{last}", last).replace("{all}", "\n".join(results)) for text in texts]
    return step


def offered_tools(request: Json) -> Iterator[Json]:
    for tool in request.get("tools", []):
        if tool.get("type") == "namespace":
            yield from ({"name": inner["name"], "namespace": tool["name"]} for inner in tool["tools"])
        else:
            declared = tool.get("functionDeclarations") or [tool.get("function", tool)]
            yield from ({"name": inner["name"]} for inner in declared if "name" in inner)


def resolve(step: Json, request: Json) -> Json:
    """Add to a step the "call" and "input" that this CLI needs for it."""
    tools = sorted(offered_tools(request), key=lambda tool: tool["name"] != step.get("tool"))
    for tool in tools:
        if "shell" in step and tool["name"] in SHELL_ARGUMENT:
            arguments = {SHELL_ARGUMENT[tool["name"]]: step["shell"], **step.get("input", {})}
            if tool["name"] == "bash":
                arguments["description"] = "scripted step"
            if tool["name"] == "exec_command":
                arguments.setdefault("yield_time_ms", 30_000)  # The longest that Codex waits for a command.
            return step | {"call": tool, "input": arguments}
        if "tool" in step and tool["name"].endswith(step["tool"]):
            return step | {"call": tool, "input": step.get("input", {})}
    if "say" in step or "js" in step:
        return step
    return {"say": [f"NO SUCH TOOL for {json.dumps(step)}; offered: {[tool['name'] for tool in tools]}"]}


def anthropic_events(turn: Json, model: str) -> Iterator[Json]:
    usage = {"input_tokens": 100, "output_tokens": 20}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None, "usage": usage}}
    blocks: list[tuple[Json, Json]] = [
        ({"type": "text", "text": ""}, {"type": "text_delta", "text": text}) for text in turn.get("say", [])
    ]
    if "call" in turn:
        call = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": turn["call"]["name"], "input": {}}
        blocks.append((call, {"type": "input_json_delta", "partial_json": json.dumps(turn["input"])}))
    for index, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = turn.get("stop", "tool_use" if "call" in turn else "end_turn")
    if stop != "broken":
        yield {"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": None}, "usage": usage}
        yield {"type": "message_stop"}


def responses_events(turn: Json) -> Iterator[Json]:
    key = uuid.uuid4().hex
    items: list[Json] = []
    for index, text in enumerate(turn.get("say", [])):
        content = [{"type": "output_text", "text": text}]
        items.append({"type": "message", "id": f"msg_{key}{index}", "role": "assistant", "content": content})
    if "js" in turn:
        items.append({"type": "custom_tool_call", "call_id": f"call_{key}", "name": "exec", "input": turn["js"]})
    elif "call" in turn:
        arguments = json.dumps(turn["input"])
        items.append({"type": "function_call", "call_id": f"call_{key}", "arguments": arguments, **turn["call"]})
    response = {"id": f"resp_{key}", "usage": {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}}
    yield {"type": "response.created", "response": {"id": response["id"]}}
    for item in items:
        yield {"type": "response.output_item.done", "item": item}
    if "stop" not in turn:
        yield {"type": "response.completed", "response": response}
    elif turn["stop"] != "broken":
        reason = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}[turn["stop"]]
        yield {"type": "response.incomplete", "response": response | {"incomplete_details": {"reason": reason}}}


def chat_events(turn: Json, model: str) -> Iterator[Json]:
    key = uuid.uuid4().hex
    chunk = {"id": f"chatcmpl-{key}", "object": "chat.completion.chunk", "created": int(time.time()), "model": model}
    deltas: list[Json] = [{"content": text} for text in turn.get("say", [])]
    if "call" in turn:
        function = {"name": turn["call"]["name"], "arguments": json.dumps(turn["input"])}
        deltas.append({"tool_calls": [{"index": 0, "id": f"call_{key}", "type": "function", "function": function}]})
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": None}]}
    if turn.get("stop") != "broken":
        reasons = {
            None: "tool_calls" if "call" in turn else "stop",
            "max_tokens": "length",
            "refusal": "content_filter",
        }
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
        yield chunk | {
            "choices": [{"index": 0, "delta": {}, "finish_reason": reasons[turn.get("stop")]}],
            "usage": usage,
        }


def gemini_reply(turn: Json) -> Json:
    parts: list[Json] = [{"text": text} for text in turn.get("say", [])]
    if "call" in turn:
        parts.append({"functionCall": {"name": turn["call"]["name"], "args": turn["input"]}})
    candidate: Json = {"content": {"role": "model", "parts": parts}}
    if turn.get("stop") != "broken":
        candidate["finishReason"] = {None: "STOP", "max_tokens": "MAX_TOKENS", "refusal": "SAFETY"}[turn.get("stop")]
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
    return {"candidates": [candidate], "usageMetadata": usage}


def encode(turn: Json, path: str, request: Json) -> tuple[str, str]:
    """The content type and body of a turn, in the API that the path names."""
    if ":generateContent" in path:
        return "application/json", json.dumps(gemini_reply(turn))
    if ":streamGenerateContent" in path:
        frames = [f"data: {json.dumps(gemini_reply(turn))}"]
    elif "chat/completions" in path:
        frames = [*(f"data: {json.dumps(event)}" for event in chat_events(turn, request["model"])), "data: [DONE]"]
    else:
        events = responses_events(turn) if "responses" in path else anthropic_events(turn, request["model"])
        frames = [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events]
    return "text/event-stream", "".join(f"{frame}\n\n" for frame in frames)


def serve(scripts: Path, log: Path, port: int = 0) -> ThreadingHTTPServer:
    lock = threading.Lock()
    failures: Counter[str] = Counter()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_: Any) -> None:
            pass

        def reply(self, status: int, kind: str, body: str, headers: Json | None = None) -> None:
            data = body.encode()
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            for name, value in (headers or {}).items():
                self.send_header(name, str(value))
            with contextlib.suppress(ConnectionError):  # A cancelled CLI has hung up.
                self.end_headers()
                self.wfile.write(data)

        def do_GET(self) -> None:
            self.reply(200, "application/json", "{}")

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with lock, log.open("a") as file:
                file.write(json.dumps({"at": time.time(), "path": self.path, "body": request}) + "\n")
            if COUNTING.search(self.path):
                return self.reply(200, "application/json", '{"input_tokens": 100, "totalTokens": 100}')
            step = next_step(request, scripts)
            time.sleep(step.get("delay", 0))
            while "wait_for" in step and scripts.exists() and not Path(step["wait_for"]).exists():
                time.sleep(0.02)
            if "http_error" in step and failures[str(step)] < step.get("times", math.inf):
                failures[str(step)] += 1
                error = step.get("error", {"type": "api_error", "message": f"scripted {step['http_error']}"})
                if "generatecontent" in self.path.lower():
                    error = {"code": step["http_error"]} | error
                body = json.dumps({"type": "error", "error": error})
                return self.reply(step["http_error"], "application/json", body, step.get("headers"))
            self.reply(200, *encode(resolve(step, request), self.path, request), step.get("headers"))

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)
