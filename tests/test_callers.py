"""What reaches a worker from the place where it was asked for: a pipe, the caller's shell and its project."""

import json
import shlex

import pytest

from lab import ACP_AGENTS, AGENTS
from lab.home import QUIET, hiding


@pytest.mark.parametrize("agent", AGENTS)
def test_a_piped_diff_and_the_prompt_both_reach_the_model(lab, agent):
    file = lab.write(lab.project / "menu.txt", "tea\n")
    lab.commit()
    file.write_bytes(b"caf\xe9 au lait\n")
    prompt = f"Review this {lab.script({'say': 'looks fine'})}"
    ran = lab.run("sh", "-c", 'git diff | "$0" run "$1" --read-only "$2"', lab.binary, agent, prompt)
    assert ran.stdout == "looks fine\n"
    assert any(prompt in text and "-tea\n+caf\ufffd au lait" in text for text in lab.texts("user", prompt))


@pytest.mark.parametrize("agent", ["claude", "opencode"])
def test_the_callers_root_is_the_default_folder_wherever_the_server_starts(lab, agent):
    binary = shlex.quote(str(lab.binary))
    lab.binary = lab.stand_in("from-elsewhere", f"#!/bin/sh\ncd / && exec {binary}\n")
    work = lab.script({"shell": "echo hi > out.txt"}, {"say": "done"})
    dispatch = {"tool": "dispatch", "input": {"target_agent": "codex", "prompt": work}}
    task = json.loads(lab.ask(agent, lab.script(dispatch, {"say": "{last}"})))["data"]
    assert (task["status"], task["cwd"]) == ("completed", str(lab.project))
    assert (lab.project / "out.txt").read_text() == "hi\n"


def gateway(lab):
    return {"ANTHROPIC_BASE_URL": lab.url, "ANTHROPIC_AUTH_TOKEN": "from-the-shell", "ANTHROPIC_MODEL": "company-model"}


def vertex(lab):
    return {
        "CLAUDE_CODE_USE_VERTEX": "1",
        "CLAUDE_CODE_SKIP_VERTEX_AUTH": "1",
        "ANTHROPIC_VERTEX_BASE_URL": f"{lab.url}/v1",
        "ANTHROPIC_VERTEX_PROJECT_ID": "company",
        "CLOUD_ML_REGION": "global",
    }


def bedrock(lab):
    return {
        "CLAUDE_CODE_USE_BEDROCK": "1",
        "ANTHROPIC_BEDROCK_BASE_URL": lab.url,
        "AWS_BEARER_TOKEN_BEDROCK": "from-the-shell",
        "AWS_REGION": "eu-west-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


@pytest.mark.parametrize(
    ("provider", "mark"), [(gateway, "company-model"), (vertex, "vertex-2023-10-16"), (bedrock, "bedrock-2023-05-31")]
)
def test_a_provider_that_only_the_shell_sets_reaches_the_worker_of_codex(lab, provider, mark):
    lab.write(".claude/settings.json", {"env": QUIET})
    lab.cempala("install", env={"AWS_EC2_METADATA_DISABLED": "true"})
    # The model speaks neither cloud's protocol, so it refuses. What counts is that the request came, and in which form.
    work = lab.script({"http_error": 400})
    dispatch = {"tool": "dispatch", "input": {"target_agent": "claude", "prompt": work, "timeout_seconds": 100}}
    entry = "mcp_servers.cempala"
    flags = ["-c", f"{entry}.required=true", "-c", f'{entry}.default_tools_approval_mode="approve"']
    codex = ["codex", "exec", "--skip-git-repo-check", "--sandbox", "workspace-write", *flags]
    printed = lab.run(*codex, stdin=lab.script(dispatch, {"say": "{last}"}), env=provider(lab)).stdout
    assert any(work in json.dumps(request.get("messages")) for request in lab.requests(mark)), printed


def test_doctor_names_a_provider_that_codex_would_withhold(lab):
    lab.write(".codex/config.toml", '[mcp_servers.cempala]\ncommand = "cempala"\nenv_vars = ["MINE"]\n')
    lab.cempala("install")
    lab.write(".cempala/config.toml", hiding("opencode", *ACP_AGENTS))
    shown = lab.cempala("doctor", "--json", env={"CLAUDE_CODE_USE_BEDROCK": "1"}, check=False).stdout
    assert "do not get CLAUDE_CODE_USE_BEDROCK" in shown and "Add them to `env_vars`" in shown
