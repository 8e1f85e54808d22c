"""A new crate that depends on the packaged cempala-core, and the command as installed from a package and a git URL."""

import json

import pytest


@pytest.mark.parametrize("agent", ["codex", "claude"])
def test_a_new_crate_hands_off_and_sends_mail(lab, hosts, mail, agent):
    prompt = lab.script({"shell": "echo hi > out.txt"}, {"say": "from Rust"})
    done = lab.run(hosts / "rust/ask", agent, prompt, "claude")
    assert done.stdout == "from Rust\n"
    assert (lab.project / "out.txt").read_text() == "hi\n"
    assert "... " in done.stderr
    # It is its own supervisor, but has no server to give the worker.
    assert "no Cempala tools" in done.stderr and "ends with its host" not in done.stderr
    assert mail() == ["from Rust"]


@pytest.mark.parametrize("source", ["packaged", "git"])
def test_the_installed_command_runs_a_sandboxed_verified_handoff(lab, hosts, source):
    prompt = lab.script({"shell": "echo hi > out.txt"}, {"say": "done"})
    command = hosts / f"rust/command-{source}/bin/cempala"
    task = json.loads(lab.run(command, "run", "codex", prompt, "--verify", "grep hi out.txt", "--json").stdout)["data"]
    assert (task["access_enforcement"], task["verification"]["status"]) == ("sandboxed", "passed"), task


def test_the_core_needs_no_cli_or_mcp_crate(hosts):
    crates = {line.split()[0] for line in (hosts / "rust/dependencies").read_text().splitlines()}
    assert "rusqlite" in crates
    assert not crates & {"clap", "rmcp", "uniffi"}
