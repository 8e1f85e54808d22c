"""Times `cempala run` against each real CLI run bare, in its own sandbox if it has one. scripts/bench.sh runs it."""

import contextlib
import json
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from lab import AGENTS, WORKERS, Lab

ROUNDS = 7
TRACKED_FILES = 10_000
IGNORED_FILES = 40_000
CLAUDE_SANDBOX = {"sandbox": {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}}
BARE = {
    "claude": ["claude", "-p", "--allowedTools", "Bash", "--settings", json.dumps(CLAUDE_SANDBOX)],
    "codex": ["codex", "exec", "--sandbox", "workspace-write"],
    "opencode": ["opencode", "run", "--title", "bench"],
}
# No sandbox can be faster than this.
UNCONFINED = {
    "claude": ["claude", "-p", "--allowedTools", "Bash"],
    "codex": ["codex", "exec", "--sandbox", "danger-full-access"],
    "opencode": BARE["opencode"],
}


def fill_repository(lab: Lab) -> None:
    for index in range(TRACKED_FILES):
        lab.write(lab.project / f"module{index // 10}/file{index}.txt", f"{index}\n")
    for index in range(IGNORED_FILES):
        lab.write(lab.project / f"node_modules/package{index // 10}/file{index}.js", f"{index}\n")
    lab.write(lab.project / ".gitignore", "node_modules\n")
    lab.commit()


def milliseconds(lab: Lab, command: Sequence[str | Path], prompt: str) -> float:
    # What the last run left to do must not slow this one.
    time.sleep(0.3)
    began = time.perf_counter()
    printed = lab.run(*command, stdin=prompt).stdout
    took = (time.perf_counter() - began) * 1000
    assert "ran 42" in printed, printed
    return took


def script_of(lab: Lab, commands: int) -> str:
    return lab.script(*[{"shell": "echo ran $((6 * 7))"}] * commands, {"say": "{last}"})


def compare(lab: Lab, agent: str, commands: int) -> str:
    """One row of the table. The three take turns, after a first run each."""
    prompt = script_of(lab, commands)
    sides: list[Sequence[str | Path]] = [UNCONFINED[agent], BARE[agent], [lab.binary, "run", agent]]
    rounds = [[milliseconds(lab, side, prompt) for side in sides] for _ in range(ROUNDS + 1)][1:]
    unconfined, bare, handoff = (statistics.median(times) for times in zip(*rounds, strict=True))
    ratio = statistics.median(bare / handoff for _, bare, handoff in rounds)
    return f"| {agent} | {commands} | {unconfined:,.0f} | {bare:,.0f} | {handoff:,.0f} | {ratio:.2f} |"


def first_run(lab: Lab, agent: str) -> str:
    """One row: a handoff that has to prove its CLI, and the one after it."""
    prompt = script_of(lab, 1)
    first, second = (milliseconds(lab, [lab.binary, "run", agent], prompt) for _ in range(2))
    return f"| {agent} | {first:,.0f} | {second:,.0f} |"


def main() -> None:
    agents = sys.argv[1:]
    with contextlib.closing(Lab()) as lab:
        fill_repository(lab)
        lab.write(".cempala/config.toml", "[dispatch]\nrequire_sandbox = true\n")
        print("\n### The first run's proof, ms\n\n| Agent | First run | Second |\n|---|---|---|")
        for agent in agents or WORKERS:
            print(first_run(lab, agent), flush=True)
        print("\n### Handoffs to the real CLIs, ms\n")
        print("| Agent | Commands | No sandbox | Bare | Cempala | Ratio |\n|---|---|---|---|---|---|")
        for agent in agents or AGENTS:
            for commands in (1, 20):
                print(compare(lab, agent, commands), flush=True)


if __name__ == "__main__":
    main()
