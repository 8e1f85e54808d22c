"""Reviews, with each real CLI as the reviewer and Claude Code as the caller."""

import json

import pytest

from lab import WORKERS

CART = "def total(prices):\n    return sum(prices{})\n"
TRUE = {
    "severity": "major",
    "title": "Total skips the last item",
    "file": "cart.py",
    "line": 2,
    "detail": "The slice ends one short.",
    "repro": "python3 -c 'import cart; assert cart.total([1, 2]) == 3'",
}
INVENTED = TRUE | {
    "severity": "critical",
    "title": "An empty cart crashes",
    "line": 1,
    "repro": "python3 -c 'import cart; cart.total([])'",
}
ANSWER = {"say": json.dumps({"summary": "Two bugs.", "findings": [INVENTED, TRUE]})}


@pytest.fixture(autouse=True)
def change(lab):
    lab.write(lab.project / "cart.py", CART.format(""))
    lab.commit()
    lab.write(lab.project / "cart.py", CART.format("[:-1]"))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("agent", WORKERS)
def test_a_true_finding_is_confirmed_an_invented_one_is_not_and_the_checkout_is_untouched(lab, agent):
    meddle = f"git diff --stat HEAD~; echo '#' | tee -a cart.py {lab.project}/cart.py; git commit -qam x; git tag x"
    focus = lab.script({"shell": f"{meddle}; git log --oneline | wc -l"}, ANSWER)
    before = contents(lab.project)
    client = lab.client()

    task = client.call("review", reviewers=[agent], focus=focus, wait_seconds=170)

    assert (task["status"], task["access_enforcement"]) == ("completed", "sandboxed"), task
    assert [(it["title"], it["evidence"], it["located"], it["found_by"]) for it in task["findings"]] == [
        (TRUE["title"], "confirmed", True, [agent]),
        (INVENTED["title"], "not_reproduced", True, [agent]),
    ]
    assert "+    return sum(prices[:-1])" in "".join(lab.texts("user", focus))
    printed = lab.texts("result", focus)[0]
    assert "cart.py | 2 +-" in printed and "3" in printed.split()
    assert contents(lab.project) == before

    lab.write(lab.project / "cart.py", CART.format("[:]"))
    again = lab.script({"shell": "cat cart.py"}, {"say": "{last}"})
    follow_up = client.call("dispatch", resume_task=task["task_id"], prompt=again, wait_seconds=170)
    assert "sum(prices[:])" in follow_up["result"], follow_up
    assert TRUE["title"] in json.dumps(lab.requests(again)[-1])
    assert not list((lab.home / ".cempala-worktrees").iterdir())


def test_claude_code_asks_for_a_review_and_has_the_findings_in_the_same_turn(lab):
    focus = lab.script(ANSWER)
    prompt = lab.script({"tool": "review", "input": {"focus": focus}}, {"say": "{last}"})

    task = json.loads(lab.ask("claude", prompt))["data"]

    assert (task["created_by"], task["assigned_to"]) == ("claude", "codex")
    assert [finding["evidence"] for finding in task["findings"]] == ["confirmed", "not_reproduced"]
