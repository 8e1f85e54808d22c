"""What the agents say and do in docs/guide.md."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from . import model
from .client import Json
from .home import Lab

BOUNDARY = {
    "severity": "major",
    "title": "An order of exactly 50.00 now pays shipping",
    "file": "cart.py",
    "line": 14,
    "detail": "Shipping is free from FREE_FROM, and > leaves that amount out.",
    "repro": "python3 -c 'import cart; assert cart.shipping([(5000, 1)]) == 0'",
}
MISTAKEN = {
    "severity": "minor",
    "title": "An empty cart now crashes",
    "file": "cart.py",
    "line": 18,
    "detail": "total() has no case for an empty list.",
    "repro": "python3 -c 'import cart; cart.total([])'",
}
REVIEW = {"summary": "The change moves the limit for free shipping.", "findings": [BOUNDARY, MISTAKEN]}
ADD_PERCENT = "s/def total(items: Items)/def total(items: Items, percent_off: int = 0)/"
TAKE_PERCENT = r"s|return subtotal(items) +|return subtotal(items) * (100 - percent_off) // 100 +|"
PERCENT_TEST = """
    def test_a_discount_leaves_shipping_alone(self):
        self.assertEqual(cart.total([(1000, 2)], 10), 1800 + cart.SHIPPING)
"""
QUESTION = {"to_agent": "codex", "kind": "question", "content": "May I rename subtotal() in cart.py?"}
ANSWER = {"reply_to": "{found}", "content": "Not yet: I am adding tax to it."}


def edit_cart(*expressions: str) -> Json:
    return {"shell": f"sed -i '{'; '.join(expressions)}' cart.py"}


def scripts(shop: Path) -> dict[str, dict[str, list[Json]]]:
    """For each agent: some words of a prompt, and the steps that they set off."""
    cart = {"file_path": str(shop / "cart.py")}
    return {
        "claude": {
            "take a percent off": [
                edit_cart("s/def total(items: Items)/def total(items: Items, percent_off: int)/", TAKE_PERCENT),
                {"say": "total() now takes percent_off."},
            ],
            "TypeError": [{"say": "Each caller of total() has to pass percent_off."}],
            "Rename subtotal": [
                {"tool": "Read", "input": cart},
                {"tool": "Edit", "input": cart | {"old_string": "subtotal", "new_string": "net", "replace_all": True}},
                {"tool": "send_message", "input": QUESTION | {"wait_seconds": 120}},
                {"say": "Codex has reserved cart.py and asks us to wait, so I have changed nothing."},
            ],
        },
        "codex": {
            "+    return 0 if subtotal(items) > FREE_FROM": [{"say": json.dumps(REVIEW)}],
            "on an empty cart": [
                edit_cart("s/return 0 if subtotal/return 0 if not subtotal(items) or subtotal/"),
                {"say": "An empty cart now ships free."},
            ],
            "FAIL: test_a_free_sample": [
                edit_cart("s/if not subtotal(items) or/if not items or/"),
                {"say": "An empty cart now ships free. A cart of free samples still pays."},
            ],
            "take a percent off": [
                edit_cart(ADD_PERCENT, TAKE_PERCENT),
                {"shell": f"printf %s '{PERCENT_TEST}' >> test_cart.py"},
                {"say": "Added percent_off, which leaves shipping alone, and a test."},
            ],
            "Reserve cart.py": [
                {"tool": "reserve", "input": {"resources": ["cart.py"], "reason": "adding tax"}},
                {"say": "I have reserved cart.py."},
            ],
            "This notice is automatic": [
                {"tool": "check_messages"},
                {"tool": "send_message", "find": r"message_id\W+([0-9a-f-]{36})", "input": ANSWER},
                {"say": "I have asked Claude Code to wait."},
            ],
            "Look up Germany": [{"shell": "cat ~/rates/vat.csv"}, {"say": "I cannot find ~/rates/vat.csv."}],
            "Try again": [{"shell": "cat ~/rates/vat.csv"}, {"say": "The rate for Germany is 19%."}],
        },
        "opencode": {"take a percent off": [edit_cart(ADD_PERCENT, TAKE_PERCENT), {"say": "Added the discount."}]},
    }


def sender(request: Json) -> str | None:
    """Each CLI has its own name for its shell tool. A request with no tools asks for a title, or the like."""
    agents = {"Bash": "claude", "exec_command": "codex", "bash": "opencode"}
    return next((agents[tool["name"]] for tool in model.offered_tools(request) if tool["name"] in agents), None)


@contextlib.contextmanager
def scripted_agents(lab: Lab, shop: Path) -> Iterator[dict[str, list[str]]]:
    """The guide's prompts name no script, so the model adds the names. Yields what each agent has said so far."""
    cues = {
        agent: {words: lab.script(*steps) for words, steps in turns.items()} for agent, turns in scripts(shop).items()
    }
    answers: dict[str, list[str]] = {agent: [] for agent in cues}
    next_step = model.next_step

    def next_step_by_cue(request: Json, folder: Path) -> Json:
        agent = sender(request)
        if agent is None:
            return next_step(request, folder)
        text = json.dumps(request)
        for words, name in cues[agent].items():
            text = text.replace(words, f"{name} ")
        step = next_step(json.loads(text), folder)
        answers[agent] += step.get("say", [])
        return step

    with mock.patch.object(model, "next_step", next_step_by_cue):
        yield answers
