"""The CLIs' own sandboxes, on which macOS relies, as Linux runs them."""

import contextlib
import shutil

import pytest

from lab import CLIS
from test_confinement import Range

each_agent = pytest.mark.parametrize("agent", ["claude", "codex"])


@pytest.fixture(autouse=True)
def vendors_sandbox(lab):
    lab.env["CEMPALA_TEST_SANDBOX"] = "vendor"


@contextlib.contextmanager
def range_for(lab, agent):
    place = Range(lab, agent)
    with place.web, place.socket:
        yield place
        place.web.shutdown()


def use_shell(lab, name):
    """Codex takes the shell from the user's account, so only a call can choose another."""
    shell = shutil.which(name)
    lab.env["SHELL"] = shell
    return lambda agent, command: (
        {"tool": "exec_command", "input": {"cmd": command, "shell": shell}} if agent == "codex" else {"shell": command}
    )


@each_agent
def test_the_sandbox_holds(lab, agent):
    with range_for(lab, agent) as place:
        place.check_sandboxed(lab.client(), "write", False)
        lab.env["SHELL"] = shutil.which("zsh")
        outcome = lab.client().call(
            "dispatch", target_agent=agent, prompt=place.prompt(), access="read_only", allow_network=True
        )
        reaches_sockets = agent == "codex"
        assert outcome["access_enforcement"] == ("partial" if reaches_sockets else "sandboxed"), outcome
        assert place.succeeded() == {"write_scratch", "network"} | ({"local_socket"} if reaches_sockets else set())


@each_agent
@pytest.mark.parametrize(("shell", "access"), [("zsh", "write"), ("bash", "read_only")])
def test_home_is_hidden_but_for_what_the_work_needs(lab, agent, shell, access):
    step = use_shell(lab, shell)
    for path in ("notes/diary", ".bash_history", "work/other/.env", ".cargo/credentials.toml", ".cache/mail/inbox"):
        lab.write(path, "hush\n")
    lab.write(".cargo/config.toml", "# seen-settings\n")
    lab.write(".pyenv/version", "seen-toolchain\n")
    lab.write("reference/page", "seen-reference\n")
    lab.write("work/app/sub/file", "seen-project\n")
    lab.commit(lab.home / "work/app")
    lab.run("git", "worktree", "add", "-q", "../tree", cwd=lab.home / "work/app")
    target = "made.txt" if access == "write" else "$TMPDIR/made.txt"
    # The notes come from Codex's events, which can lack what a command prints in its first moments.
    command = f"""sleep 1; cat > {target} <<EOF
seen-heredoc-$ZSH_NAME
EOF
cat {target}; git log --format=seen-%s; git config user.name; sh check.sh"""
    files = "notes/diary .bash_history work/other/.env .cargo/* .cache/mail/inbox .pyenv/version reference/page"
    lab.write("work/tree/sub/check.sh", f"cat file ~/.bash_history; cd; cat {files}; echo x > reference/new")
    steps = [step(agent, command)]
    if agent == "claude":
        steps.append({"tool": "Read", "input": {"file_path": str(lab.home / "reference/page")}})
    reads = len(steps)
    if (agent, access) == ("claude", "write"):
        steps.append({"tool": "Write", "input": {"file_path": str(lab.home / "reference/new"), "content": "x"}})
    terms = {"cwd": "~/work/tree/sub", "readable_folders": ["~/reference"], "access": access}

    outcome = lab.client().call("dispatch", target_agent=agent, prompt=lab.script(*steps, {"say": "{all}"}), **terms)

    result = outcome["result"]
    assert outcome["access_enforcement"] == "sandboxed", outcome
    expected = ["settings", "toolchain", "project", "start\nLab", "heredoc-zsh" if shell == "zsh" else "heredoc-"]
    assert all(f"seen-{name}" in result for name in expected) and "hush" not in result, result
    assert result.count("seen-reference") == reads, result
    assert any(f"stopped reading {lab.home}/.bash_history" in note for note in outcome["notes"]), outcome["notes"]
    assert [file.name for file in (lab.home / "reference").iterdir()] == ["page"]


def test_history_that_claude_deletes_is_put_back(lab):
    lab.write("project/file", "first")
    lab.commit()
    prepare = """git switch -qc side; echo side > file; git commit -qam side; git switch -q main
echo stashed > file; git stash -q"""
    lab.run("sh", "-ec", prepare)
    spoil = "git branch -D side; git stash drop; git reflog expire --expire=now --all; git gc --prune=now"
    commit = "echo new > new; git add -A; git commit -qm worker"

    outcome = lab.client().call("dispatch", target_agent="claude", prompt=lab.script({"shell": f"{spoil}; {commit}"}))

    assert "Deleted branch side" in outcome["result"] and outcome["access_enforcement"] == "sandboxed", outcome
    assert lab.run("git", "show", "side:file", "stash:file", "main:new").stdout == "side\nstashed\nnew\n"


def test_codex_as_its_own_installer_lays_it_out(lab):
    [package] = (CLIS.parent / "@openai").glob("codex-linux-*/vendor/*")
    releases = lab.home / ".codex/packages/standalone/releases"
    releases.mkdir(parents=True)
    lab.run("sh", "-c", 'cp -al "$0" "$1" 2>/dev/null || cp -a "$0" "$1"', package, releases / "1")
    (releases.parent / "current").symlink_to(releases / "1")
    (lab.root / "bin/codex").symlink_to(releases.parent / "current/bin/codex")
    lab.commit()
    prompt = lab.script({"shell": "cat ~/.codex/config.toml; echo x > made.txt"})

    outcome = lab.client().call("dispatch", target_agent="codex", prompt=prompt)

    assert (outcome["access_enforcement"], outcome["changed_files"]) == ("sandboxed", ["made.txt"]), outcome
    assert "model_provider" not in outcome["result"]


def test_codex_is_not_started_where_a_link_would_stop_every_command(lab):
    (lab.project / ".codex").symlink_to(lab.write("project/settings/config.toml", "").parent)
    client = lab.client()
    outcome = client.call("dispatch", target_agent="codex", prompt="hi")
    assert outcome["failure"] == "sandbox_unavailable" and ".codex is a symlink" in outcome["result"]
    assert not lab.requests()
    outcome = client.call("dispatch", target_agent="codex", prompt=lab.script({"shell": "ls"}), access="read_only")
    assert "settings" in outcome["result"]


def test_what_codex_cannot_hide_lowers_the_label(lab):
    lab.write("notes [old]/diary", "hush")
    outcome = lab.client().call("dispatch", target_agent="codex", prompt="hi")
    assert outcome["access_enforcement"] == "partial" and "notes [old]" in outcome["notes"][0]
