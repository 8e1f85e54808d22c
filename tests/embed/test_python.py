"""The Python package, in new virtual environments that hold nothing else."""

import json
import signal
import textwrap

import pytest

from lab import wait_until

PRELUDE = """
import asyncio, os, pathlib, sys, threading, cempala

def refusal(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except cempala.CempalaError as error:
        return error
    raise AssertionError("it was not refused")
"""


@pytest.fixture
def command(hosts):
    def make(code, *arguments, source="wheel"):
        python = hosts / "python" / source / "bin/python"
        return [python, "-W", "error", "-c", PRELUDE + textwrap.dedent(code), *arguments]

    return make


@pytest.fixture
def python(lab, command):
    """Runs code that must end well and silently, and returns what it printed."""

    def run(*arguments, **options):
        done = lab.run(*command(*arguments, **options))
        assert done.stderr == ""
        return done.stdout.strip()

    return run


@pytest.mark.parametrize("source, agent", [("wheel", "claude"), ("wheel", "opencode"), ("git", "codex")])
def test_the_package_alone_hands_off_confined(lab, python, mail, source, agent):
    key = lab.write(".ssh/id_ed25519", "private words")
    # In a file, where no CLI's own reading of the command can refuse it: only the sandbox does.
    lab.write(
        "project/try.sh", f"echo hi >out.txt; echo >~/outside.txt; cat {key}; curl -sm5 {lab.url} && touch online"
    )
    code = """
        host = cempala.Cempala()
        task = host.dispatch(target_agent=sys.argv[1], prompt=sys.argv[2], cwd="~/project", verify="grep hi out.txt")
        assert task.status == "completed" and task.network_enforcement == task.access_enforcement == "sandboxed", task
        assert task.verification.status == "passed", task
        assert task.usage.output_tokens > 0 and task.pid, task
        assert "no Cempala tools" in task.notes[0] and "ends with its host" not in str(task.notes), task
        host.send_message("from Python", to_agent="claude")
        print(task.result)
    """
    answer = python(code, agent, lab.script({"shell": "sh try.sh"}, {"say": "saw {last}"}), source=source)
    assert answer.startswith("saw") and "private words" not in answer
    assert (lab.project / "out.txt").read_text() == "hi\n"
    assert not (lab.home / "outside.txt").exists() and not (lab.project / "online").exists()
    assert mail() == ["from Python"]


def test_the_cli_collects_a_run_after_python_has_exited(lab, python):
    # The supervising interpreter must not import what the project holds.
    lab.write("planted/ctypes.py", "raise SystemExit(1)")
    go = lab.root / "go"
    code = """
        host = cempala.Cempala(env={"PYTHONPATH": pathlib.Path.home() / "planted"})
        print(host.dispatch(sys.argv[1], target_agent="codex", wait_seconds=0).task_id)
    """
    task_id = python(code, lab.script({"wait_for": str(go), "say": "late"}))
    go.touch()
    wait_until(lambda: '"running"' not in lab.cempala("tasks", "--json").stdout)
    shown = lab.cempala("show", task_id, "--json").stdout
    assert '"completed"' in shown and '"late"' in shown


def test_the_example_asks_two_agents_at_once(lab, hosts, installed):
    go = lab.root / "go"
    prompt = lab.script({"wait_for": str(go), "say": "looks fine"})
    example = lab.spawn(hosts / "python/wheel/bin/python", hosts / "python/unpacked/second_opinions.py", prompt)
    # Claude's requests have `messages`, and Codex's `input`. Neither is answered until both have asked.
    wait_until(lambda: {"messages", "input"} <= {key for request in lab.requests(prompt) for key in request})
    go.touch()
    assert (
        example.communicate(timeout=120)[0]
        == "## claude (completed)\nlooks fine\n\n## codex (completed)\nlooks fine\n\n"
    )


def test_the_example_asks_two_agents_for_a_review_and_prints_typed_findings(lab, hosts, installed):
    lab.write(lab.project / "value", "right\n")
    lab.commit()
    lab.write(lab.project / "value", "wrong\n")
    finding = {
        "severity": "major",
        "title": "Wrong",
        "file": "value",
        "line": 1,
        "detail": "",
        "repro": "grep right value",
    }
    focus = lab.script({"say": json.dumps({"summary": "One bug.", "findings": [finding]})})
    ran = lab.run(hosts / "python/wheel/bin/python", hosts / "python/unpacked/review.py", focus, check=False)
    assert ran.stdout == "value:1: major: Wrong\n    confirmed, found by claude and codex\n", ran.stderr
    assert ran.returncode == 1


@pytest.mark.parametrize("wait", ["{}", "asyncio.run({})"])
def test_ctrl_c_ends_the_wait_and_not_the_run(lab, command, wait):
    kind = "Cempala" if wait == "{}" else "AsyncCempala"
    call = f"cempala.{kind}().dispatch(sys.argv[1], target_agent='codex', wait_seconds=600, on_progress=report)"
    code = f"""
        def report(progress): print(progress.task_id, flush=True)
        __import__("signal").signal(2, __import__("signal").default_int_handler)
        try: {wait.format(call)}
        except KeyboardInterrupt: sys.exit(42)
    """
    go = lab.root / "go"
    host = lab.spawn(*command(code, lab.script({"wait_for": str(go), "say": "late"})))
    task_id = host.stdout.readline().strip()
    host.send_signal(signal.SIGINT)
    assert host.wait(60) == 42
    go.touch()
    assert lab.client().call("check_task", task_id=task_id, wait_seconds=120)["result"] == "late"


def test_a_cancelled_wait_takes_no_mail(python):
    python("""
        async def main():
            async with cempala.AsyncCempala(agent="app") as host:
                waits = [asyncio.create_task(host.check_messages(wait_seconds=600)) for _ in range(20)]
                await asyncio.sleep(0.1)
                for wait in waits:
                    wait.cancel()
                await asyncio.wait(waits)
                await host.send_message("kept", to_agent="app", from_agent="other")
                assert [message.content for message in await host.check_messages()] == ["kept"]
        asyncio.run(main())
    """)


def test_every_operation_is_a_documented_method_with_its_schemas_arguments(python):
    python("""
        import ctypes, inspect, json, typing
        operations = cempala._native.ffi._UniffiLib.cempala_operations
        operations.restype = ctypes.c_char_p
        for operation in json.loads(operations()):
            for kind in (cempala.Cempala, cempala.AsyncCempala):
                method = getattr(kind, operation["name"])
                arguments = set(typing.get_type_hints(method)) - {"on_progress", "return"}
                assert arguments == set(operation["schema"]["properties"])
                assert operation["description"][:20] in method.__doc__
                assert inspect.iscoroutinefunction(method) == (kind is cempala.AsyncCempala)
    """)


def test_replies_are_typed(lab, python):
    python("""
        host, other = cempala.Cempala(agent="app"), cempala.Cempala(agent="other", project=pathlib.Path.cwd())
        text = "\\ufeff\\0\\"" + "🌸" * 200_000
        sent = other.send_message(text, to_agent="app", kind="question")
        assert isinstance(sent.recipients[0], cempala.Recipient) and sent.duplicate is False
        assert host.call("status")["inbox"]["unread_messages"] == 1
        [message] = host.check_messages()
        assert (message.content, message.owed, message.subject) == (text, "answer", None)
        assert host.reserve([pathlib.Path("a"), "b"]).reserved == ["a", "b"]
        assert isinstance(refusal(other.reserve, ("a",)), cempala.ConflictError)
        host.set_intent("testing")
        assert other.status().reservations[0].agent == "app"
        task = host.hand_off("goal", to_agent="other", start=True).task
        assert other.claim_task(task.task_id).status == "claimed"
        assert other.complete_task(task.task_id, "completed", "done").status == "completed"
        assert host.audit_log(tool="claim_task")[0].agent_id == "other"
        assert host.list_tasks() and host.overview() and host.list_messages() and host.prune(dry_run=True)
    """)


def test_a_schema_and_its_output_are_plain_python(python):
    python("""
        host = cempala.Cempala()
        task_id = host.create_task("count", output_schema={"type": "array"}).task_id
        host.claim_task(task_id)
        assert isinstance(refusal(host.complete_task, task_id, "completed", "{}"), cempala.InvalidInputError)
        host.complete_task(task_id, "completed", '[{"a": null}]')
        assert host.check_task(task_id).output == [{"a": None}]
    """)


def test_a_task_is_judged_checked_and_waited_for(lab, python):
    code = """
        host = cempala.Cempala()
        assert host.check_policy("x", target_agent="codex", cwd="~/.ssh").code == "denylist"
        assert host.check_policy("x", target_agent="codex").decision == "allowed" and host.last_inbox is None
        options = dict(verify="test -s out.txt", retries=0, fallback=["claude"], wait_seconds=0)
        started = host.dispatch(sys.argv[1], target_agent="codex", **options)
        task = host.finished_task(started.task_id, on_progress=lambda progress: None)
        assert [attempt.kind for attempt in task.attempts] == ["agent", "verify"], task
        assert (task.verification.status, task.verification.output) == ("passed", ""), task
        assert host.wait_tasks([task.task_id], until="any")[0].verification.status == "passed"
        host.send_message("hello", to_agent="user", from_agent="other")
        host.status()
        assert host.last_inbox.unread_messages == 1
    """
    python(code, lab.script({"shell": "echo hi > out.txt"}, {"say": "done"}))


def test_the_log_is_turned_on_by_an_option(lab, command):
    done = lab.run(*command('cempala.Cempala(env={"CEMPALA_LOG": "info"}).status()'))
    assert "call{operation=status outcome=ok}" in done.stderr


def test_bad_arguments_are_named(python):
    python("""
        host = cempala.Cempala()
        for name, value in [("prompt", "\\ud800"), ("prompt", 5), ("prompt", b"x"), ("prompt", None), ("cwd", object()),
                            ("access", "readonly"), ("wait_seconds", float("nan")), ("allowed_tools", [1])]:
            error = refusal(host.dispatch, **{"target_agent": "codex", "prompt": "x", name: value})
            assert type(error) is cempala.InvalidInputError and name in str(error), error
        assert refusal(host.call, "nothing\\ud800").code == "unknown_tool"
        assert refusal(host.send_message, "x" * 1_000_001, to_agent="codex").code == "too_large"
        assert "project" in str(refusal(cempala.Cempala, project="absent"))
        assert host.list_tasks() == []
        host.close()
        assert refusal(host.status).code == "invalid_state"
    """)


def test_options_move_the_home_and_page_replies(lab, python):
    lab.write("other/.cempala/config.toml", "not toml")
    python("""
        assert "config.toml" in str(refusal(cempala.Cempala, home="~/other"))
        assert not cempala.Cempala(home="~/other", lazy=True).doctor().healthy
        host = cempala.Cempala(state_dir="~/state", reply_budget=5000, read_only=True)
        host.send_message("x" * 9000, to_agent="user", from_agent="other")
        assert host.check_messages()[0].next_offset
        assert refusal(host.dispatch, "x", target_agent="codex").code == "forbidden"
    """)
    assert (lab.home / "state/cempala.db").exists() and not (lab.home / ".cempala").exists()


def test_a_forked_child_is_refused_and_harms_nothing(python):
    python("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def in_child(check):
            if not (child := os.fork()):
                sys.exit(0 if check() else 1)
            assert os.waitpid(child, 0)[1] == 0

        host = cempala.Cempala(agent="app")
        host.reserve(["a"])
        in_child(lambda: all("forked" in str(refusal(call)) for call in (host.status, cempala.Cempala)))
        assert len(host.status().reservations) == 1 and host.check_messages(wait_seconds=0.1) == []
        host.close()
        in_child(lambda: cempala.Cempala().check_messages(wait_seconds=0.1) == [])
    """)


def test_the_interpreter_exits_cleanly_with_calls_in_flight(lab, python):
    python("""
        async def wait():
            await cempala.AsyncCempala(agent="app").check_messages(wait_seconds=600)
        def quietly(work):
            try: work()
            except cempala.InvalidStateError: pass
        for work in (lambda: asyncio.run(wait()), lambda: cempala.Cempala().check_messages(wait_seconds=600)):
            threading.Thread(target=quietly, args=[work], daemon=True).start()
        while len(os.listdir(bell) if (bell := pathlib.Path.home() / ".cempala/bell").exists() else []) < 2:
            threading.Event().wait(0.02)
    """)
    assert json.dumps(json.loads(lab.cempala("log", "--json").stdout)).count("abandoned") == 2
