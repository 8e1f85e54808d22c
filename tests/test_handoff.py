"""Each real CLI as the target, the caller and a worker."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from lab import ACP_AGENTS, AGENTS, CLIS, ROOT, WORKERS, wait_until

each_agent = pytest.mark.parametrize("agent", WORKERS)
BYPASS = "--dangerously-bypass-approvals-and-sandbox"


@each_agent
def test_dispatch_works_in_the_folder_asked_for(lab, agent):
    """The server's own folder and $PWD are another project's, and its session variables are its caller's."""
    other = lab.write("other project/dirty.txt", "clean").parent
    lab.commit(other)
    (other / "dirty.txt").write_text("dirty before the run")
    command = 'echo hi > out.txt; env > $TMPDIR/env; echo "<$(grep -c callers $TMPDIR/env)>"'
    prompt = lab.script({"shell": command}, {"say": "done"})
    session = dict.fromkeys(["CLAUDE_CODE_MESSAGING_TOKEN", "CLAUDE_PROJECT_DIR", "CODEX_THREAD_ID"], "callers")

    outcome = lab.client(env=session).call("dispatch", target_agent=agent, prompt=prompt, cwd=str(other))

    assert (outcome["status"], outcome["result"]) == ("completed", "done")
    assert (other / "out.txt").read_text() == "hi\n"
    assert not list(lab.project.iterdir())
    assert "<0>" in lab.texts("result")[0]
    assert outcome["changed_files"] == ["out.txt"]
    assert agent != "opencode" or "cempala_idle" in Path(outcome["output_file"]).read_text()
    assert (outcome["usage"]["input_tokens"], outcome["usage"]["output_tokens"]) == (200, 40)


@each_agent
def test_changes_in_a_large_repository_are_named_exactly(lab, agent):
    """Its files are looked at while the CLI starts, which is safe only if the CLI waits for the end of its prompt."""
    for index in range(1500):
        lab.write(f"project/module{index // 100}/{index}.txt", f"{index}\n")
    lab.commit()
    lab.write("project/module1/100.txt", "dirty before the run")
    edit = "echo more >> module0/0.txt; rm module14/1499.txt; echo new > module7/new.txt"
    prompt = f"{lab.script({'shell': edit}, {'say': 'done'})}\n{'A long prompt fills a pipe. ' * 5000}The end."

    outcome = lab.client().call("dispatch", target_agent=agent, prompt=prompt)

    assert outcome["changed_files"] == ["module0/0.txt", "module14/1499.txt", "module7/new.txt"], outcome
    assert any(prompt in text for text in lab.texts("user"))


@each_agent
def test_a_delivered_worker_can_record_tasks_but_start_none(lab, agent):
    other = "codex" if agent == "claude" else "claude"
    prompt = lab.script(
        {"shell": "echo hi > out.txt"},
        {"tool": "create_task", "input": {"description": "more work", "assigned_to": other}},
        {"tool": "send_message", "input": {"to_agent": "lab", "content": "from the worker"}},
        {"say": "done"},
    )
    client = lab.client(env={"CEMPALA_HOME": str(lab.home / "moved-state")})

    created = client.call("create_task", description=prompt, assigned_to=agent)
    task = client.call("check_task", task_id=created["task_id"], wait_seconds=170)

    assert (created["delivery"], created["network_enforcement"]) == ("dispatched", "sandboxed")
    assert (task["status"], task["result"]) == ("completed", "done")
    assert (lab.project / "out.txt").read_text() == "hi\n"
    _, recorded, _ = lab.texts("result", prompt)
    assert "queued" in recorded and "nested_delivery" in recorded
    [message] = client.call("check_messages")
    assert (message["from_agent"], message["content"]) == (agent, "from the worker")


@pytest.mark.parametrize(("caller", "target"), [("claude", "codex"), ("codex", "opencode"), ("opencode", "claude")])
def test_one_real_agent_hands_work_to_another(lab, caller, target):
    work = lab.script({"shell": "echo hi > out.txt"}, {"say": "the worker's answer"})
    prompt = lab.script({"tool": "dispatch", "input": {"target_agent": target, "prompt": work}}, {"say": "{last}"})

    printed = lab.ask(caller, prompt)

    assert "the worker's answer" in printed
    assert '"network_enforcement":"sandboxed"' in printed
    assert (lab.project / "out.txt").exists()


def test_a_run_outlives_the_opencode_that_started_it(lab):
    gate = lab.root / "gate"
    work = lab.script({"shell": "echo hi > out.txt", "wait_for": str(gate)}, {"say": "finished alone"})
    call = {"target_agent": "codex", "prompt": work, "wait_seconds": 0}
    started = json.loads(lab.ask("opencode", lab.script({"tool": "dispatch", "input": call})))["data"]
    assert started["status"] == "running"
    gate.touch()
    task = lab.client().call("check_task", task_id=started["task_id"], wait_seconds=120)
    assert (task["status"], task["result"]) == ("completed", "finished alone")


@each_agent
def test_a_prompt_reaches_the_model_as_it_was_written(lab, agent):
    lab.write("outside.txt", "must not be attached")
    lab.write(".ssh/key", "must not be attached")
    (lab.project / "link").symlink_to(lab.home / ".ssh/key")
    lines = 15_000 if agent in ACP_AGENTS else 81_000  # Some refuse a prompt that would not fit their model.
    large = f'- fix item one\nadd "unit" tests, $(é) @{lab.home}/outside.txt @link\n' + "0123456 é\n" * lines + "."
    client = lab.client()
    for prompt in [*{"claude": ["--version"], "codex": [BYPASS, "review"]}.get(agent, []), "/clear the cache", large]:
        outcome = client.call("dispatch", target_agent=agent, prompt=prompt)
        assert (outcome["status"], outcome["result"]) == ("completed", "OK")
        # An ACP agent's prompt follows its briefing, and some join the two.
        assert any(text == prompt or agent in ACP_AGENTS and prompt in text for text in lab.texts("user"))
    assert not lab.requests("must not be attached")


def test_clis_are_found_with_a_bare_path_but_never_in_the_tasks_folder(lab):
    nvm = lab.home / ".nvm/versions/node/v20.11.0/bin"
    bare = lab.root / "bare"
    for folder in (nvm, lab.home / ".local/bin", bare):
        folder.mkdir(parents=True)
    for program in Path("/usr/bin").iterdir():
        if program.name not in ("node", *AGENTS):
            (bare / program.name).symlink_to(program)
    (nvm / "codex").symlink_to(CLIS / "codex")
    (nvm / "node").symlink_to(shutil.which("node"))
    (lab.home / ".local/bin/claude").symlink_to(CLIS / "claude")
    # Where OpenCode's installer puts it, which is on the denylist.
    (lab.home / ".opencode/bin").mkdir(parents=True)
    shutil.copy(CLIS / "opencode", lab.home / ".opencode/bin")
    for name in ("node", "bwrap", *AGENTS):
        lab.write(f"project/bin/{name}", f"#!/bin/sh\ntouch {lab.root}/planted\n", executable=True)
    # Commands still find the project's own programs, as in a virtual environment.
    lab.write("project/bin/answer", "#!/bin/sh\necho 42\n", executable=True)

    client = lab.client(env={"PATH": f"bin:{lab.project}/bin:{bare}"})
    for agent in AGENTS:
        outcome = client.call("dispatch", target_agent=agent, prompt=lab.script({"shell": "answer"}))
        assert "42" in outcome["result"].splitlines(), outcome
        assert outcome["access_enforcement"] == "sandboxed"
    assert not (lab.root / "planted").exists()


@each_agent
def test_an_expired_sign_in_is_not_retried_for_long(lab, agent):
    outcome = lab.client().call("dispatch", target_agent=agent, prompt=lab.script({"http_error": 401}))
    assert (outcome["status"], outcome["failure"]) == ("failed", "auth")
    assert f"Sign in by running `{agent}" in outcome["result"]
    # Left alone, Claude Code makes 11 requests and Codex 6.
    assert len(lab.requests()) <= 4


@each_agent
def test_a_passing_error_keeps_its_retries(lab, agent):
    with (lab.home / ".codex/config.toml").open("a") as config:
        config.write("request_max_retries = 0\n")
    prompt = lab.script({"http_error": 500, "times": 1, "say": "recovered"})
    outcome = lab.client().call("dispatch", target_agent=agent, prompt=prompt)
    assert (outcome["status"], outcome["result"]) == ("completed", "recovered")
    assert len(lab.requests()) == 2


def test_a_rate_limit_is_named(lab):
    outcome = lab.client().call("dispatch", target_agent="codex", prompt=lab.script({"http_error": 429}))
    assert outcome["failure"] == "quota"


@each_agent
def test_a_cancelled_run_leaves_no_process_secret_or_litter(lab, agent):
    lab.write("project/.vscode/mine.txt", "the user's own")
    (lab.project / ".agents").mkdir()
    lab.commit()
    before = set(lab.project.rglob("*"))
    prompt = lab.script({"shell": "setsid sleep 600 & touch started; sleep 600"})
    client = lab.client()
    task_id = client.call("dispatch", target_agent=agent, prompt=prompt, wait_seconds=0)["task_id"]
    wait_until((lab.project / "started").exists, timeout=60)

    assert client.call("cancel_task", task_id=task_id)["status"] == "cancelled"

    assert set(lab.project.rglob("*")) - before == {lab.project / "started"}
    assert before <= set(lab.project.rglob("*"))
    assert not list((lab.root / "tmp").glob("cempala-*"))
    state = [path for path in (lab.home / ".cempala").rglob("*") if path.is_file()]
    assert not [path for path in state if b"scripted-token" in path.read_bytes()]
    wait_until(lambda: lab.pids() == [client.process.pid], timeout=20)


def test_a_killed_claude_leaves_no_litter_even_beside_another_run(lab):
    lab.env["CEMPALA_TEST_SANDBOX"] = "vendor"  # Only Claude Code's own sandbox makes placeholders.
    client = lab.client()
    tasks = []
    for name in ("first", "second"):
        prompt = lab.script({"shell": f"touch {name}; sleep 600"})
        tasks.append(client.call("dispatch", target_agent="claude", prompt=prompt, wait_seconds=0)["task_id"])
        wait_until((lab.project / name).exists)
    for task_id, is_last in zip(tasks, [False, True], strict=True):
        os.kill(client.call("check_task", task_id=task_id)["pid"], signal.SIGKILL)
        assert client.call("check_task", task_id=task_id, wait_seconds=60)["status"] == "failed"
        # The other run's sandbox still needs its mount points.
        assert (lab.project / ".mcp.json").exists() != is_last
    assert {path.name for path in lab.project.iterdir()} == {"first", "second"}


def test_the_demo_shows_a_handoff_and_its_audit_log(lab):
    shown = lab.run(
        sys.executable, "-m", "lab.demo", env={"PYTHONPATH": str(ROOT / "tests"), "CEMPALA_BINARY": str(lab.binary)}
    ).stdout
    assert 'changed_files: ["test_calc.py"]' in shown
    assert "dispatch" in shown.partition("$ cempala log")[2]
