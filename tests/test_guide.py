"""docs/guide.md shows what its commands really print. To write its output anew:

UPDATE_DOCS=1 scripts/checks/agents.sh tests/test_guide.py
"""

import os
import re

from lab.guide import COLOUR, GUIDE, new_reader, steps

TIME = r"\b(\d+(\.\d)?(ms|s|m))+\b"
TOKENS = r"\b\d+(?= in\b| out\b| tokens\b)"
PRICE = r"<?\$\d+\.\d\d"


def steady(command, output):
    """The lines without what differs from run to run, which also moves a table's columns."""
    lines = [" ".join(line.split()) for line in re.sub(f"{TIME}|{TOKENS}|{PRICE}", "N", output).splitlines()]
    # It lists tasks by when they ended, and three of them ran at once.
    return sorted(lines) if command == "cempala status" else lines


def test_the_guide_shows_what_its_commands_print(lab):
    guide = GUIDE.read_text()
    with new_reader(lab, guide) as reader:
        printed = [(step, COLOUR.sub("", reader.follow(step))) for step in steps(guide)]
    shown = [(step, output) for step, output in printed if step.output]
    assert len(shown) == len(re.findall(r"^(\$|\w+>) ", guide, re.MULTILINE)) > 0

    # The scripted agents would say the same whatever their tools had given them.
    assert lab.requests("Cempala refused"), "the reservation stopped no edit"
    assert lab.requests("Germany,19"), "--readable-folders let nothing be read"

    if os.environ.get("UPDATE_DOCS"):
        for step, output in reversed(shown):
            guide = guide[: step.output.start] + output + guide[step.output.stop :]
        GUIDE.write_text(guide)
        return
    for step, output in shown:
        assert steady(step.typed, output) == steady(step.typed, guide[step.output]), f"{step.typed}\n{__doc__}"
