"""How people and models find Cempala in a real CLI: its commands and its skill, and mail that needs no approval."""

import json


def test_claude_code_lists_the_prompts_as_commands_and_passes_on_all_that_was_typed(lab):
    typed = "/mcp__cempala__ask codex why is the build slow?"
    events = lab.ask("claude", typed, "--output-format", "stream-json", "--verbose").splitlines()

    [init] = [event for event in map(json.loads, events) if event.get("subtype") == "init"]
    assert {f"mcp__cempala__{name}" for name in ("review", "ask", "hand_off")} <= set(init["slash_commands"])
    told = "\n".join(lab.texts("user"))
    assert "Cempala's dispatch tool" in told and "codex why is the build slow?" in told


def test_each_cli_finds_the_skill_and_answers_mail_unasked_until_uninstalled(lab):
    # Each is set to ask about every tool, which a headless run takes for a refusal. Claude Code does so by default.
    lab.update(".config/opencode/opencode.json", {"permission": {"*": "ask"}})
    lab.cempala("install", "--approve-mail")
    asking = 'mcp_servers.cempala.default_tools_approval_mode="prompt"'
    # Claude Code would otherwise make its first request before it has the server's tools.
    loaded = json.dumps({"mcpServers": {"cempala": {"command": str(lab.binary), "alwaysLoad": True}}})
    commands = {
        "claude": ["claude", "-p", "--mcp-config", loaded, "--permission-mode", "default"],
        "codex": ["codex", "exec", "--skip-git-repo-check", "-c", asking, "-c", "mcp_servers.cempala.required=true"],
        "opencode": ["opencode", "run", "--title", "lab"],
    }
    for agent, command in commands.items():
        prompt = lab.script(
            {"tool": "send_message", "input": {"to_agent": "reader", "content": f"from {agent}"}},
            {"tool": "create_task", "input": {"description": "not approved"}},
        )
        lab.run(*command, stdin=prompt, check=False)
        request = json.dumps(lab.requests(prompt)[0])
        assert "Hand work to another coding agent" in request or "cempala/SKILL.md" in request, agent

    client = lab.client("reader")
    assert [mail["content"] for mail in client.call("check_messages")] == [f"from {agent}" for agent in commands]
    assert json.loads(lab.cempala("tasks", "--json").stdout)["data"] == []

    # Codex's entry now has tables of tools, which must not keep a worker from its own.
    steps = lab.script({"tool": "set_intent", "input": {"summary": "working"}}, {"say": "{last}"})
    task = client.call("dispatch", target_agent="codex", prompt=steps)
    assert '"ok":true' in task["result"] and "notes" not in task

    lab.cempala("uninstall")
    assert not list(lab.home.glob(".*/skills/cempala"))
    for settings in (".claude/settings.json", ".codex/config.toml", ".config/opencode/opencode.json"):
        assert "cempala" not in (lab.home / settings).read_text()
