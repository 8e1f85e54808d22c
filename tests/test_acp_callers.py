"""Copilot, Gemini, Qwen and Kimi Code as callers, each with the entry that `cempala install` gave it."""

import json

import pytest

from lab import AGENTS
from lab.home import QUIET, hiding

CONFIGS = {
    "copilot": ".copilot/mcp-config.json",
    "gemini": ".gemini/settings.json",
    "qwen": ".qwen/settings.json",
    "kimi": ".kimi-code/mcp.json",
}
HEADLESS = {"copilot": ["--allow-all-tools"], "gemini": ["--skip-trust", "--yolo"], "qwen": ["--yolo"], "kimi": []}
BUDGETS = {"copilot": 20_000, "gemini": 40_000, "qwen": 25_000, "kimi": 50_000}


def install(lab, *flags, **options):
    """The other agents' `mcp add` takes seconds, so they are made to look absent meanwhile."""
    config = lab.write(".cempala/config.toml", hiding(*AGENTS))
    steps = json.loads(lab.cempala("install", "--json", *flags, **options).stdout)["data"]["steps"]
    config.unlink()
    return {step["subject"]: step["status"] for step in steps if step["subject"] in CONFIGS}


def call(agent, tool, **arguments):
    if agent == "qwen":
        return {"tool": "tool_call", "input": {"name": f"mcp__cempala__{tool}", "arguments": arguments}}
    return {"tool": tool, "input": arguments}


def ask(lab, agent, *steps, **options):
    """Cempala's replies, as they reached the caller's model."""
    prompt = lab.script(*steps, {"say": "done"})
    lab.borrow_proofs()
    lab.run(agent, *HEADLESS[agent], "-p", prompt, **options)
    return [json.JSONDecoder().raw_decode(text, text.index("{"))[0] for text in lab.texts("result", prompt)]


@pytest.mark.parametrize("agent", CONFIGS)
def test_it_dispatches_and_gets_as_much_of_the_answer_as_it_can_take(lab, agent):
    """The worker's provider and token are only in the shell. What a caller loads for itself must not reach it."""
    install(lab)
    lab.write(".claude/settings.json", {"env": QUIET})
    shell = {"ANTHROPIC_BASE_URL": lab.url, "ANTHROPIC_AUTH_TOKEN": "from-the-shell"}
    answer = "All is well. " * 6000
    work = lab.script({"shell": 'echo "<${OPENAI_BASE_URL-unset} ${NODE_EXTRA_CA_CERTS-unset}>"'}, {"say": answer})
    dispatch = call(agent, "dispatch", target_agent="claude", prompt=work)
    # Kimi Code is answered before it gives up, which on a busy machine is before the task has ended.
    collect = call(agent, "check_task", task_id="{found}", wait_seconds=120) | {"find": r'task_id\\*":\\*"([\w-]{36})'}

    *_, reply = ask(lab, agent, dispatch, collect, env=shell)

    task = reply["data"]
    assert (task["status"], task["created_by"]) == ("completed", agent), task
    assert answer.startswith(task["result"]) and BUDGETS[agent] * 0.8 < len(task["result"]) < BUDGETS[agent]
    seen = [request for request in lab.requests(work) if "system" in request][-1]
    assert "<unset unset>" in json.dumps(seen["messages"])


def as_people_save_it(settings):
    plain = json.dumps(settings, indent=2)
    yield plain + "\n"
    yield json.dumps(settings, separators=(",", ":"))
    yield "\ufeff" + plain.replace("\n", "\r\n")
    yield "// Mine, café.\n" + json.dumps(settings, indent="\t").replace("{\n", "{ /* first */\n", 1) + "\n\n"


def test_install_then_uninstall_restores_each_config(lab):
    others = {"theme": "dark", "mcpServers": {"other": {"command": "other", "env": {"KEY": "$MINE"}}}}
    files = [lab.home / name for name in CONFIGS.values()]
    for text in [*as_people_save_it(others), *as_people_save_it({"theme": "dark"}), '{"mcpServers": {}}', "", None]:
        for file in files:
            file.unlink(missing_ok=True)
            if text is not None:
                lab.write(file, text)
        assert install(lab) == dict.fromkeys(CONFIGS, "changed"), text
        assert all('"cempala"' in file.read_text() for file in files)
        assert install(lab) == dict.fromkeys(CONFIGS, "unchanged"), text
        lab.cempala("uninstall")
        assert [file.read_bytes().decode() if file.exists() else None for file in files] == [text] * len(files)


def test_each_reads_its_entry_in_a_moved_folder(lab):
    moved = {"COPILOT_HOME": ".copilot", "QWEN_HOME": ".qwen", "KIMI_CODE_HOME": ".kimi-code"}
    env = {variable: str(lab.home / "moved" / name) for variable, name in moved.items()}
    env["GEMINI_CLI_HOME"] = str(lab.home / "moved")
    (lab.home / "moved").mkdir()
    for name in (".gemini", ".qwen", ".kimi-code"):
        (lab.home / name).rename(lab.home / "moved" / name)
    install(lab, env=env | {"CEMPALA_HOME": str(lab.home / "state")})

    for agent in CONFIGS:
        [status] = ask(lab, agent, call(agent, "status"), env=env)
        assert status["data"]["you"]["agent"] == agent
    assert (lab.home / "state/cempala.db").exists() and not (lab.home / ".cempala/cempala.db").exists()

    lab.cempala("uninstall")
    files = [lab.home / "moved" / name for name in CONFIGS.values()]
    assert not any(file.exists() and '"cempala"' in file.read_text() for file in files)


def test_an_agent_that_is_not_installed_gets_no_config(lab):
    assert install(lab, env={"PATH": "/usr/bin:/bin"}) == dict.fromkeys(CONFIGS, "skipped")
    assert not (lab.home / ".copilot").exists() and not (lab.home / CONFIGS["kimi"]).exists()


@pytest.mark.parametrize(("agent", "flags"), [("gemini", ["--skip-trust"]), ("qwen", ["--approval-mode", "default"])])
def test_it_finds_the_skill_and_only_the_mail_tools_are_approved(lab, agent, flags):
    """A headless run takes a tool that would need approval for refused."""
    settings = json.loads((lab.home / CONFIGS[agent]).read_text())
    install(lab, "--approve-mail")
    mail = call(agent, "send_message", to_agent="reader", content="hello")
    prompt = lab.script(mail, call(agent, "create_task", description="not approved"), {"say": "done"})

    lab.run(agent, *flags, "-p", prompt, check=False)

    assert [it["from_agent"] for it in lab.client("reader").call("check_messages")] == [agent]
    assert json.loads(lab.cempala("tasks", "--json").stdout)["data"] == []
    assert "Hand work to another coding agent" in json.dumps(lab.requests(prompt)[0])
    lab.cempala("uninstall")
    # Qwen Code itself has added a `$version`.
    assert json.loads((lab.home / CONFIGS[agent]).read_text()) | {"$version": 0} == settings | {"$version": 0}


def test_doctor_names_what_copilot_would_withhold(lab):
    install(lab)
    lab.stand_in("copilot", "#!/bin/sh\nexit 1\n")
    lab.write(".cempala/config.toml", hiding(*AGENTS, "gemini", "qwen"))
    shown = lab.cempala("doctor", "--json", env={"ANTHROPIC_API_KEY": "key"}, check=False).stdout
    findings = {it["agent"]: it["findings"] for it in json.loads(shown)["data"]["agents"]}
    registration = {agent: found for agent in CONFIGS for found in findings[agent] if found["topic"] == "registration"}
    assert "do not get ANTHROPIC_API_KEY" in registration.pop("copilot")["detail"]
    assert {agent: found["health"] for agent, found in registration.items()} == dict.fromkeys(
        CONFIGS.keys() - {"copilot"}, "good"
    )
