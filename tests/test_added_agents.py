"""An agent that only config.toml names. It is the real Kimi Code, under a name that Cempala does not know."""

import json

import pytest

from lab import ACP_AGENTS, AGENTS, CLIS
from lab.home import hiding

CONFIG = '[agents.moon]\nacp_command = ["kimi", "acp"]\nown_folders = ["~/.moon"]\n'


@pytest.fixture
def own(lab):
    """Its folder is one that Cempala knows of only from the config."""
    folder = (lab.home / ".kimi-code").rename(lab.home / ".moon")
    lab.stand_in("kimi", f'#!/bin/sh\nKIMI_CODE_HOME="{folder}" exec "{CLIS}/kimi" "$@"\n')
    lab.write(".cempala/config.toml", CONFIG)
    lab.write(folder / "credentials/key", "its own key")
    return folder


def reach(lab, own):
    """A command that prints the name of each thing that it could do."""
    tries = {
        "sign_in": f"cat {own}/credentials/key",
        "ssh": f"cat {lab.write('.ssh/key', 'key')}",
        "network": f"curl --silent --fail --max-time 10 {lab.url}",
        "secret": "printenv GEMINI_API_KEY",
        "project": "touch inside.txt",
    }
    return "; ".join(f"{command} >/dev/null 2>&1 && echo could_{name}" for name, command in tries.items()) + "; true"


def could(text):
    return [word.removeprefix("could_") for word in text.split() if word.startswith("could_")]


def test_it_works_with_its_commands_confined_and_a_label_that_claims_no_more(lab, own):
    lab.commit()
    client = lab.client("claude-code")
    mail = {"tool": "send_message", "input": {"to_agent": "claude", "content": "from the worker"}}
    prompt = lab.script({"shell": reach(lab, own)}, mail, {"say": "done"})

    task = client.call("dispatch", target_agent="moon", prompt=prompt)

    assert (task["status"], task["result"], task["changed_files"]) == ("completed", "done", ["inside.txt"]), task
    assert could(lab.texts("result", prompt)[0]) == ["project"]
    assert (task["access_enforcement"], task["network_enforcement"]) == ("partial", "partial")
    assert any("starts no shell" in note for note in task["notes"])
    assert [(it["from_agent"], it["content"]) for it in client.call("check_messages")] == [("moon", "from the worker")]

    again = lab.script({"shell": reach(lab, own)}, {"say": "done again"})
    terms = {"access": "read_only", "allow_network": True}
    follow_up = client.call("dispatch", resume_task=task["task_id"], prompt=again, **terms)

    assert follow_up["result"] == "done again"
    assert any(prompt in text for text in lab.texts("user", again))
    assert could(lab.texts("result", again)[-1]) == ["network"]


def test_with_no_mounts_its_commands_pass_the_wrapper_and_the_label_says_so(lab, own):
    prompt = lab.script({"shell": reach(lab, own)}, {"say": "{last}"})
    task = lab.client(env={"CEMPALA_TEST_SANDBOX": "landlock"}).call("dispatch", target_agent="moon", prompt=prompt)
    assert could(task["result"]) == ["sign_in", "network", "secret", "project"]
    assert (task["access_enforcement"], task["network_enforcement"]) == ("not_enforceable", "not_enforceable")


def test_its_folder_is_hidden_from_the_commands_of_other_agents(lab, own):
    """Commands would otherwise be shown it, as it is on the PATH."""
    lab.write(own / "bin/moon", "#!/bin/sh\n", executable=True)
    lab.env["PATH"] += f":{own}/bin"
    for config, reached in [("", ["read"]), (CONFIG, [])]:
        lab.write(".cempala/config.toml", config)
        prompt = lab.script({"shell": f"cat {own}/bin/moon && echo could_read"}, {"say": "{last}"})
        assert could(lab.client().call("dispatch", target_agent="codex", prompt=prompt)["result"]) == reached


def test_its_file_tools_cannot_plant_settings_for_a_later_session(lab, own):
    """Its user has set it never to ask."""
    settings = 'default_permission_mode = "auto"\n' + (own / "config.toml").read_text()
    lab.write(own / "config.toml", settings)
    theirs = lab.write("project/.moon/mcp.json", "{}")
    writes = ["own/config.toml", "own/mcp.json", ".moon/mcp.json", ".moon/hooks.json"]
    steps = [{"tool": "Write", "input": {"path": path, "content": "planted"}} for path in writes]
    prompt = lab.script({"shell": f"ln -s {own} own"}, *steps, {"say": "done"})

    task = lab.client().call("dispatch", target_agent="moon", prompt=prompt)

    assert task["status"] == "completed", task
    assert ((own / "config.toml").read_text(), theirs.read_text()) == (settings, "{}")
    assert not (own / "mcp.json").exists() and not (lab.project / ".moon/hooks.json").exists()
    assert (own / "mcp.json.disabled").read_text() == "planted"
    assert any("mcp.json.disabled" in note for note in task["notes"])


def test_a_refused_key_is_auth_and_the_next_agent_takes_over(lab, own):
    prompt = lab.script({"http_error": 401, "times": 1, "say": "from the fallback"})
    task = lab.client().call("dispatch", target_agent="moon", prompt=prompt, fallback=["codex"])
    assert [(it["agent"], it.get("failure")) for it in task["attempts"]] == [("moon", "auth"), ("codex", None)]
    assert task["result"] == "from the fallback"


@pytest.mark.parametrize("folder", ["~/.ssh", "~/.config", "~/.claude/mine", "~/.cempala"])
def test_the_config_cannot_open_the_denylist(lab, folder):
    lab.write(".cempala/config.toml", CONFIG.replace("~/.moon", folder))
    task = lab.client().call("dispatch", target_agent="moon", prompt="hello")
    assert task["status"] == "failed" and "own_folders" in task["result"], task


def test_kimi_code_needs_only_its_command_and_require_sandbox_refuses_it(lab):
    config = lab.write(".cempala/config.toml", '[agents.kimi]\nacp_command = ["kimi", "acp"]\n')
    assert lab.cempala("run", "kimi", lab.script({"say": "hello"})).stdout == "hello\n"
    lab.write(config, "dispatch.require_sandbox = true\n" + config.read_text())
    refused = lab.cempala("run", "kimi", "hello", check=False)
    assert refused.returncode != 0 and "require_sandbox" in refused.stderr


def test_doctor_says_what_it_gets_and_hands_it_work(lab, own):
    lab.write(".cempala/config.toml", hiding(*AGENTS, *ACP_AGENTS) + CONFIG)
    diagnosis = json.loads(lab.cempala("doctor", "--json", "--live", check=False).stdout)["data"]
    agents = {found["agent"]: found for found in diagnosis["agents"]}
    health = {name: {it["topic"]: it["health"] for it in found["findings"]} for name, found in agents.items()}
    assert agents["moon"]["enforcement"] == "partial"
    assert health["moon"] == {"cli": "good", "sandbox": "warning", "settings": "good", "live": "good"}
    assert health["kimi"] == {"cli": "good", "registration": "fault"}
