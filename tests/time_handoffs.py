"""Times `cempala run` against each real CLI run bare, in its own sandbox if it has one. scripts/bench.sh runs it."""

import contextlib
import json
import statistics
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from lab import AGENTS, Lab

PAIRS = 7
TRACKED_FILES = 10_000
IGNORED_FILES = 40_000
CLAUDE_SANDBOX = {"sandbox": {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}}
BARE = {
    "claude": ["claude", "-p", "--allowedTools", "Bash", "--settings", json.dumps(CLAUDE_SANDBOX)],
    "codex": ["codex", "exec", "--sandbox", "workspace-write"],
    "opencode": ["opencode", "run", "--title", "bench"],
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


def compare(lab: Lab, agent: str, commands: int) -> str:
    """One row of the table. The two take turns, after a first run each, which also proves the CLI."""
    prompt = lab.script(*[{"shell": "echo ran $((6 * 7))"}] * commands, {"say": "{last}"})
    sides: list[Sequence[str | Path]] = [BARE[agent], [lab.binary, "run", agent]]
    pairs = [[milliseconds(lab, side, prompt) for side in sides] for _ in range(PAIRS + 1)][1:]
    bare, handoff = (statistics.median(times) for times in zip(*pairs, strict=True))
    ratio = statistics.median(bare / handoff for bare, handoff in pairs)
    return f"| {agent} | {commands} | {bare:,.0f} | {handoff:,.0f} | {ratio:.2f} |"


def main() -> None:
    print("\n### Handoffs to the real CLIs, ms\n")
    print("| Agent | Commands | Bare | Cempala | Ratio |\n|---|---|---|---|---|")
    with contextlib.closing(Lab()) as lab:
        fill_repository(lab)
        lab.write(".cempala/config.toml", "[dispatch]\nrequire_sandbox = true\n")
        for agent in sys.argv[1:] or AGENTS:
            for commands in (1, 20):
                print(compare(lab, agent, commands), flush=True)


if __name__ == "__main__":
    main()
