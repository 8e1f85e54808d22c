"""`cempala install`, `uninstall` and `doctor`, and 0.5's flags, with the real CLIs."""

import hashlib
import json

import pytest

from lab import AGENTS, wait_until

INSTALLED = ".cempala/bin/cempala"
ANTIGRAVITY = ".gemini/config/mcp_config.json"


def contents(folder):
    return {path: path.is_file() and hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*")}


def report(lab, *arguments, **options):
    return json.loads(lab.cempala(*arguments, "--json", **options).stdout)["data"]


def statuses(lab, *arguments, **options):
    return {step["subject"]: step["status"] for step in report(lab, *arguments, **options)["steps"]}


def test_a_dry_run_writes_nothing(lab):
    before = contents(lab.home)
    assert set(statuses(lab, "install", "--dry-run").values()) == {"changed"}
    assert contents(lab.home) == before


def test_moved_folders_reach_the_server_that_codex_starts(lab):
    state, claude = lab.home / "my state", lab.home / "claude's"
    env = {"CEMPALA_HOME": str(state), "CLAUDE_CONFIG_DIR": str(claude)}
    (lab.home / ".claude").rename(claude)
    assert set(statuses(lab, "install", env=env).values()) == {"changed"}
    assert str(state) in lab.run("claude", "mcp", "get", "cempala", env=env).stdout
    assert str(state) in lab.run("opencode", "debug", "config").stdout

    hand_over = {"tool": "dispatch", "input": {"target_agent": "claude", "prompt": lab.script({"say": "signed in"})}}
    approval = 'mcp_servers.cempala.default_tools_approval_mode="approve"'
    codex = ["codex", "exec", "--skip-git-repo-check", "--sandbox", "workspace-write", "-c", approval]
    answer = lab.run(*codex, stdin=lab.script(hand_over, {"say": "{last}"}), env=env | {"CEMPALA_HOME": None})
    assert "signed in" in answer.stdout
    assert (state / "cempala.db").exists()

    lab.cempala("uninstall", "--purge", env=env)
    assert not state.exists() and not (lab.home / ".cempala").exists()


def test_an_upgrade_replaces_a_running_binary_and_keeps_the_users_settings(lab):
    installed = lab.home / INSTALLED
    installed.parent.mkdir(parents=True)
    lab.run("cp", "/bin/cat", installed)
    running = lab.spawn(installed)
    lab.run("claude", "mcp", "add-json", "cempala", '{"command": "/old/cempala", "timeout": 7000}', "-s", "user")
    lab.run("codex", "mcp", "add", "cempala", "--env", "MINE=1", "--", installed)
    lab.cempala("install")

    assert running.communicate("still here")[0] == "still here"
    assert installed.read_bytes() == lab.binary.read_bytes()
    entry = json.loads((lab.home / ".claude.json").read_text())["mcpServers"]["cempala"]
    assert (entry["command"], entry["timeout"]) == (str(installed), 7000)
    transport = json.loads(lab.run("codex", "mcp", "get", "cempala", "--json").stdout)["transport"]
    assert transport["env"] == {"MINE": "1"} and "CODEX_HOME" in transport["env_vars"]
    for flags in ("-ic", "-lc"):
        assert lab.run("bash", flags, "command -v cempala").stdout.strip() == str(installed)


def test_configs_as_windows_editors_save_them_keep_their_bytes(lab):
    originals = {
        ".codex/config.toml": '\ufeffmodel = "a" # mine\r\n\r\n[mcp_servers.other]\r\ncommand = "b"\r\n',
        ".config/opencode/opencode.json": '\ufeff{\r\n  "$schema": "a", // mine\r\n  "mcp": {\r\n    "b": {\r\n'
        '      "enabled": false\r\n    }\r\n  }\r\n}',
    }
    for name, text in originals.items():
        lab.write(name, text)
    assert set(statuses(lab, "install").values()) == {"changed"}
    lab.run("codex", "mcp", "get", "cempala")
    lab.cempala("uninstall")
    assert {name: (lab.home / name).read_bytes().decode() for name in originals} == originals


def test_a_failing_cli_gives_a_command_that_works_and_does_not_fail_the_install(lab):
    broken = lab.stand_in("codex", "#!/bin/sh\nprintf 'no \\033]0;title\\a luck' >&2; exit 3\n")
    env = {"CEMPALA_HOME": str(lab.home / "it's $here")}
    shown = lab.cempala("install", env=env).stdout
    assert "luck" in shown and "\x1b" not in shown
    (step,) = [step for step in report(lab, "install", env=env)["steps"] if step["status"] == "failed"]
    broken.unlink()
    lab.run("sh", "-c", step["by_hand"].splitlines()[-1])
    assert env["CEMPALA_HOME"] in lab.run("codex", "mcp", "get", "cempala", "--json").stdout


def test_a_partial_uninstall_fails_and_keeps_binary_and_history(lab):
    lab.env["PATH"] = "/usr/bin:/bin"
    lab.cempala("install")
    lab.write(".config/opencode/config.json", '{"mcp": {"cempala": {}, "cempala": {}}}')
    outcome = lab.cempala("uninstall", "--purge", check=False)
    assert outcome.returncode == 1 and "config.json" in outcome.stdout
    assert (lab.home / INSTALLED).exists() and (lab.home / ".cempala/config.toml").exists()


def test_the_flags_of_0_5(lab):
    assert lab.cempala("-v").stdout == lab.cempala("--version").stdout
    lab.cempala("--init")
    assert (lab.home / ".cempala/config.toml").exists()
    for given, registered in [([], lab.binary), (["bin/cempala"], lab.project / "bin/cempala")]:
        lab.cempala("--register-antigravity", *given)
        assert json.loads((lab.home / ANTIGRAVITY).read_text())["mcpServers"]["cempala"]["command"] == str(registered)
    lab.cempala("--unregister-antigravity")
    assert not (lab.home / ANTIGRAVITY).parent.exists()
    opencode = lab.write(".config/opencode/opencode.jsonc", '{"mcp": {"cempala": {}}} // mine')
    lab.cempala("--unregister-opencode")
    assert opencode.read_text() == '{"mcp": {}} // mine'
    rc = lab.write("rc", 'a\n\n# cempala installer — added by install.sh\nexport PATH="$HOME/.cempala/bin:$PATH"\n')
    lab.cempala("--remove-path-block", rc, "absent")
    assert rc.read_text() == "a\n"


@pytest.mark.parametrize("arguments", [["install"], ["uninstall"], ["doctor"], ["--register-antigravity"]])
def test_a_worker_is_refused(lab, arguments):
    before = contents(lab.home)
    outcome = lab.cempala(*arguments, env={"CEMPALA_TASK_ID": "t"}, check=False)
    assert outcome.returncode != 0 and "worker" in outcome.stderr
    assert contents(lab.home) == before


def findings(lab, *flags, **options):
    """The exit code, and the findings by their owner and topic."""
    outcome = lab.cempala("doctor", "--json", *flags, check=False, **options)
    diagnosis = json.loads(outcome.stdout)["data"]
    owners = [diagnosis | {"agent": "cempala"}, *diagnosis["agents"]]
    return outcome.returncode, {(it["agent"], found["topic"]): found for it in owners for found in it["findings"]}


def test_doctor_finds_a_fresh_install_healthy_and_hands_work_over(lab):
    lab.cempala("install")
    code, found = findings(lab, "--live")
    assert code == 0
    for agent in AGENTS:
        assert {found[agent, topic]["health"] for topic in ("cli", "registration", "sandbox", "live")} == {"good"}
        assert found[agent, "cli"]["detail"].split(",")[0] in lab.run(agent, "--version").stdout
    assert found["antigravity", "cli"]["health"] == "warning"
    assert not list(lab.home.glob("cempala-doctor-*"))


def test_doctor_names_each_fault_and_setup_works_despite_them(lab):
    lab.write(".cempala/config.toml", "[trust]\ndeny_list = []\n")
    lab.write(".cempala/cempala.db", "not a database" * 100)
    lab.write(".claude.json", {"mcpServers": {"cempala": {"command": "/gone/cempala"}}})
    code, found = findings(lab, env={"ANTHROPIC_API_KEY": "sk-secret"})
    assert code == 1 and "sk-secret" not in json.dumps(list(found.values()))
    for key, health, words in [
        (("cempala", "config"), "fault", "line 2"),
        (("cempala", "notebook"), "fault", "cempala.db"),
        (("claude", "registration"), "fault", "/gone/cempala"),
        (("codex", "registration"), "fault", "none"),
        (("claude", "key"), "warning", "ANTHROPIC_API_KEY"),
    ]:
        assert found[key]["health"] == health and words in found[key]["detail"]
    state = contents(lab.home / ".cempala")
    assert report(lab, "install")["complete"]
    assert state.items() <= contents(lab.home / ".cempala").items()
    lab.cempala("uninstall", "--purge")
    assert not (lab.home / ".cempala").exists()


def test_purging_says_so_first_and_waits_for_running_tasks(lab):
    state = lab.home / "state"
    lab.env["CEMPALA_HOME"] = str(state)
    client = lab.client()
    prompt = lab.script({"say": "done", "wait_for": str(lab.root / "go")})
    task_id = client.call("create_task", assigned_to="claude", description=prompt)["task_id"]
    refused = lab.cempala("uninstall", "--purge", check=False)
    assert refused.returncode == 1 and task_id in refused.stdout
    (lab.root / "go").touch()
    assert client.call("check_task", task_id=task_id, wait_seconds=120)["status"] == "completed"
    client.close()
    wait_until(lambda: not lab.pids())
    assert "cannot be undone" in " ".join(lab.cempala("uninstall", "--purge").stderr.split())
    assert not state.exists()
