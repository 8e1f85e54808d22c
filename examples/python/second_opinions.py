"""Asks Claude Code and Codex the same question at once: python second_opinions.py QUESTION"""

import asyncio
import sys

import cempala


async def ask(host: cempala.AsyncCempala, agent: cempala.Agent, question: str) -> cempala.Task:
    def show(progress: cempala.TaskProgress) -> None:
        print(f"{agent}: {progress.activity!r}", file=sys.stderr)

    task = await host.dispatch(target_agent=agent, prompt=question, access="read_only", wait_seconds=0)
    return await host.finished_task(task.task_id, on_progress=show)


async def main(question: str) -> None:
    async with cempala.AsyncCempala() as host:
        for task in await asyncio.gather(ask(host, "claude", question), ask(host, "codex", question)):
            print(f"## {task.assigned_to} ({task.status})\n{task.result}\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        asyncio.run(main(sys.argv[1]))
    except cempala.CempalaError as error:
        sys.exit(f"{error.code}: {error}")
