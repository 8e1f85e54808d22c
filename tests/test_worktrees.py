"""A worktree is ready to work in: its tests run at once, on its own code, and nothing reaches the checkout."""

import re
from pathlib import Path

import pytest

import toolchains
from lab import AGENTS
from lab.home import ROOT

# More than Cempala copies, so that a folder with so many files is shared.
MANY = 600
BACKEND = """import os, zipfile
def build_editable(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/calc-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("calc.pth", os.path.abspath("src"))
        wheel.writestr("calc-1.dist-info/METADATA", "Metadata-Version: 2.1\\nName: calc\\nVersion: 1\\n")
        wheel.writestr("calc-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("calc-1.dist-info/entry_points.txt", "[console_scripts]\\nshow = calc:show\\n")
        wheel.writestr("calc-1.dist-info/RECORD", "")
    return "calc-1-py3-none-any.whl"
"""
# Each project's test fails until WRONG in its code becomes 42.
PYTHON = {
    "python/pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "python/backend.py": BACKEND,
    "python/src/calc.py": "IT = 'WRONG'\ndef show(): print('it is', IT)\n",
    "python/tests/test_calc.py": """import calc, unittest
class Calc(unittest.TestCase):
    def test(self):
        self.assertEqual(calc.IT, "42")
""",
}
NODE = {
    "node/package.json": '{"workspaces": ["packages/*"], "scripts": {"test": "npm test -w app"}}',
    "node/packages/calc/package.json": '{"name": "calc", "version": "1.0.0"}',
    "node/packages/calc/index.js": "module.exports = 'WRONG'\n",
    "node/packages/app/package.json": '{"name": "app", "scripts": {"test": "node --test"}}',
    "node/packages/app/app.test.js": """require("node:test")("agrees", () =>
  require("node:assert").equal(require("calc"), require("answer")));
""",
}
RUST = {
    "rust/Cargo.toml": """[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"
[lib]\ndoctest = false\n[dependencies]\nanswer = "1"\n""",
    "rust/src/lib.rs": '#[test]\nfn agrees() { assert_eq!("WRONG", answer::IT.to_string()); }\n',
}
INSTALL_PYTHON = "cd python && uv venv -q --python /usr/bin/python3 && uv pip install -q --offline -e ."
TEST_PYTHON = "cd python && .venv/bin/python -m unittest discover tests"
TEST_NODE = "cd node && npm test"
TEST_RUST = "cd rust && cargo test --offline"


def shell(command):
    return {"shell": f"exec 2>&1; ({command})"}


def sh(lab, command, **options):
    return lab.run("sh", "-c", command, **options).stdout


def furnish(lab, files):
    for name, text in (files | {".gitignore": "target\nnode_modules\n.venv\n__pycache__\n.env\n*.bin\n"}).items():
        lab.write(lab.project / name, text)


def make_large(lab, folder):
    for number in range(MANY):
        lab.write(lab.project / folder / f"filler/{number}", "x")


def fingerprint(lab):
    return sh(lab, "find . -path ./.git -prune -o -printf '%p %s %T@ %m\\n' | sort; git --no-optional-locks status -s")


@pytest.mark.parametrize("agent", AGENTS)
def test_python_npm_and_cargo_test_the_worktrees_code(lab, agent):
    toolchains.install(lab)
    furnish(lab, PYTHON | NODE | RUST)
    lab.commit()
    sh(lab, INSTALL_PYTHON)
    sh(lab, "cd node && npm install --offline --no-audit answer")
    sh(lab, f"{TEST_RUST} --no-run")
    for folder in ("python/.venv", "node/node_modules", "rust/target"):
        make_large(lab, folder)
    before = fingerprint(lab)
    fix = "sed -i s/WRONG/42/ python/src/calc.py node/packages/calc/index.js rust/src/lib.rs"
    prompt = lab.script(*map(shell, [f"{fix}; {TEST_PYTHON}", "python/.venv/bin/show", TEST_NODE, TEST_RUST]))
    check = " && ".join(f"({test})" for test in (TEST_PYTHON, TEST_NODE, TEST_RUST))

    task = lab.client().call("dispatch", target_agent=agent, prompt=prompt, worktree=True, verify=check)

    python, script, node, rust = lab.texts("result")
    assert "Ran 1 test" in python and "\nOK" in python
    assert "it is 42" in script
    assert "pass 1" in node
    assert "1 passed" in rust and "Compiling calc" in rust and "Compiling answer" not in rust
    assert task["verification"]["status"] == "passed", task["verification"]
    assert task["changed_files"] == ["node/packages/calc/index.js", "python/src/calc.py", "rust/src/lib.rs"]
    assert (task["access_enforcement"], task["denied_actions"]) == ("sandboxed", [])
    assert fingerprint(lab) == before


def test_a_build_in_the_checkout_does_not_pass_for_the_worktrees(lab):
    toolchains.install_rust(lab)
    furnish(lab, {"Cargo.toml": '[package]\nname = "calc"\n', "src/main.rs": 'fn main() { panic!("at first") }'})
    lab.commit()
    sh(lab, "cargo build")
    make_large(lab, "target")
    gate, client = lab.root / "gate", lab.client()
    prompt = lab.script({"say": "done", "wait_for": str(gate)})
    task = client.call(
        "dispatch", target_agent="codex", prompt=prompt, worktree=True, verify="cargo run", retries=0, wait_seconds=0
    )
    lab.write("project/src/main.rs", "fn main() {}")
    sh(lab, "cargo run")
    gate.touch()

    task = client.call("check_task", task_id=task["task_id"], wait_seconds=170)

    assert task["failure"] == "verify" and "at first" in task["verification"]["output"]


@pytest.mark.parametrize("agent", AGENTS)
def test_what_is_shared_can_be_changed_and_stays_so_in_the_worktree_alone(lab, agent):
    furnish(lab, {"kept.txt": "committed\n"})
    lab.commit(lab.write("library/inner.txt", "inner\n").parent)
    sh(lab, "git init -q && git -c protocol.file.allow=always submodule add -q ../library vendor")
    lab.commit()
    lab.write("project/kept.txt", "uncommitted\n")
    lab.write("project/.env", "ignored\n")
    lab.write("project/data.bin", "large\n" + "x" * (20 << 20))
    make_large(lab, "node_modules")
    sh(lab, "git init -q node_modules/x && git -C node_modules/x remote add origin https://me:hush@x.invalid")
    if agent == "codex":
        lab.become_another_user()
    before, client = fingerprint(lab), lab.client()
    spoil = "rm node_modules/filler/1; echo changed | tee node_modules/filler/2 .env data.bin"
    commit = f"cd {lab.project} && echo new > new.txt && git add new.txt && git commit -qm outer"
    commit += " && git -C vendor commit -q --allow-empty -m inner && git status --short"
    look = "cat kept.txt .env vendor/inner.txt node_modules/x/.git/config; head -1 data.bin"
    prompt = lab.script(*map(shell, [look, spoil, commit]), {"say": f"see {lab.project}/new.txt"})

    first = client.call("dispatch", target_agent=agent, prompt=prompt, worktree=True)

    seen, _, status = lab.texts("result")
    assert "uncommitted\nignored\ninner\n" in seen and "large" in seen
    assert "x.invalid" in seen and "hush" not in seen
    assert "M kept.txt\n M vendor" in status and "error" not in status
    worktree = Path(first["worktree"]["path"])
    assert sh(lab, "git log -1 --format=%s; git -C vendor log -1 --format=%s", cwd=worktree) == "outer\ninner\n"
    notes = "\n".join(first["notes"])
    assert f"{lab.project} led to the worktree" in notes
    is_cloned = (worktree / "node_modules/filler").exists()
    assert ('changes to "data.bin" will not be applied' in notes) != is_cloned

    read = {"tool": "Read", "input": {"file_path": f"{worktree}/node_modules/filler/2"}}
    look = "git status --short; git -C vendor log --format=%s; ls node_modules/filler | wc -l; cat data.bin"
    steps = [shell(look), read if agent == "claude" else shell("cat node_modules/filler/2")]
    prompt = lab.script(*steps)
    client.call("dispatch", target_agent=agent, prompt=prompt, resume_task=first["task_id"], access="read_only")

    seen, file = lab.texts("result")[-2:]
    assert f" M vendor\ninner\nstart\n{MANY - 1}\nchanged" in seen and "changed" in file
    assert fingerprint(lab) == before
    assert sh(lab, "git log --format=%s; git -C vendor log --format=%s") == "start\nstart\n"


def test_without_mounts_the_result_names_what_is_lacking_and_the_set_up_command_makes_it(lab):
    toolchains.place(ROOT / ".tools/venv/bin/uv", lab.root / "bin/uv")
    furnish(lab, PYTHON)
    lab.commit()
    sh(lab, INSTALL_PYTHON)
    make_large(lab, "node_modules")
    make_large(lab, "target")
    set_up = f"mkdir node_modules; echo made > node_modules/it; echo made > by-set-up; touch {lab.project}/escaped"
    lab.write(".cempala/config.toml", f'[worktree]\nsetup = "{set_up}"\n')
    prompt = lab.script(shell(f"cat node_modules/it; sed -i s/WRONG/42/ python/src/calc.py; show; {TEST_PYTHON}"))
    toolchains.add_to_path(lab, lab.project / "python/.venv/bin")
    client = lab.client(env={"CEMPALA_TEST_SANDBOX": "landlock"})

    task = client.call("dispatch", target_agent="codex", prompt=prompt, worktree=True)

    assert "made\nit is 42" in task["result"] and "\nOK" in task["result"], task
    assert task["changed_files"] == ["python/src/calc.py"]
    notes = "\n".join(task["notes"])
    is_cloned = Path(task["cwd"], "target/filler").exists()
    assert ('"target" could not be shared' in notes) != is_cloned
    assert "worktree.setup failed with exit code 1" in notes
    assert not (lab.project / "escaped").exists()


def test_best_of_three(lab):
    lab.write("project/check.sh", "test -s made.txt")
    lab.commit()
    prompt = lab.script(shell("git branch --show-current > made.txt"), {"say": "made it"})

    shown = lab.cempala("run", ",".join(AGENTS), "--verify", "sh check.sh", prompt).stdout

    for agent in AGENTS:
        assert re.search(rf"^\w{{8}}  {agent} +completed +passed +1 added, \+1 -0 ", shown, re.MULTILINE), shown
    commands = re.search(r"^Keep codex: +(cempala apply (\w+).*)", shown, re.MULTILINE)
    sh(lab, commands[1].replace("cempala", str(lab.binary)))
    assert sh(lab, "cat made.txt; git branch; ls ~/.cempala-worktrees") == f"cempala/{commands[2]}\n* main\n"
