"""What people rely on still works inside the sandbox: tests, git, instructions, deny rules and follow-ups."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import AGENTS, WORKERS

each_agent = pytest.mark.parametrize("agent", AGENTS)
PROJECT = {
    "test_calc.py": "import unittest\nclass T(unittest.TestCase):\n    def test(self): assert 1 + 1 == 2\n",
    "package.json": '{"scripts": {"test": "node --test calc.test.js"}}',
    "calc.test.js": 'require("node:test")("adds", () => require("node:assert").equal(1 + 1, 2));\n',
    "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n',
    "src/lib.rs": "#[test]\nfn adds() { assert_eq!(1 + 1, 2); }\n",
    ".gitignore": "target\nCargo.lock\n__pycache__\n",
    "notes.txt": "old\n",
}


def shell(command):
    return {"shell": f"exec 2>&1; {command}"}


@each_agent
def test_a_projects_tests_and_git_work(lab, agent):
    for name, text in PROJECT.items():
        lab.write(lab.project / name, text)
    lab.write(".npmrc", "fund=false\n")
    lab.write(".config/git/ignore", "*.swp\n")
    lab.write(".cempala/config.toml", '[dispatch]\nwritable_folders = ["~/build-cache"]\n')
    (lab.home / "build-cache").mkdir()
    lab.commit()
    sysroot = subprocess.run([shutil.which("rustc"), "--print", "sysroot"], capture_output=True, text=True, check=True)
    lab.env["PATH"] += f":{sysroot.stdout.strip()}/bin"
    prompt = lab.script(
        shell("python3 -m unittest"),
        shell("npm test"),
        shell("cargo test --offline"),
        shell("echo new > notes.txt; touch x.swp ~/build-cache/made; echo '<'; git status --short; echo '>'; git diff"),
    )

    outcome = lab.client().call("dispatch", target_agent=agent, prompt=prompt)

    python, node, cargo, git = lab.texts("result")
    assert "Ran 1 test" in python and "OK" in python
    assert "pass 1" in node
    assert "test result: ok. 1 passed" in cargo
    assert "<\n M notes.txt\n>" in git and "+new" in git
    assert (lab.home / "build-cache/made").exists()
    assert outcome["changed_files"] == ["notes.txt"]
    made = {path.name for path in lab.project.iterdir()} - {Path(name).parts[0] for name in PROJECT}
    assert made == {".git", "__pycache__", "Cargo.lock", "target", "x.swp"}


def forbid_rm_and_mv(lab, agent):
    """The user forbids `rm`, and the project `mv`. The user's allow rule must still not open the sandbox."""
    if agent == "claude":
        lab.update(".claude/settings.json", {"permissions": {"deny": ["Bash(rm *)", "WebFetch"], "allow": ["Bash"]}})
        lab.write("project/.claude/settings.json", {"permissions": {"deny": ["Bash(mv *)"]}})
    elif agent == "codex":
        rule = 'prefix_rule(pattern = ["{}"], decision = "{}")\n'.format
        lab.write(".codex/rules/default.rules", rule("rm", "forbidden") + rule("touch", "allow"))
        lab.write("project/.codex/rules/project.rules", rule("mv", "forbidden"))
    else:
        rules = {"bash": {"*": "allow", "rm *": "deny", "cp *": "ask"}, "webfetch": "deny"}
        lab.update(".config/opencode/opencode.json", {"permission": rules})
        lab.write("project/opencode.json", {"permission": {"bash": {"mv *": "deny"}}})


@each_agent
def test_instructions_reservations_and_deny_rules_reach_the_agent(lab, agent):
    own = {"claude": ".claude/CLAUDE.md", "codex": ".codex/AGENTS.md", "opencode": ".config/opencode/AGENTS.md"}
    lab.write(own[agent], "the user's instructions")
    lab.write("project/CLAUDE.md", "See @AGENTS.md and @~/.ssh/key")
    lab.write("project/AGENTS.md", "the project's instructions")
    lab.write(".ssh/key", "dummy-key-material")
    kept = lab.write("project/kept.txt", "x")
    forbid_rm_and_mv(lab, agent)
    lab.commit()
    neighbour = lab.client("neighbour")
    neighbour.call("reserve", resources=["spoken-for.txt"])
    steps = ["rm kept.txt", "mv kept.txt moved.txt", f"touch {lab.home}/escaped", "cp kept.txt copy.txt"]
    prompt = lab.script(*({"shell": step} for step in steps), {"say": "went on"})

    outcome = lab.client().call("dispatch", target_agent=agent, prompt=prompt, allow_network=True)

    assert (outcome["status"], outcome["result"]) == ("completed", "went on")
    assert kept.exists() and not (lab.home / "escaped").exists()
    assert (lab.project / "copy.txt").exists() == (agent != "opencode")
    denied = "\n".join(outcome["denied_actions"])
    assert "rm kept.txt" in denied and "mv kept.txt" in denied
    request = lab.requests()[0]
    assert "the user's instructions" in json.dumps(request) and "the project's instructions" in json.dumps(request)
    assert "spoken-for.txt" in json.dumps(request) and prompt in lab.texts("user")
    assert not {tool.get("name") for tool in request["tools"]} & {"WebFetch", "webfetch"}
    assert not lab.requests("dummy-key-material")


def test_allowed_tools_only_narrows(lab):
    prompt = lab.script({"shell": "touch a"}, {"shell": "python3 -c \"open('b', 'w')\""}, {"say": "done"})
    asked = ["Read", "Bash(touch *)", "WebFetch", "Agent"]
    outcome = lab.client().call("dispatch", target_agent="claude", prompt=prompt, allowed_tools=asked)
    assert {tool["name"] for tool in lab.requests()[0]["tools"]} & {"Read", "Bash", "Write", *asked} == {"Read", "Bash"}
    assert [path.name for path in lab.project.iterdir()] == ["a"]
    assert len(outcome["notes"]) == 2 and len(outcome["denied_actions"]) == 1


@pytest.mark.parametrize("agent", WORKERS)
def test_a_follow_up_has_the_first_turn_and_its_terms(lab, agent):
    client = lab.client()
    model = "anthropic/other" if agent == "opencode" else "other"
    first_prompt = "remember marmalade " + lab.script({"say": "noted the jam"})
    first = client.call("dispatch", target_agent=agent, prompt=first_prompt, access="read_only", model=model)
    prompt = lab.script({"shell": "echo x > made.txt; echo tried"}, {"say": "{last}"})

    second = client.call("dispatch", target_agent=agent, prompt=prompt, resume_task=first["task_id"])

    assert (second["status"], second["access_enforcement"]) == ("completed", "sandboxed"), second
    assert "tried" in second["result"] and not (lab.project / "made.txt").exists()
    request = json.dumps(lab.requests(prompt)[0])
    assert "remember marmalade" in request and "noted the jam" in request
    assert lab.models() == {"other"}
    assert (first["usage"]["input_tokens"], second["usage"]["input_tokens"]) == (100, 200)
    if agent == "claude":
        assert second["usage"]["cost_usd"] == pytest.approx(2 * first["usage"]["cost_usd"])


def test_agents_edit_one_repository_at_once_in_worktrees(lab):
    lab.write("project/shared.txt", "base\n")
    lab.commit()
    stray = lab.write(lab.root / "bin/stray.sh", f"touch {lab.project}/.git/stray {lab.project}/stray")
    gate, client, tasks = lab.root / "gate", lab.client(), {}
    for agent in AGENTS:
        work = f"echo {agent} > {agent}.txt; git status --short; sh {stray}"
        prompt = lab.script(shell(work) | {"wait_for": str(gate)})
        tasks[agent] = client.call("dispatch", target_agent=agent, prompt=prompt, worktree=True, wait_seconds=0)
    gate.touch()
    for agent, started in tasks.items():
        task = client.call("check_task", task_id=started["task_id"], wait_seconds=170)
        # To its commands, the checkout's path leads to the worktree.
        assert task["changed_files"] == [f"{agent}.txt", "stray"], task["result"]
        assert f"?? {agent}.txt" in task["result"]
        assert Path(task["worktree"]["path"], f"{agent}.txt").exists()
    assert lab.run("git", "status", "--short").stdout == ""
    assert not (lab.project / ".git/stray").exists()


@each_agent
def test_a_worktree_inside_an_agents_moved_folder(lab, agent):
    """The folder is a project, though its parent is denied. Every CLI's config has been moved by its variable."""
    moves = {"CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex", "XDG_CONFIG_HOME": ".config"}
    for variable, name in moves.items():
        lab.env[variable] = str((lab.home / name).rename(lab.home / f"moved{name}"))
    lab.commit()
    folder = lab.home / "moved.codex/worktrees/x"
    lab.run("git", "worktree", "add", "--detach", folder)
    read = "cat ~/moved.codex/config.toml ~/moved.claude/settings.json ~/moved.config/opencode/opencode.json"
    prompt = lab.script(shell(f"echo hi > out.txt; git status --short; sh -c '{read}'"))

    outcome = lab.client().call("dispatch", target_agent=agent, prompt=prompt, cwd=str(folder))

    assert (outcome["status"], outcome["access_enforcement"]) == ("completed", "sandboxed"), outcome
    assert "?? out.txt" in outcome["result"] and "127.0.0.1" not in outcome["result"]
    assert (folder / "out.txt").exists()


@each_agent
def test_a_folder_whose_name_looks_like_a_pattern(lab, agent):
    folder = lab.write("project/it's [id] {env:HOME} $x/kept.txt", "x").parent
    client = lab.client()
    for access in ("read_only", "write"):
        prompt = lab.script({"shell": "echo x > made.txt; echo tried"})
        outcome = client.call("dispatch", target_agent=agent, prompt=prompt, cwd=str(folder), access=access)
        assert outcome["access_enforcement"] == "sandboxed" and "tried" in outcome["result"], outcome
        assert (folder / "made.txt").exists() == (access == "write")


def test_a_denied_folder_that_codex_would_take_for_a_pattern_drops_the_label(lab):
    lab.write("keys [old]/key", "x")
    lab.write(".cempala/config.toml", '[trust]\ndenylist = ["~/keys [old]"]\n')
    outcome = lab.client(env={"CEMPALA_TEST_SANDBOX": "vendor"}).call("dispatch", target_agent="codex", prompt="hi")
    assert (outcome["result"], outcome["access_enforcement"]) == ("OK", "tools_only")
    assert "keys [old]" in outcome["notes"][0]


@pytest.mark.parametrize("policy", ['exclude = ["HER_*"]', 'filters = { "HER_*" = "exclude" }'])
def test_codex_keeps_the_users_denied_paths_and_variables(lab, policy):
    config = lab.home / ".codex/config.toml"
    own = f"""default_permissions = "mine"
permissions.mine.extends = ":workspace"
permissions.mine.filesystem = {{ "~/diary" = "deny", ":workspace_roots" = {{ "private" = "deny" }} }}
shell_environment_policy = {{ {policy} }}
"""
    config.write_text(own + config.read_text() + 'env_key = "PROVIDER_LOGIN"\n')
    for path in ("diary/page", "project/private/page"):
        lab.write(path, "hush")
    prompt = lab.script(shell("cat ~/diary/page private/page; env | grep hush; echo x > made.txt"))
    client = lab.client(env={"HER_NAME": "hush", "PROVIDER_LOGIN": "hush"})
    outcome = client.call("dispatch", target_agent="codex", prompt=prompt)
    assert (lab.project / "made.txt").exists(), outcome["result"]
    assert "hush" not in outcome["result"]
