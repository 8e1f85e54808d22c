"""Checks how a cempala binary confines the agent CLIs on the PATH, by the probes of `cempala doctor`.

It needs no account: each CLI talks to a model that is built into Cempala, in a throwaway home.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

AGENTS = ("claude", "codex", "opencode")
# What Windows programs need in order to start.
KEPT_VARIABLES = ("PATH", "PATHEXT", "COMSPEC", "SYSTEMROOT")


def expected_labels(agent: str) -> set[str]:
    if sys.platform == "linux":
        return {"sandboxed"}
    if sys.platform == "darwin" and agent != "opencode":
        return {"sandboxed", "partial"}
    return {"tools_only"}


def diagnose(binary: Path) -> dict[str, Any]:
    """What `doctor` says of each agent, by its name."""
    # Not in /tmp or $TMPDIR, which the CLIs' sandboxes treat specially.
    parent = os.environ.get("RUNNER_TEMP", "/var/tmp")
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as home:
        env = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
        env |= {"HOME": home, "USERPROFILE": home, "TEMP": home, "TMP": home}
        # Its exit code says that no agent is registered in this home, which does not matter here.
        ran = subprocess.run([binary, "doctor", "--json"], cwd=home, env=env, stdout=subprocess.PIPE, timeout=900)
    return {found["agent"]: found for found in json.loads(ran.stdout)["data"]["agents"]}


def main() -> None:
    diagnoses = diagnose(Path(sys.argv[1]).resolve())
    faults = []
    for agent in AGENTS:
        found = diagnoses[agent]
        print(json.dumps(found, indent=2))
        if not found["version"]:
            faults.append(f"{agent} was not found, or gave no version")
        elif found["enforcement"] not in expected_labels(agent):
            faults.append(f"{agent} is {found['enforcement']}, not {' or '.join(sorted(expected_labels(agent)))}")
    if faults:
        sys.exit("\n".join(faults))
    print("Each agent is confined as expected on this system.")


if __name__ == "__main__":
    main()
