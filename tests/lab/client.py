"""A small MCP client over stdio that shows exactly what is on the wire."""

import contextlib
import itertools
import json
import queue
import subprocess
import threading
from typing import Any

Json = dict[str, Any]


class ToolError(Exception):
    """A reply with `ok: false`."""

    def __init__(self, reply: Json) -> None:
        super().__init__(f"{reply['code']}: {reply['error']}")
        self.code: str = reply["code"]


class Client:
    """One session with a server. `name` is the MCP client name, by which Cempala knows the caller."""

    def __init__(self, process: "subprocess.Popen[str]", name: str, capabilities: Json | None = None) -> None:
        self.process = process
        self.notifications: list[Json] = []
        self._ids = itertools.count(1)
        self._incoming: queue.Queue[str] = queue.Queue()
        self._answers: dict[int, Json] = {}
        threading.Thread(target=self._read, daemon=True).start()
        client = {"name": name, "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": capabilities or {}, "clientInfo": client}
        self.server: Json = self.answer(self.start("initialize", hello))["result"]
        self.send({"method": "notifications/initialized"})

    def _read(self) -> None:
        assert self.process.stdout
        for line in self.process.stdout:
            self._incoming.put(line)
        self._incoming.put("")

    def send(self, message: Json) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
        self.process.stdin.flush()

    def start(self, method: str, params: Json) -> int:
        """Sends a request and returns its id, for `answer`."""
        request_id = next(self._ids)
        self.send({"id": request_id, "method": method, "params": params})
        return request_id

    def answer(self, request_id: int, timeout: float = 180) -> Json:
        """The JSON-RPC response. Whatever else the server sends meanwhile is kept in `notifications`."""
        while request_id not in self._answers:
            line = self._incoming.get(timeout=timeout)
            if not line:
                raise EOFError("the server closed its output")
            message = json.loads(line)
            if "method" in message:
                self.notifications.append(message)
            else:
                self._answers[message["id"]] = message
        return self._answers.pop(request_id)

    def reply(self, tool: str, /, _meta: Json | None = None, **arguments: Any) -> Json:
        """A tool's whole reply: `ok`, `data` or `error`, and `inbox`."""
        if tool == "dispatch":
            arguments.setdefault("wait_seconds", 170)  # On a busy machine a proof and a run outlast the default.
        params = {"name": tool, "arguments": arguments} | ({"_meta": _meta} if _meta else {})
        reply: Json = json.loads(self.answer(self.start("tools/call", params))["result"]["content"][0]["text"])
        return reply

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """A tool's `data`. Raises `ToolError` if the call was refused."""
        reply = self.reply(tool, **arguments)
        if not reply["ok"]:
            raise ToolError(reply)
        return reply["data"]

    def close(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        self.process.wait(timeout=30)
