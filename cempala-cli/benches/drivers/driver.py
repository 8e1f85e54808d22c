"""Times the typed methods for the benchmark: an operation and its arguments in, milliseconds and the reply out."""

import dataclasses
import json
import sys
import time

import cempala

with cempala.Cempala() as host:
    for operation in sys.stdin:
        method, arguments = getattr(host, operation.strip()), json.loads(sys.stdin.readline())
        began = time.perf_counter()
        reply = method(**arguments)
        took = (time.perf_counter() - began) * 1000
        print(took, json.dumps({"ok": True, "data": reply}, default=dataclasses.asdict), flush=True)
