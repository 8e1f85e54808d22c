"""How people and models find Cempala in a real CLI: its commands and its skill, and mail that needs no approval."""

import json


def test_claude_code_lists_the_prompts_as_commands_and_passes_on_all_that_was_typed(lab):
    typed = "/mcp__cempala__ask codex why is the build slow?"
    events = lab.ask("claude", typed, "--output-format", "stream-json", "--verbose").splitlines()

    [init] = [event for event in map(json.loads, events) if event.get("subtype") == "init"]
    assert {f"mcp__cempala__{name}" for name in ("review", "ask", "hand_off")} <= set(init["slash_commands"])
    told = "\n".join(lab.texts("user"))
    assert "Cempala's dispatch tool" in told and "codex why is the build slow?" in told
