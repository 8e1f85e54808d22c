"""The two handles. Their operations are inherited from the generated classes."""

import json
import weakref
from typing import Any, TypeVar

from . import _json, _supervisor
from ._native import api, ffi
from ._native.api import Json, OnProgress

# Python runs a signal's handler only between native calls, so a wait is cut into these.
_SLICE_MS = 50

Self = TypeVar("Self")


def _refusal(error: Any) -> api.CempalaError:
    return _json.refusal(json.loads(error.reply))


class _Handle(api.Handle):
    _host: ffi.JsonHost
    _last_inbox: Json | None = None

    def _open(self, settings: Json) -> None:
        if settings["fallback_supervisor"] is None:
            settings["fallback_supervisor"] = _supervisor.shim()
        try:
            self._host = ffi.JsonHost(_json.encode(settings))
        except ffi.JsonError as error:
            raise _refusal(error) from None
        # This also runs at exit, before the interpreter is torn down.
        weakref.finalize(self, self._host.close)

    @property
    def last_inbox(self) -> api.Inbox | None:
        """What waited for this handle at its latest reply: mail, tasks and outcomes. It is `None` if nothing did."""
        return api.optional(self._last_inbox, api.read_inbox)

    def close(self) -> None:
        """Ends this handle's session and its waits. Runs go on."""
        self._host.close()


class _Call:
    """One call. Leaving it early, by an exception or a cancellation, ends its wait."""

    def __init__(self, host: ffi.JsonHost, name: str, arguments: Json, on_progress: OnProgress) -> None:
        self._on_progress = on_progress
        try:
            self.native = host.start(name.encode(errors="replace"), _json.encode(arguments), on_progress is not None)
        except ffi.JsonError as error:
            raise _refusal(error) from None

    def __enter__(self) -> "_Call":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error:
            self.native.abandon()

    def take(self, news: str) -> Json | None:
        """The reply, if `news` is that. A refusal is raised, and a progress report goes to `on_progress`."""
        if not news:
            return None
        decoded: Json = json.loads(news)
        is_progress = "ok" not in decoded
        if is_progress:
            if self._on_progress:
                self._on_progress(api.read_task_progress(decoded))
            return None
        if not decoded["ok"]:
            raise _json.refusal(decoded)
        return decoded


class Cempala(_Handle, api.Operations):
    """Cempala with blocking methods. Threads may share it. Ctrl-C ends a wait, never a run."""

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, operation: str, /, **arguments: object) -> Json:
        """Performs an operation by name, and returns the whole JSON reply, with its `inbox`."""
        return self._reply(operation, arguments, None)

    def _data(self, name: str, arguments: Json, on_progress: OnProgress) -> Any:
        return self._reply(name, arguments, on_progress)["data"]

    def _reply(self, name: str, arguments: Json, on_progress: OnProgress) -> Json:
        with _Call(self._host, name, arguments, on_progress) as call:
            reply = None
            while reply is None:
                reply = call.take(call.native.next(_SLICE_MS))
            self._last_inbox = reply.get("inbox")
            return reply


class AsyncCempala(_Handle, api.AsyncOperations):
    """Cempala for asyncio, on any loop. Cancelling a call ends its wait, never a run."""

    async def __aenter__(self: Self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def call(self, operation: str, /, **arguments: object) -> Json:
        """Performs an operation by name, and returns the whole JSON reply, with its `inbox`."""
        return await self._reply(operation, arguments, None)

    async def _data(self, name: str, arguments: Json, on_progress: OnProgress) -> Any:
        return (await self._reply(name, arguments, on_progress))["data"]

    async def _reply(self, name: str, arguments: Json, on_progress: OnProgress) -> Json:
        with _Call(self._host, name, arguments, on_progress) as call:
            reply = call.take(call.native.next(0))
            while reply is None:
                reply = call.take(await _next(call.native))
            self._last_inbox = reply.get("inbox")
            return reply


async def _next(call: ffi.JsonCall) -> str:
    # Imported here, as it would double the start-up time of a blocking script.
    import asyncio

    descriptor = call.descriptor()
    if descriptor is None:
        return await asyncio.to_thread(call.next, _SLICE_MS)
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    loop.add_reader(descriptor, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(descriptor)
    return call.next(0)
