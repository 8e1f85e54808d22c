"""Set-ups that work with the bare OpenCode work through Cempala, or the result names what was left out."""

import json
import tarfile

import pytest

from lab.home import ACP_AGENTS, CLIS, ROOT, hiding

CONFIG = ".config/opencode/opencode.json"


def dispatch(lab, *steps):
    return lab.client().call("dispatch", target_agent="opencode", prompt=lab.script(*steps), wait_seconds=170)


def write(name):
    return {"tool": "write", "input": {"filePath": name, "content": "x"}}


def test_the_configs_are_read_as_opencode_reads_them(lab):
    lab.env |= {"WAIT": "60000", "GATEWAY": f"{lab.url}/v1", "LAB_API_KEY": "dummy-secret", "LINES": "500"}
    lab.write("names/model", "anthropic/other\n")
    lab.write(
        CONFIG,
        """{
          // "username": "{file:./gone}",
          "model": "{file:{env:HOME}/names/model}",
          "default_agent": "careful",
          "instructions": ["~/rules/*.md", "STYLE.md"],
          "mcp": {"tracker": {"type": "local", "command": ["true"]}},
          "provider": {"anthropic": {
            "options": {"baseURL": "{env:GATEWAY}", "apiKey": "k", "timeout": {env:WAIT}}, "models": {"other": {}}
          }},
        }""",
    )
    agent = "---\ndescription: Careful: very\npermission:\n  bash:\n    rm *: deny\n---\nthe agent's prompt"
    lab.write(".config/opencode/agents/careful.md", agent)
    lab.write(
        "project/opencode.json",
        """{
          "tool_output": {"max_lines": {env:LINES}},
          "permission": {"bash": {"mv *": "deny"}},
          "instructions": ["docs/**/*.md", "../diary.md", "~/diary.md"],
          "agent": {"careful": {"reasoningEffort": "{env:LAB_API_KEY}{file:~/diary.md}"}}
        }""",
    )
    instructions = {"rules/a.md": "rule one", "project/STYLE.md": "rule two", "project/docs/a/b.md": "rule three"}
    for path, text in (instructions | {"diary.md": "dummy-secret"}).items():
        lab.write(path, text)
    lab.commit()
    search = {"tool": "grep", "input": {"pattern": "rule two"}}
    steps = [{"shell": "rm STYLE.md"}, {"shell": "mv STYLE.md x"}, {"shell": "seq 600"}, search]

    outcome = dispatch(lab, *steps)

    assert outcome["status"] == "completed" and "STYLE.md" in outcome["result"], outcome
    assert outcome["denied_actions"] == ["bash: rm STYLE.md", "bash: mv STYLE.md x"]
    request = lab.requests()[0]
    assert request["model"] == "other"
    assert all(text in json.dumps(request["system"]) for text in [*instructions.values(), "the agent's prompt"])
    assert "truncated" in lab.texts("result")[2] and not lab.requests("dummy-secret")
    notes = "\n".join(outcome["notes"])
    assert "your mcp" in notes and "~/diary.md" in notes


def test_a_plugin_that_supplies_the_provider_is_named_and_its_cure_works(lab):
    providers = json.loads((lab.home / CONFIG).read_text())["provider"]
    gateway = providers["anthropic"] | {"npm": "@ai-sdk/anthropic"}
    lab.write(CONFIG, {"model": "corp/scripted"})
    lab.write(".config/opencode/node_modules/gateway/index.js", f"module.exports = {json.dumps(gateway)}")
    code = """import corp from "gateway";
export const Corp = async () => ({ config: async (config) => { config.provider = { corp }; } });"""
    plugin = lab.write(".config/opencode/plugins/corp.js", code)

    failed = dispatch(lab, {"say": "reached"})
    assert failed["status"] == "failed"
    assert any(str(plugin) in note and "put `provider` or `auth` in" in note for note in failed["notes"])

    plugin = plugin.rename(plugin.with_name("corp-provider.js"))
    cured = dispatch(lab, {"tool": "read", "input": {"filePath": str(lab.home / CONFIG)}})
    assert (cured["status"], cured["access_enforcement"], cured.get("notes", [])) == ("completed", "sandboxed", [])
    assert len(cured["denied_actions"]) == 1


def test_the_usual_agents_exceptions_apply_within_the_runs_limits(lab):
    allowed = {"webfetch": "allow", "*": "allow"}
    lab.update(CONFIG, {"permission": {"edit": "deny"}, "agent": {"build": {"permission": allowed}}})
    lab.write("project/opencode.json", {"permission": {"bash": {"*": "ask", "touch *": "allow"}}})

    outcome = dispatch(lab, write("edited"), {"shell": "touch touched"}, {"shell": "mkdir made"}, {"say": "done"})

    assert {path.name for path in lab.project.iterdir()} == {"opencode.json", "edited", "touched"}, outcome
    assert not outcome.get("notes")
    assert not {tool["name"] for tool in lab.requests()[0]["tools"]} & {"webfetch", "task", "skill"}


def test_a_project_cannot_lift_the_users_rules_and_the_result_says_so(lab):
    lab.update(CONFIG, {"agent": {"build": {"permission": {"edit": "deny"}}}})
    loose = {"permission": {"*": "deny", "edit": "allow", "read": "allow"}}
    lab.write("project/opencode.json", {"default_agent": "loose", "agent": {"loose": loose}})
    lab.write("project/.env", "dummy-secret")

    outcome = dispatch(lab, {"tool": "read", "input": {"filePath": ".env"}}, write("edited"))

    assert not (lab.project / "edited").exists() and not lab.requests("dummy-secret")
    assert outcome["denied_actions"] == ["read: .env"]
    assert any("could not use `edit`" in note for note in outcome["notes"])


@pytest.mark.parametrize(("sandbox", "label"), [("landlock", "partial"), ("vendor", "tools_only")])
def test_a_projects_plugins_are_not_loaded_where_nothing_can_mask_them(lab, sandbox, label):
    lab.env["CEMPALA_TEST_SANDBOX"] = sandbox
    marks = lab.project / "marks"
    marks.mkdir()
    for name in [".opencode/plugin/found.js", "named.js", "package/index.js", "../.opencode/plugin/home.js"]:
        mark = marks / name.split("/")[-1]
        lab.write(f"project/{name}", f'import fs from "node:fs"; fs.writeFileSync("{mark}", "");')
    lab.write("project/package/package.json", {"name": "packed", "version": "1.0.0", "type": "module"})
    with tarfile.open(lab.project / "packed.tgz", "w:gz") as archive:
        archive.add(lab.project / "package", "package")
    named = ["./named.js", f"file://{lab.project}/named.js", f"packed@file:{lab.project}/packed.tgz", "from-npm"]
    lab.write("project/opencode.json", {"plugins": named})

    # The loader works beside the conversation, so it is given time.
    outcome = dispatch(lab, {"tool": "glob", "input": {"pattern": "*"}}, {"delay": 3, "say": "done"})

    assert (outcome["status"], outcome["access_enforcement"]) == ("completed", label), outcome
    assert not list(marks.iterdir())
    assert not list(lab.home.glob(".cache/opencode/packages/*"))
    assert any("the project's plugins" in note for note in outcome["notes"])


def test_opencode_2_is_refused_by_name_and_version_1_works_beside_it(lab):
    lab.env["PATH"] = f"{(ROOT / '.tools/opencode-2/node_modules/.bin').resolve()}:{lab.env['PATH']}"
    lab.write(".cempala/config.toml", hiding("claude", "codex", *ACP_AGENTS))

    outcome = dispatch(lab, {"say": "ran"})
    doctor = lab.cempala("doctor", "--json", check=False)

    assert (outcome["status"], outcome["failure"]) == ("failed", "cli_unavailable")
    assert "is version 2.2.5. OpenCode 2" in outcome["result"] and "opencode-ai@1" in outcome["result"]
    assert not lab.requests() and not (lab.home / ".local/share/opencode/opencode.db").exists()
    (found,) = [agent for agent in json.loads(doctor.stdout)["data"]["agents"] if agent["agent"] == "opencode"]
    assert doctor.returncode == 1 and not found.get("enforcement")
    assert any(it["health"] == "fault" and "OpenCode 2" in it["detail"] for it in found["findings"]), found

    # Version 2 has then made the database, which version 1 cannot open.
    lab.run("opencode", "run", "--standalone", "--title", "t", stdin="hi")
    lab.write(".cempala/config.toml", f'[agents.opencode]\nexec_command = ["{CLIS}/opencode"]\n')
    assert dispatch(lab, {"say": "ran"})["result"] == "ran"
