"""Draws docs/session.svg, the README's picture, from a real run of the guide. scripts/picture.sh runs it."""

import contextlib
import re
from collections.abc import Iterator
from html import escape

from .guide import COLOUR, COLUMNS, GUIDE, new_reader, steps
from .home import ROOT, Lab

PICTURE = ROOT / "docs/session.svg"
SHOWN = ("cempala run", "cempala undo")
CELL_WIDTH, LINE_HEIGHT, MARGIN = 8.4, 20, 20
# The terminal's codes for bold, dim and the colours that Cempala uses.
STYLE = """
text { font: 14px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; fill: #e6edf3 }
.s1 { font-weight: bold } .s2 { fill: #8b949e }
.s31 { fill: #ff7b72 } .s32 { fill: #56d364 } .s33 { fill: #e3b341 } .s36 { fill: #56d4dd }
"""


def session(lab: Lab) -> str:
    """Follows the guide up to its first undo, and keeps the commands that the picture shows."""
    guide = GUIDE.read_text()
    shown = []
    with new_reader(lab, guide) as reader:
        for step in steps(guide):
            output = reader.follow(step)
            if step.typed.startswith(SHOWN):
                shown.append(f"\x1b[0;36m$ \x1b[0;1m{step.typed}\x1b[0m\n{output}")
            if step.typed.startswith(SHOWN[-1]):
                break
    return "\n".join(shown)


def words(screen: str) -> Iterator[str]:
    """Each word is placed in its own cells, so that columns line up in any font."""
    codes: list[str] = []
    for row, line in enumerate(screen.splitlines(), 1):
        column = 0
        for index, part in enumerate(COLOUR.split(line)):
            if index % 2:
                codes = after(codes, part)
                continue
            classes = " ".join(f"s{code}" for code in codes)
            for word in re.finditer(r"\S+", part):
                x, y = MARGIN + (column + word.start()) * CELL_WIDTH, MARGIN + row * LINE_HEIGHT - 5
                yield f'<text x="{x:.1f}" y="{y}" class="{classes}">{escape(word[0])}</text>'
            column += len(part)


def after(codes: list[str], sequence: str) -> list[str]:
    """The codes in force after an escape sequence: 0 ends them all, and 39 the colour."""
    for code in sequence.split(";"):
        if code in ("", "0"):
            codes = []
        elif code == "39":
            codes = [kept for kept in codes if not kept.startswith("3")]
        else:
            codes = [*codes, code]
    return codes


def draw(screen: str) -> str:
    width = round(COLUMNS * CELL_WIDTH + 2 * MARGIN)
    height = len(screen.splitlines()) * LINE_HEIGHT + 2 * MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">',
        f"<style>{STYLE}</style>",
        f'<rect width="{width}" height="{height}" rx="8" fill="#0d1117"/>',
        *words(screen),
        "</svg>\n",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    with contextlib.closing(Lab()) as made:
        PICTURE.write_text(draw(session(made)))
