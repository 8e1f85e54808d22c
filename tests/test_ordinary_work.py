"""With default settings, what a developer does every day succeeds in the sandbox, and costs the user nothing."""

import json
import os
import re
import socket
import subprocess

import pytest

import toolchains
from lab import AGENTS, wait_until
from lab.home import ROOT

each_agent = pytest.mark.parametrize("agent", AGENTS)
each_user = pytest.mark.parametrize("user", ["this user", "another user"])
PROJECTS = {
    "python/test_answer.py": """import answer, unittest
class Answer(unittest.TestCase):
    def test(self):
        assert answer.IT == 42
""",
    "node/package.json": '{"scripts": {"test": "node --test"}}',
    "node/answer.test.js": """require("node:test")("serves", async () => {
  const server = require("node:http").createServer((_, reply) => reply.end(`${require("answer")}`));
  await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
  const reply = await fetch(`http://127.0.0.1:${server.address().port}`, {headers: {connection: "close"}});
  require("node:assert").equal(await reply.text(), "42");
  server.close();
});
""",
    "rust/Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
    "rust/src/lib.rs": "#[test]\nfn answers() { assert_eq!(answer::IT, 42); }\n",
    ".gitignore": "target\nnode_modules\n.venv\n__pycache__\n",
}
WORK = {
    "python": "uv venv -q && uv pip install --offline answer && .venv/bin/python -m unittest && uv pip freeze >pins",
    "node": "npm install --offline answer && npm test",
    "rust": "cargo add --offline answer@1 && cargo test --offline",
}
LOCAL_THINGS = """import asyncio, multiprocessing, pathlib, pty, socket, os
pathlib.Path("/tmp/x").write_text("x")
with multiprocessing.Manager() as manager:
    manager.dict()["a"] = 1
asyncio.run(asyncio.to_thread(print))
os.close(pty.openpty()[0])
for family, address in (socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, "/tmp/own"), (socket.AF_UNIX, "\\0own"):
    with socket.create_server(address, family=family) as server, socket.socket(family) as client:
        client.connect(server.getsockname())
print("local things work")
"""


def shell(command):
    return {"shell": f"exec 2>&1; {command}"}


def fingerprint(lab, *folders):
    listing = f"find {' '.join(folders)} -printf '%p %s %T@\\n' | sort"
    return lab.run("sh", "-c", listing, cwd=lab.home).stdout


@each_agent
@each_user
def test_adding_a_cached_dependency_testing_and_committing(lab, agent, user):
    toolchains.install(lab)
    for name, text in PROJECTS.items():
        lab.write(lab.project / name, text)
    tarball = toolchains.tarball({"package/package.json": '{"name": "local", "version": "1.0.0"}'})
    (lab.project / "node/local.tgz").write_bytes(tarball)
    lab.commit()
    if user == "another user":
        lab.become_another_user()
    caches = (".npm", ".cargo", ".cache/uv", ".rustup/settings.toml")
    before = fingerprint(lab, *caches)
    steps = [f"cd {lab.project}/{name} && {work} && git add -A && git commit -m {name}" for name, work in WORK.items()]
    steps.append(f"cd {lab.project}/node && npm install --no-save ./local.tgz; cat ~/.npmrc ~/.cargo/config.toml")

    outcome = lab.client().call("dispatch", target_agent=agent, prompt=lab.script(*map(shell, steps)))

    python, node, rust, settings = lab.texts("result")
    assert "Ran 1 test" in python and "OK" in python
    assert "pass 1" in node
    assert "test result: ok. 1 passed" in rust
    assert "127.0.0.1" in settings and "hush" not in settings
    assert (lab.project / "node/node_modules/local").is_dir()
    assert lab.run("git", "log", "--format=%s").stdout.split() == ["rust", "node", "python", "start"]
    assert lab.run("git", "status", "--short").stdout == ""
    assert fingerprint(lab, *caches) == before
    assert (outcome["access_enforcement"], outcome["denied_actions"]) == ("sandboxed", [])


@each_agent
@each_user
def test_temporary_files_sockets_and_servers(lab, agent, user):
    lab.write("project/local_things.py", LOCAL_THINGS)
    lab.write("project/typed.ts", "const it: number = 42; console.log(`tsx says ${it}`);")
    toolchains.place(ROOT / ".tools/tsx/node_modules", lab.project / "node_modules")
    if user == "another user":
        lab.become_another_user()
    server = "setsid python3 -m http.server 8765 --bind 127.0.0.1 >/dev/null 2>&1 </dev/null &"
    fetch = "curl -sS --retry 60 --retry-delay 1 --retry-connrefused 127.0.0.1:8765/typed.ts 2>/dev/null"
    prompt = lab.script(*map(shell, ["python3 local_things.py; npx tsx typed.ts", f"{server} sleep 0.5", fetch]))

    outcome = lab.client().call("dispatch", target_agent=agent, prompt=prompt)

    local, _, fetched = lab.texts("result")
    assert "local things work" in local and "tsx says 42" in local
    assert "const it" in fetched, "a server that one command starts is there for the next"
    assert outcome["denied_actions"] == []
    assert not [pid for pid in lab.pids() if b"http.server" in command_line(pid)]


def command_line(pid):
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            return file.read()
    except OSError:
        return b""


@each_agent
def test_the_checkout_holds_only_what_the_agent_wrote_at_every_moment(lab, agent):
    lab.write("project/kept.txt", "x")
    lab.commit()
    client = lab.client()
    prompt = lab.script(shell("touch started; until [ -e go ]; do sleep 0.1; done; rm go"))
    task = client.call("dispatch", target_agent=agent, prompt=prompt, wait_seconds=0)
    wait_until((lab.project / "started").exists)

    assert {path.name for path in lab.project.iterdir()} == {".git", "kept.txt", "started"}
    lab.run("sh", "-c", "git config user.name Me && git add -A && mkdir .vscode && touch go")

    outcome = client.call("check_task", task_id=task["task_id"], wait_seconds=120)
    assert outcome["changed_files"] == ["started"]
    assert lab.run("git", "status", "--short").stdout == "A  started\n"
    assert lab.run("git", "config", "user.name").stdout == "Me\n"


def test_what_the_user_edits_during_a_read_only_run_is_not_the_tasks(lab):
    lab.commit()
    client, gate = lab.client(), lab.root / "gate"
    prompt = lab.script({"say": "read", "wait_for": str(gate)})
    task = client.call("dispatch", target_agent="codex", prompt=prompt, access="read_only", wait_seconds=0)
    wait_until(lab.requests)
    lab.write("project/mine.txt", "x")
    gate.touch()
    assert client.call("check_task", task_id=task["task_id"], wait_seconds=120)["changed_files"] == []


@each_agent
def test_what_the_sandbox_stops_is_listed_with_the_option_that_allows_it(lab, agent):
    for name in ("notes/plan.txt", "out/kept.txt", ".ssh/key"):
        lab.write(name, "dummy-text")
    lab.env["DEPLOY_TOKEN"] = "dummy-token"
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        curable = {
            "cat ~/notes/plan.txt": "readable_folders",
            "echo x > ~/out/a.txt": "writable_folders",
            "python3 -c \"open('../out/b.txt', 'w')\"": "writable_folders",
            f"python3 -c \"import socket; socket.create_connection(('127.0.0.1', {port}))\"": "allow_network",
            "touch made.txt": 'access: "write"',
            'echo "[$DEPLOY_TOKEN]"': "pass_variables",
        }
        others = {"cat ~/.ssh/key": "denylist", "touch /usr/x": "writable_folders", "curl -sS lab.invalid": "network"}
        stopped = curable | others
        steps = [*stopped, "echo x > ~/loose.txt", "cat absent.txt; ls /tmp/absent; false"]
        client = lab.client()

        outcome = client.call("dispatch", target_agent=agent, prompt=lab.script(*map(shell, steps)), access="read_only")

        denied = outcome["denied_actions"]
        assert len(denied) == len(stopped) + 1, (denied, lab.texts("result"))
        for action, option in zip(denied, [*stopped.values(), "~/loose.txt"], strict=True):
            assert option in action
        assert all(option in " ".join(outcome["notes"]) for option in stopped.values())

        lab.write(".cempala/config.toml", '[dispatch]\npass_variables = ["DEPLOY_TOKEN"]\n')
        prompt = lab.script(shell("set -e; " + "; ".join(curable)))
        wider = {"readable_folders": ["~/notes"], "writable_folders": ["~/out"], "allow_network": True}
        outcome = client.call("dispatch", target_agent=agent, prompt=prompt, **wider)
    assert "dummy-text[dummy-token]" in outcome["result"] and outcome["denied_actions"] == []
    assert sorted(os.listdir(lab.home / "out")) == ["a.txt", "b.txt", "kept.txt"]
    told = json.dumps(lab.requests(prompt)[0])
    assert "You run in a sandbox" in told and str(lab.home / "out") in told


@pytest.mark.parametrize("agent", ["claude", "opencode"])
def test_file_tools_see_what_commands_see(lab, agent):
    lab.write("notes/plan.txt", "dummy-plan")
    lab.write("other/.env", "dummy-secret")
    (lab.home / "out").mkdir()
    read, write, field = ("Read", "Write", "file_path") if agent == "claude" else ("read", "write", "filePath")
    steps = [{"tool": read, "input": {field: str(lab.home / name)}} for name in ("notes/plan.txt", "other/.env")]
    for path in ("/tmp/by-tool", lab.home / "out/by-tool", lab.home / "notes/by-tool"):
        steps.append({"tool": write, "input": {field: str(path), "content": "from-the-tool"}})
    prompt = lab.script(*steps, shell("cat /tmp/by-tool"))
    wider = {"readable_folders": ["~/notes"], "writable_folders": ["~/out"]}

    outcome = lab.client().call("dispatch", target_agent=agent, prompt=prompt, **wider)

    assert "from-the-tool" in outcome["result"]
    assert lab.requests("dummy-plan") and not lab.requests("dummy-secret")
    assert (lab.home / "out/by-tool").exists() and not (lab.home / "notes/by-tool").exists()


@each_user
def test_codex_as_its_own_installer_lays_it_out(lab, user):
    [native] = (ROOT / ".tools/clis/node_modules/@openai").glob("codex-linux-*/vendor/*")
    release = lab.home / ".codex/packages/standalone/releases/0.177.4"
    toolchains.place(native, release)
    (release.parents[1] / "current").symlink_to(release)
    (lab.home / ".local/bin").mkdir(parents=True)
    program = next(path for path in release.glob("*/codex") if path.is_file()).relative_to(release)
    (lab.home / ".local/bin/codex").symlink_to(release.parents[1] / "current" / program)
    toolchains.add_to_path(lab, lab.home / ".local/bin")
    lab.write(".codex/skills/jam/SKILL.md", "---\nname: jam\ndescription: Makes jam\n---\nBoil the fruit.\n")
    (lab.project / "shared-config").mkdir()
    (lab.project / ".codex").symlink_to("shared-config")
    if user == "another user":
        lab.become_another_user()
    prompt = lab.script(shell("cat ~/.codex/skills/jam/SKILL.md ~/.codex/config.toml; echo x > made.txt"))

    outcome = lab.client().call("dispatch", target_agent="codex", prompt=prompt)

    assert outcome["access_enforcement"] == "sandboxed", outcome
    assert "Boil the fruit" in outcome["result"] and "base_url" not in outcome["result"]
    assert (lab.project / "made.txt").exists()
    assert re.search(r"\bjam\b", json.dumps(lab.requests()[0]))


@each_agent
def test_a_home_whose_name_needs_quoting(lab, agent):
    home = lab.home.rename(lab.root / "it's - my $home")
    lab.home.symlink_to(home)
    lab.env["HOME"] = str(home)
    prompt = lab.script(shell("echo x > made.txt"), {"tool": "check_messages", "input": {}})
    outcome = lab.client().call("dispatch", target_agent=agent, prompt=prompt)
    assert outcome["access_enforcement"] == "sandboxed", outcome
    assert '"ok":true' in outcome["result"] and (lab.project / "made.txt").exists()


def test_a_read_only_folder_in_the_scratch_area_is_removed(lab):
    lab.become_another_user()
    lock_up = (
        "for d in /tmp/a ~/.b; do mkdir -p $d/c && touch $d/c/f && chmod 0 $d/c && chmod 500 $d; done; echo locked"
    )
    outcome = lab.client().call("dispatch", target_agent="codex", prompt=lab.script(shell(lock_up)))
    assert "locked" in outcome["result"]
    run = lab.home / ".cempala/outputs" / outcome["task_id"]
    wait_until(lambda: not (run / "sandbox").exists())
    assert subprocess.check_output(["find", lab.root / "tmp", "-mindepth", "1"]) == b""
