"""How runs outlive the interpreter where no `cempala` binary is installed."""

import os
import sys

from ._native import ffi

_SHIM = "import ctypes, os, sys; os._exit(ctypes.CDLL(sys.argv[1]).cempala_supervise())"
# A virtual environment's `python` is a link, which a worker in that project could replace while the host runs.
_INTERPRETER = os.path.realpath(sys.executable or "")


def shim() -> list[str] | None:
    """A new interpreter that loads only the library: `-I -S` keep it from any module of the project's or the user's.

    There is none in a frozen application, or in a program that embeds Python.
    """
    name = os.path.basename(sys.executable or "").lower()
    if getattr(sys, "frozen", False) or not name.startswith(("python", "pypy")):
        return None
    return [_INTERPRETER, "-I", "-S", "-c", _SHIM, os.path.abspath(ffi._UniffiLib._name)]
