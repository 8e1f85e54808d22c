"""Each real agent's work is shown and taken back, in a project with uncommitted work."""

import pytest

from lab import AGENTS

WORK = """
echo worker > edited.txt && rm untracked.txt && echo TOKEN=spoilt > .env && chmod +x run.sh && ln -s run.sh link
printf '\\0\\1' > binary && git add binary && git commit -qm 'Add a binary file' binary
"""
EVERYTHING = """
find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cat {} + | sort
git for-each-ref && git status --porcelain=2 --branch
"""


@pytest.mark.parametrize("agent", AGENTS)
def test_a_run_is_undone_with_its_commit(lab, agent):
    for name, content in {".gitignore": ".env\n", "edited.txt": "old\n", "run.sh": "true\n"}.items():
        lab.write(lab.project / name, content)
    lab.commit()
    for name in ("edited.txt", "untracked.txt", "staged.txt", ".env"):
        lab.write(lab.project / name, "the user's\n")
    lab.run("git", "add", "staged.txt")
    before = lab.run("sh", "-c", EVERYTHING).stdout

    client = lab.client("tester")
    task = client.call("dispatch", target_agent=agent, prompt=lab.script({"shell": WORK}, {"say": "{last}"}))
    head = lab.run("git", "rev-parse", "HEAD").stdout.strip()
    counts = {"added": 2, "modified": 2, "deleted": 1, "insertions": 2, "deletions": 2}
    assert task["changes"] == {**counts, "commits": [head], "state": "applied", "ignored": [".env"]}, task
    after = lab.run("sh", "-c", EVERYTHING).stdout
    patch = lab.cempala("diff", task["task_id"]).stdout
    assert "-the user's\n+worker\n" in patch and "staged.txt" not in patch and "TOKEN" not in patch

    client.call("undo_task", task_id=task["task_id"])
    assert lab.run("sh", "-c", EVERYTHING).stdout == before
    client.call("apply_task", task_id=task["task_id"])
    assert lab.run("sh", "-c", EVERYTHING).stdout == after
