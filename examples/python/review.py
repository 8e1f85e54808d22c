"""Asks Claude Code and Codex to review the uncommitted work here: python review.py [FOCUS]"""

import sys

import cempala


def show(finding: cempala.ReviewFinding) -> None:
    print(f"{finding.file}:{finding.line}: {finding.severity}: {finding.title}")
    print(f"    {finding.evidence or 'unchecked'}, found by {' and '.join(finding.found_by)}")


def main(focus: str | None) -> int:
    with cempala.Cempala() as host:
        task = host.review(reviewers=["claude", "codex"], focus=focus, wait_seconds=0)
        task = host.finished_task(task.task_id)
    if task.findings is None:
        sys.exit(f"{task.status}: {task.result}")
    for finding in task.findings:
        show(finding)
    for note in task.notes:
        print(note, file=sys.stderr)
    return 1 if any(finding.evidence == "confirmed" for finding in task.findings) else 0


if __name__ == "__main__":
    try:
        sys.exit(main(" ".join(sys.argv[1:]) or None))
    except cempala.CempalaError as error:
        sys.exit(f"{error.code}: {error}")
