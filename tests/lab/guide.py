"""Follows docs/guide.md as its reader would, in real terminals.

Each line of an `sh` block is a command that must succeed. In a `console` block, `$ ` starts a command and `codex> ` or
`claude> ` a prompt for an open session, and the lines below are its output.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .guide_agents import scripted_agents
from .home import AGENTS, CLIS, ROOT, Lab, wait_until
from .terminal import Terminal

GUIDE = ROOT / "docs/guide.md"
COLUMNS = 100
BLOCK = re.compile(r"^```(sh|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
ENTRY = re.compile(r"^(\$|codex>|claude>) (.*)\n((?:(?!\$ |codex> |claude> ).*\n)*)", re.MULTILINE)
COLOUR = re.compile(r"\x1b\[([\d;]*)m")
# Of a task or a message, but not of a blob in a patch; or of a session. A colour's code can come just before one.
ID = re.compile(r"(?<![0-9a-f.])[0-9a-f]{8}\b(?!\.\.)|(?<=@)[0-9a-f]{6}\b")


@dataclass
class Step:
    prompt: str
    typed: str
    # The place of its output in the guide's text, if the guide shows it.
    output: slice | None


def steps(guide: str) -> Iterator[Step]:
    for block in BLOCK.finditer(guide):
        if block[1] == "sh":
            yield from (Step("$", line, None) for line in block[2].splitlines())
        else:
            entries = ENTRY.finditer(guide, *block.span(2))
            yield from (Step(entry[1], entry[2], slice(*entry.span(3))) for entry in entries)


class Ids:
    """Pairs the guide's ids with those of this run, in the order in which they first appear."""

    def __init__(self, guide: str) -> None:
        self._unpaired = list(dict.fromkeys(ID.findall(guide)))
        self._in_guide: dict[str, str] = {}

    def as_in_guide(self, output: str) -> str:
        for found in ID.findall(output):
            if found not in self._in_guide:
                self._in_guide[found] = self._unpaired.pop(0) if self._unpaired else found
        return ID.sub(lambda found: self._in_guide[found[0]], output)

    def as_in_run(self, command: str) -> str:
        in_run = {shown: real for real, shown in self._in_guide.items()}
        return ID.sub(lambda shown: in_run[shown[0]], command)


class Shell(Terminal):
    """An interactive bash in Cempala's checkout."""

    def __init__(self, lab: Lab) -> None:
        self._exit_codes = lab.root / "exit-codes"
        self._exit_codes.touch()
        start_up = lab.write(lab.root / "bashrc", f"PS1='$ '\nPROMPT_COMMAND='echo $? >> {self._exit_codes}'\n")
        super().__init__(lab, "PAGER=cat", "bash", "--rcfile", str(start_up), cwd=ROOT)
        self._tmux("resize-window", "-t", self._name, "-x", str(COLUMNS), "-y", "200")
        wait_until(self._exit_codes.read_text)

    def run(self, command: str) -> tuple[int, str]:
        """The exit code, and the output as it is left on the screen, with its colours."""
        self.press("C-l")
        wait_until(lambda: self.screen().strip() == "$")
        self._exit_codes.write_text("")
        self.press("-l", f"{command}\n")
        exit_code = int(wait_until(self._exit_codes.read_text, timeout=180))
        wait_until(lambda: self.screen().rstrip().endswith("\n$"))
        lines = self._tmux("capture-pane", "-p", "-e", "-J", "-t", self._name).rstrip().splitlines()
        return exit_code, "".join(f"{line.rstrip()}\n" for line in lines[1:-1])


class Reader:
    """Someone who has the three agents and a checkout of Cempala, and types what the guide says."""

    def __init__(self, lab: Lab, guide: str, answers: dict[str, list[str]]) -> None:
        self._lab = lab
        self._ids = Ids(guide)
        self._answers = answers
        self._sessions: dict[str, Terminal] = {}
        self._shell = Shell(lab)

    def follow(self, step: Step) -> str:
        """Returns the step's output, with its colours, and with ids and home named as in the guide."""
        if step.prompt != "$":
            return self._ask(step.prompt.removesuffix(">"), step.typed)
        exit_code, output = self._shell.run(self._ids.as_in_run(step.typed))
        assert exit_code == 0, f"`{step.typed}` exited with {exit_code}:\n{output}"
        if step.output is None:
            return output
        return self._ids.as_in_guide(output.replace(str(self._lab.home), "/home/you"))

    def _ask(self, agent: str, prompt: str) -> str:
        if agent not in self._sessions:
            self._sessions[agent] = self._open(agent)
        self._answers[agent].clear()
        self._sessions[agent].submit(prompt)
        answer = wait_until(lambda: self._answers[agent])[0]
        self._sessions[agent].wait_for(answer)
        return f"{answer}\n"

    def _open(self, agent: str) -> Terminal:
        session = Terminal(self._lab, agent, cwd=self._lab.home / "shop")
        if agent == "codex":
            session.choose("1. Trust and continue")
            session.choose("2. Trust all and continue")
        session.wait_for({"claude": "Claude Code v", "codex": "Ask Codex"}[agent])
        return session


def furnish(lab: Lab) -> None:
    """Leaves the guide's three agents on the PATH, each as it is after its first start."""
    for agent in AGENTS:
        (lab.root / "bin" / agent).symlink_to((CLIS / agent).resolve())
    lab.env["PATH"] = lab.env["PATH"].replace(f"{CLIS}:", "")
    trusted = {str(lab.home / "shop"): {"hasTrustDialogAccepted": True}}
    lab.write(".claude.json", {"hasCompletedOnboarding": True, "projects": trusted})
    # Claude Code hides a tool until the model has searched for it, which a script does not do.
    settings = json.loads((lab.home / ".claude/settings.json").read_text())
    lab.update(".claude/settings.json", {"env": settings["env"] | {"ENABLE_TOOL_SEARCH": "false"}})
    # The one step that is not real: `cargo install --root FOLDER` takes the binary under test, and builds nothing.
    lab.stand_in("cargo", f'#!/bin/bash\ncp "{lab.binary}" "${{@: -1}}/bin/cempala"\n')


@contextlib.contextmanager
def new_reader(lab: Lab, guide: str) -> Iterator[Reader]:
    furnish(lab)
    with scripted_agents(lab, lab.home / "shop") as answers:
        yield Reader(lab, guide, answers)
