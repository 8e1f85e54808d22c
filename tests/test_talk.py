"""Sessions of the real CLIs talk, with the hooks that `cempala install --hooks` gives them."""

import contextlib
import json
import sqlite3

import pytest

from lab import AGENTS, wait_until
from lab.model import conversation
from lab.terminal import Terminal

NOTICE = "This notice is automatic"
ALLOW_TOOLS = {
    "claude": ["--permission-mode", "acceptEdits", "--allowedTools", "mcp__cempala"],
    "codex": [],
    "opencode": [],
}
READY = {"claude": "Claude Code v", "codex": "Ask Codex", "opencode": "Ask anything"}
MESSAGE_ID = r"message_id\W+([0-9a-f-]{36})"


@pytest.fixture
def worktree(lab):
    """A second checkout of the project, in a home with Cempala and its hooks."""
    lab.commit()
    lab.run("git", "worktree", "add", "-q", lab.home / "second")
    trusted = {str(folder): {"hasTrustDialogAccepted": True} for folder in (lab.project, lab.home / "second")}
    # Claude Code hides a tool until the model has searched for it, which a script does not do.
    settings = json.loads((lab.home / ".claude/settings.json").read_text())
    lab.update(".claude/settings.json", {"env": settings["env"] | {"ENABLE_TOOL_SEARCH": "false"}})
    lab.write(".claude.json", {"hasCompletedOnboarding": True, "projects": trusted})
    # As after a first start with a network: OpenCode otherwise waits for npm before it loads a plugin.
    (lab.home / ".config/opencode/node_modules").mkdir()
    lab.write(".config/opencode/package-lock.json", {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}})
    assert json.loads(lab.cempala("install", "--hooks", "--json").stdout)["data"]["complete"]
    return lab.home / "second"


class Session:
    """An interactive session, whose user has agreed to what it asked."""

    def __init__(self, lab, agent, folder, *arguments, is_first=True):
        self.lab = lab
        self.terminal = Terminal(lab, agent, *ALLOW_TOOLS[agent], *arguments, cwd=folder)
        if agent == "codex" and is_first:
            self.terminal.choose("1. Trust and continue")
            self.terminal.choose("2. Trust all and continue")
        self.terminal.wait_for(READY[agent])

    def turn(self, *steps):
        """Plays the steps, and returns the prompt that did."""
        prompt = self.lab.script()
        self.script = self.lab.root / "scripts" / f"{prompt.removeprefix('@script:')}.json"
        ending = f"{self.script.stem} is over"
        self.script.write_text(json.dumps([*steps, {"say": ending}]))
        # A line that ends in a word with @ would open a file picker.
        self.terminal.submit(f"{prompt} please")
        self.terminal.wait_for(ending)
        return prompt

    def will_answer(self, text, after_results=0):
        """A wake names no script, so the model goes on with the last one from its number of tool results."""
        reply = {"tool": "send_message", "find": MESSAGE_ID, "input": {"reply_to": "{found}", "content": text}}
        self.script.write_text(json.dumps([*[{}] * after_results, reply, {"say": "answered"}]))


def sessions(peer, agent):
    return [session["session_id"] for session in peer.call("status")["sessions"] if session["agent"] == agent]


def query(lab, sql):
    with contextlib.closing(sqlite3.connect(lab.home / ".cempala/cempala.db")) as notebook:
        return notebook.execute(sql).fetchone()[0]


def wait_until_idle(lab, count=1):
    wait_until(lambda: query(lab, "SELECT count(waiter) FROM sessions") == count)


def wakes_counted(lab):
    return query(lab, "SELECT sum(wakes) FROM sessions")


def waiters(lab):
    return lab.run("ps", "-o", "args=", "-p", ",".join(map(str, lab.pids())), check=False).stdout.count(" idle")


def turns(lab, prompt):
    """The requests of the conversation itself, without those for its title."""
    return [request for request in lab.requests(prompt) if request.get("tools")]


def results(lab, prompt):
    return [text for kind, text in conversation(turns(lab, prompt)[-1]) if kind == "result"]


def reserve(file):
    return {"tool": "reserve", "input": {"resources": [file]}}


def ask(peer, to, **more):
    """How the recipient learns of a question, and its answer."""
    asked = peer.call("send_message", to_agent=to, kind="question", content="which port?", **more)
    return asked["recipients"][0]["learns"], asked.get("answer", {}).get("content")


def edit(agent, file):
    if agent == "codex":
        return {"shell": f"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {file}\n+edited\n*** End Patch\nEOF"}
    if agent == "claude":
        return {"tool": "Write", "input": {"file_path": str(file), "content": "edited\n"}}
    return {"tool": "write", "input": {"filePath": str(file), "content": "edited\n"}}


@pytest.mark.parametrize("agent", AGENTS)
def test_a_session_in_a_terminal(lab, worktree, agent):
    session = Session(lab, agent, worktree)
    assert "From Cempala" not in json.dumps(turns(lab, session.turn())), "a session that is alone is told nothing"

    peer = lab.client("neighbour")
    holder = peer.call("status")["you"]["session_id"]
    peer.call("reserve", resources=["theirs.txt"], reason="renaming")
    note = peer.call("send_message", to_agent=agent, content="the schema is frozen")
    assert [to["learns"] for to in note["recipients"]] == ["next_turn"]

    prompt = session.turn(reserve("own.txt"), edit(agent, worktree / "theirs.txt"), edit(agent, worktree / "own.txt"))
    assert "the schema is frozen" in json.dumps(turns(lab, prompt)[0])
    assert peer.call("check_messages", message_id=note["message_id"])[0]["receipt"] == "offered"
    refusal = results(lab, prompt)[1]
    assert "Cempala refused" in refusal and holder in refusal and "renaming" in refusal
    assert not (worktree / "theirs.txt").exists()
    assert (worktree / "own.txt").read_text() == "edited\n"

    # Twice, as each wake has to leave the session ready for the next, and count towards the cap.
    wait_until_idle(lab)
    for number, answer in enumerate(["port 8080", "port 9090"], 1):
        session.will_answer(answer, after_results=2 + number)
        assert ask(peer, agent, wait_seconds=90) == ("wake", answer)
        wait_until_idle(lab)
        assert wakes_counted(lab) == number

    assert turns(lab, NOTICE)
    session.turn()
    assert wakes_counted(lab) == 0

    session.terminal.submit("/exit")
    wait_until(lambda: not sessions(peer, agent), timeout=30)
    peer.call("reserve", resources=["own.txt"])
    if agent != "codex":
        wait_until(lambda: not waiters(lab))


@pytest.mark.parametrize("option", ["--profile", "--model"])
def test_codex_is_woken_though_an_options_value_spells_a_command(lab, worktree, option):
    lab.write(".codex/review.config.toml", 'model_reasoning_effort = "high"\n')
    codex = Session(lab, "codex", worktree, option, "review")
    codex.turn()
    codex.will_answer("port 8080")
    wait_until_idle(lab)
    assert ask(lab.client("neighbour"), "codex", wait_seconds=90) == ("wake", "port 8080")


def test_claude_asks_an_open_codex_session_in_another_worktree(lab, worktree):
    codex = Session(lab, "codex", worktree)
    codex.turn()
    codex.will_answer("port 8080")
    wait_until_idle(lab)
    question = {"to_agent": "codex", "kind": "question", "content": "which port?", "wait_seconds": 120}
    prompt = lab.script({"tool": "send_message", "input": question}, {"say": "{last}"})
    printed = lab.run("claude", "-p", *ALLOW_TOOLS["claude"], stdin=prompt).stdout
    answer = json.loads(printed)["data"]["answer"]
    assert (answer["from_agent"], answer["content"]) == ("codex", "port 8080")

    # The user has now trusted Codex's hooks, so a worker runs them too.
    lab.client("neighbour").call("reserve", resources=["theirs.txt"])
    starter = lab.client("starter")
    starter.call("reserve", resources=["own.txt"])
    prompt = lab.script(*(edit("codex", lab.project / name) for name in ("own.txt", "theirs.txt")))
    assert "Cempala refused" in starter.call("dispatch", target_agent="codex", prompt=prompt)["result"]
    assert [file.name for file in lab.project.glob("*.txt")] == ["own.txt"]


def test_a_handoff_is_found_by_a_new_session_of_another_agent(lab, worktree):
    handoff = {"goal": "port the parser", "remaining": ["the error messages"]}
    lab.run("claude", "-p", *ALLOW_TOOLS["claude"], stdin=lab.script({"tool": "hand_off", "input": handoff}))

    prompt = lab.script({"say": "on it"})
    lab.run("opencode", "run", "--title", "lab", stdin=prompt, cwd=worktree)
    assert "the error messages" in json.dumps(turns(lab, prompt)[0])

    # Nobody has trusted Codex's hooks here, so it has only the tool.
    prompt = lab.script({"tool": "status"}, {"say": "{last}"})
    assert "the error messages" in lab.ask("codex", prompt, cwd=worktree)
    assert "From Cempala" not in json.dumps(turns(lab, prompt))
    assert not waiters(lab)


def test_claude_is_the_same_session_after_clear(lab, worktree):
    claude, peer = Session(lab, "claude", worktree), lab.client("neighbour")
    wait_until_idle(lab)
    assert ask(peer, "claude")[0] == "wake", "even before its first prompt"
    wait_until(lambda: turns(lab, "which port?"))
    wait_until_idle(lab)
    claude.turn(reserve("own.txt"))
    claude.terminal.submit("/clear")
    wait_until(lambda: "is over" not in claude.terminal.screen())
    claude.turn(edit("claude", worktree / "own.txt"))
    assert (worktree / "own.txt").exists()
    wait_until_idle(lab)
    wait_until(lambda: waiters(lab) == 1)
    peer.close()
    assert json.loads(lab.cempala("status", "--json").stdout)["data"]["protection"] == "guarded"


def test_a_codex_session_is_present_and_woken_only_while_a_terminal_shows_it(lab, worktree):
    peer = lab.client("neighbour")
    first = Session(lab, "codex", worktree)
    first.turn(reserve("first.txt"))
    second = Session(lab, "codex", worktree, is_first=False)
    wait_until(lambda: len(sessions(peer, "codex")) == 2)
    prompt = second.turn(reserve("second.txt"), edit("codex", worktree / "first.txt"))
    first_id, second_id = sessions(peer, "codex")
    assert first_id in results(lab, prompt)[1]
    wait_until_idle(lab, 2)

    thread = query(lab, f"SELECT conversation FROM sessions WHERE id = '{second_id}'")
    second.terminal.close()
    wait_until(lambda: sessions(peer, "codex") == [first_id], timeout=20)
    assert [held["resource"] for held in peer.call("status")["reservations"]] == ["first.txt"]

    first.terminal.submit("/new")
    first.terminal.choose("1. Use current Git worktree")
    wait_until(lambda: len(sessions(peer, "codex")) == 2)
    assert ask(peer, first_id) == ("next_turn", None)

    resumed = Session(lab, "codex", worktree, "resume", thread, is_first=False)
    resumed.turn()
    assert not turns(lab, NOTICE)
    resumed.will_answer("port 8080")
    resumed_id = wait_until(
        lambda: query(lab, f"SELECT max(id) FROM sessions WHERE conversation = '{thread}' AND waiter IS NOT NULL")
    )
    assert ask(peer, resumed_id, wait_seconds=90) == ("wake", "port 8080")
