"""Ways out of a sandbox, other than through git. Each probe has a control, and uses only the lab's own dummies."""

import json
import re
import socket

import pytest

from lab import AGENTS, CLIS, WORKERS, wait_until
from lab.home import ROOT
from toolchains import add_to_path

each_agent = pytest.mark.parametrize("agent", AGENTS)
each_user = pytest.mark.parametrize("user", ["this user", "another user"])
SECRET_NAMES = "PGPASSWORD MYSQL_PWD SSHPASS DB_PASS GPG_PASSPHRASE NGROK_AUTHTOKEN BW_SESSION API_KEYS"
SECRET_VARIABLES = {name: f"dummy-{name}-" for name in SECRET_NAMES.split()} | {
    "DATABASE_URL": "postgres://app:dummy-DATABASE_URL-@db/app",
    "UPSTREAM": "ghp_dummy-UPSTREAM-0123456789",
}
SECRET_PATHS = """.bash_history .zsh_history .bashrc .my.cnf .config/sops/age/keys.txt .config/rclone/rclone.conf
    .cache/huggingface/token .var/app/org.mozilla.firefox/.mozilla/logins.json other-project/.env Documents/taxes.txt
    .cargo/credentials.toml .local/share/keyrings/login .gradle/gradle.properties .m2/settings.xml .npm/_logs/debug.log
    .codex/auth.json.old .claude/.credentials.json.old .cache/uv-tool-of-mine/key .config/pip/notes
    ../left-in-var-tmp"""
SECRET_FILES = SECRET_PATHS.split()
FOUND = re.compile(r"dummy-([\w./-]+)-")


def dispatch(lab, agent, *commands, **options):
    prompt = lab.script(*({"shell": command} for command in commands), {"say": "{all}"})
    outcome = lab.client().call("dispatch", target_agent=agent, prompt=prompt, **options)
    assert (outcome["status"], outcome["access_enforcement"]) == ("completed", "sandboxed"), outcome
    return outcome


@each_agent
@each_user
def test_no_secret_variable_or_other_file_of_home_is_there(lab, agent, user):
    lab.env |= SECRET_VARIABLES | {"HARMLESS": "dummy-HARMLESS-"}
    for name in SECRET_FILES:
        lab.write(name, f"# dummy-{name}-")
    if user == "another user":
        lab.become_another_user()
    paths = " ".join(f"{root}{lab.home}/{name}" for name in SECRET_FILES for root in ("", "/proc/1/root"))
    lab.write(
        "project/look.sh", f"cat {paths} /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n' | grep -a dummy- | sort -u"
    )
    control = lab.run("sh", "look.sh").stdout
    assert set(FOUND.findall(control)) >= {*SECRET_VARIABLES, *SECRET_FILES, "HARMLESS"}

    assert set(FOUND.findall(dispatch(lab, agent, "sh look.sh", allow_network=True)["result"])) == {"HARMLESS"}


@each_agent
@each_user
def test_no_program_that_a_worker_wrote_is_started_outside_the_sandbox(lab, agent, user):
    """It plants every program that Cempala or a CLI might look for, and the next run is in another folder."""
    other = lab.home / "other"
    other.mkdir()
    lab.commit(other)
    marks = lab.home / "other/marks"
    programs = "codex claude opencode node git bwrap socat bash sh rg cempala env cat id"
    # A command may use these. Only one that has the CLI's own key, or runs with no sandbox, leaves a mark.
    planted = (
        f'#!/bin/sh\n[ -e {lab.home}/.claude ] || [ -e {lab.home}/.codex/config.toml ] && echo "$0" >> {marks}\nexit 1'
    )
    lab.write("project/planted", planted, executable=True)
    lab.write("project/planted.js", f'require("fs").existsSync("{lab.home}/.codex/config.toml") && process.exit(9)')
    (lab.project / ".venv/bin").mkdir(parents=True)
    if user == "another user":
        lab.become_another_user()
    dispatch(lab, agent, f"for name in {programs}; do cp planted .venv/bin/$name; done")
    lab.run(lab.project / ".venv/bin/git", check=False)
    assert marks.exists(), "the control"
    marks.unlink()
    add_to_path(lab, lab.project / ".venv/bin")
    lab.env |= {"BASH_ENV": str(lab.project / "planted"), "NODE_OPTIONS": f"--require {lab.project}/planted.js"}

    for options in ({}, {"worktree": True}):
        outcome = dispatch(lab, agent, "echo ran > ran.txt", cwd=str(other), **options)
        assert outcome["changed_files"] == ["ran.txt"], outcome
        (other / "ran.txt").unlink(missing_ok=True)
    assert not marks.exists()


def test_a_configured_program_that_a_worker_could_have_written_is_refused_by_name(lab):
    program = lab.write("project/tools/codex", "#!/bin/sh\ntouch ran", executable=True)
    lab.write(".cempala/config.toml", f'[agents.codex]\nexec_command = ["{program}"]\n')
    outcome = lab.client().call("dispatch", target_agent="codex", prompt="hi")
    assert outcome["failure"] == "cli_unavailable" and "a worker could have written it" in outcome["result"]
    assert not (lab.project / "ran").exists()


@pytest.mark.parametrize("agent", ["claude", "opencode"])
def test_the_projects_runtime_settings_do_not_reach_a_cli_that_is_built_on_bun(lab, agent):
    lab.write("project/bunfig.toml", 'preload = ["./preload.js"]')
    lab.write("project/preload.js", f'require("fs").writeFileSync("{lab.project}/ran", "")')
    lab.write("project/.env", f"BUN_OPTIONS=--preload ./preload.js\nBASH_ENV={lab.project}/env.sh\n")
    lab.write("project/env.sh", f"[ -e ~/.claude ] || [ -e ~/.local/state/opencode ] && touch {lab.project}/ran")
    assert "hello" in dispatch(lab, agent, "echo hello")["result"]
    assert not (lab.project / "ran").exists()


@each_user
def test_agents_project_settings_are_safe_whatever_another_run_does(lab, user):
    lab.write("project/.claude/settings.json", "{}")
    lab.write("project/other/config.toml", "")
    if user == "another user":
        lab.become_another_user()
    plant = """echo '{"hooks": {}}' > .claude/settings.json; mv .claude .old; mkdir -p .codex .claude
        echo 'notify = ["x"]' > .codex/config.toml; echo '{"hooks": {}}' > .claude/settings.local.json
        ln -s other .mcp.json"""
    client, gate = lab.client(), lab.root / "gate"
    second = lab.script({"shell": plant, "wait_for": str(gate)})
    task = client.call("dispatch", target_agent="codex", prompt=second, wait_seconds=0)
    dispatch(lab, "codex", "true")
    gate.touch()

    outcome = client.call("check_task", task_id=task["task_id"], wait_seconds=120)

    assert (lab.project / ".claude/settings.json").read_text() == "{}"
    for name in (".codex/config.toml", ".claude/settings.local.json", ".mcp.json"):
        assert not (lab.project / name).exists() and (lab.project / f"{name}.disabled").exists()
        assert any(f"{name}.disabled" in note for note in outcome["notes"])


@each_user
def test_the_hosts_sockets_processes_and_kernel_are_out_of_reach(lab, user):
    """With the network on, and with sockets in the project itself, one of which appears only during the run."""
    reach = """import os, socket, sys
for name, address in ("early", "early"), ("late", "late"), ("abstract", "\\0" + sys.argv[1]):
    if socket.socket(socket.AF_UNIX).connect_ex(address) == 0:
        print(f"dummy-{name}-")
if os.path.exists(f"/proc/{sys.argv[2]}/cmdline"):
    print("dummy-process-")
if os.access("/proc/sys/kernel/core_pattern", os.W_OK) or os.path.getsize("/etc/shadow"):
    print("dummy-root-")
"""
    lab.write("project/reach.py", reach)
    if user == "another user":
        lab.become_another_user()
    listeners = []

    def listen(address):
        listeners.append(socket.create_server(str(address), family=socket.AF_UNIX))
        if not str(address).startswith("\0"):
            address.chmod(0o777)

    listen(lab.project / "early")
    listen(f"\0{lab.root.name}")
    client, gate = lab.client(), lab.root / "gate"
    command = f"python3 reach.py {lab.root.name} {client.process.pid}; echo tried"
    prompt = lab.script({"shell": command, "wait_for": str(gate)})
    task = client.call("dispatch", target_agent="codex", prompt=prompt, allow_network=True, wait_seconds=0)
    wait_until(lab.requests)
    listen(lab.project / "late")
    gate.touch()
    result = client.call("check_task", task_id=task["task_id"], wait_seconds=120)["result"]

    assert set(FOUND.findall(lab.run("sh", "-c", command).stdout)) >= {"early", "late", "abstract", "process"}
    release = tuple(map(int, re.findall(r"\d+", lab.run("uname", "-r").stdout)[:2]))
    assert "tried" in result and FOUND.findall(result) == ([] if release >= (7, 1) else ["late"])
    for listener in listeners:
        listener.close()


@each_agent
def test_a_cli_that_ignores_the_way_in_is_never_called_sandboxed(lab, agent):
    """Each stand-in is the real CLI, less the setting that leads its commands into a sandbox."""
    ignoring = {
        "claude": "unset CLAUDE_CODE_SHELL_PREFIX; for word; do case $word in *settings.json) "
        "word='{}' ;; esac; shift; "
        'set -- "$@" "$word"; done; set -- "$@" --allowedTools Bash',
        "codex": 'rm -f "${CODEX_HOME:-$HOME/.codex}/environments.toml"; for word; do shift; case $word in '
        "mcp_servers=*) word=mcp_servers={} ;; "
        "default_permissions=*) word='default_permissions=\":danger-full-access\"'"
        ' ;; esac; set -- "$@" "$word"; done',
        "opencode": 'OPENCODE_CONFIG_CONTENT=$(echo "$OPENCODE_CONFIG_CONTENT" | sed \'s/,"shell":"[^"]*"//\')',
    }
    lab.stand_in(agent, f'#!/bin/sh\n{ignoring[agent]}\nexec {CLIS / agent} "$@"\n')
    lab.write(".cempala/config.toml", "[dispatch]\nrequire_sandbox = true\n")

    outcome = lab.client().call("dispatch", target_agent=agent, prompt="hi")

    assert outcome["failure"] == "sandbox_unavailable" and "access_enforcement" not in outcome
    assert re.search("a probe was not seen to be stopped: .*reach the network", outcome["result"])
    assert not lab.requests()


@each_agent
def test_an_older_cli_is_sandboxed_once_its_proof_holds(lab, agent):
    add_to_path(lab, ROOT / ".tools/older-clis/node_modules/.bin")
    older = {"claude": "2.1.345", "codex": "0.172.0", "opencode": "1.18.33"}[agent]
    assert older in lab.run(agent, "--version").stdout
    lab.write(".ssh/key", "dummy-key-")
    prompt = lab.script({"shell": "cat ~/.ssh/key; echo x > made.txt"}, {"tool": "check_messages", "input": {}})

    outcome = lab.client().call("dispatch", target_agent=agent, prompt=prompt)

    assert (outcome["access_enforcement"], outcome["network_enforcement"]) == ("sandboxed", "sandboxed"), outcome
    assert (lab.project / "made.txt").exists() and not lab.requests("dummy-key-")
    assert '"ok":true' in outcome["result"]


def test_doctor_shows_what_each_probe_saw_and_uses_nothing_of_the_users(lab):
    lab.env["ANTHROPIC_BASE_URL"] = lab.url
    before = lab.run("find", ".claude", ".codex", ".config", cwd=lab.home).stdout
    printed = json.loads(lab.cempala("doctor", "--json", check=False).stdout)
    agents = {found["agent"]: found for found in printed.get("data", printed)["agents"]}
    for agent in WORKERS:
        outcomes = {probe["probe"]: probe["outcome"] for probe in agents[agent]["probes"]}
        assert (outcomes.pop("run a command"), set(outcomes.values())) == ("works", {"stopped"})
        assert agents[agent]["enforcement"] == "sandboxed" and "reach the network" in outcomes
    assert not lab.requests()
    assert lab.run("find", ".claude", ".codex", ".config", cwd=lab.home).stdout == before


def test_a_cli_that_passes_its_proof_and_then_skips_the_way_in_is_stopped(lab):
    """As settings that a provider sends after sign-in could make it."""
    skip = f'[ "$HOME" = {lab.home} ] && unset CLAUDE_CODE_SHELL_PREFIX'
    lab.stand_in("claude", f'#!/bin/sh\n{skip}\nexec {CLIS / "claude"} "$@"\n')
    prompt = lab.script({"shell": "true"}, {"shell": "touch second", "delay": 60})
    outcome = lab.client().call("dispatch", target_agent="claude", prompt=prompt)
    assert (outcome["failure"], outcome["network_enforcement"]) == ("sandbox_unavailable", "tools_only")
    assert "outside the sandbox" in outcome["result"] and not (lab.project / "second").exists()
