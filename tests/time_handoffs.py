"""Times a handoff to each real CLI against that CLI run bare. scripts/bench.sh runs it."""

import contextlib
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from lab import AGENTS, CLIS, Client, Lab, wait_until

PAIRS = 31
HOLDABLE_CLI = """#!/bin/sh
if [ -e "{hold}" ]; then cat >&2; echo held; sleep 3600; fi
exec "{cli}" "$@"
"""


def remove_cempala_server(command: list[str], env: dict[str, str]) -> None:
    if "--mcp-config" in command:
        command[command.index("--mcp-config") + 1] = json.dumps({"mcpServers": {}})
    elif config := env.get("OPENCODE_CONFIG_CONTENT"):
        env["OPENCODE_CONFIG_CONTENT"] = json.dumps(json.loads(config) | {"mcp": {}})
    else:
        command[[word.partition("=")[0] for word in command].index("mcp_servers")] = "mcp_servers={}"


def bare_run(lab: Lab, client: Client, agent: str, prompt: str) -> Callable[[], None]:
    """Copies the command, environment and input of a handoff, which is held so that its sandbox's files stay."""
    hold = lab.write("hold", "")
    task = client.call("dispatch", target_agent=agent, prompt=prompt, wait_seconds=0)
    output = Path(task["output_file"])
    wait_until(lambda: output.exists() and "held" in output.read_text())
    hold.unlink()
    child = Path("/proc", Path(f"/proc/{task['pid']}/task/{task['pid']}/children").read_text().split()[0])
    command, variables = ((child / name).read_text().split("\0")[:-1] for name in ("cmdline", "environ"))
    env = dict(variable.split("=", 1) for variable in variables)
    remove_cempala_server(command, env)
    stdin = Path(f"{output}.err").read_text()

    def run() -> None:
        assert '"done"' in lab.run(*command, stdin=stdin, env=dict.fromkeys(lab.env) | env).stdout

    return run


def milliseconds(work: Callable[[], None]) -> float:
    # What the last run left to do must not slow this one.
    time.sleep(0.3)
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def time_pairs(agent: str, files: int) -> list[tuple[float, float]]:
    """The times of a bare run and of a handoff, taken in turn."""
    with contextlib.closing(Lab()) as lab:
        for index in range(files):
            lab.write(lab.project / f"module{index // 10}/file{index}.txt", f"{index}\n")
        lab.commit()
        lab.stand_in(agent, HOLDABLE_CLI.format(hold=lab.home / "hold", cli=CLIS / agent))
        client, prompt = lab.client("claude-code"), lab.script({"say": "done"})

        def handoff() -> None:
            task = client.call("dispatch", target_agent=agent, prompt=prompt)
            assert (task["result"], task["access_enforcement"]) == ("done", "sandboxed"), task

        # The first run also probes the CLI.
        handoff()
        bare = bare_run(lab, client, agent, prompt)
        return [(milliseconds(bare), milliseconds(handoff)) for _ in range(PAIRS)]


def main() -> None:
    print("\n### Handoffs to the real CLIs, ms\n")
    print("| Agent | Files | Bare | A handoff adds | Middle half of the pairs |\n|---|---|---|---|---|")
    for agent in AGENTS:
        for files in (10, 10_000):
            pairs = time_pairs(agent, files)
            low, added, high = statistics.quantiles(handoff - bare for bare, handoff in pairs)
            own = statistics.median(bare for bare, _ in pairs)
            print(f"| {agent} | {files:,} | {own:.0f} | {added:.0f} | {low:.0f} to {high:.0f} |", flush=True)


if __name__ == "__main__":
    main()
