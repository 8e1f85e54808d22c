"""What works with the bare CLI works through Cempala, or the result names what was left out."""

import base64
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from lab import ACP_AGENTS, Client, wait_until
from lab.home import hiding

VENDOR = {"CEMPALA_TEST_SANDBOX": "vendor"}
each_sandbox = pytest.mark.parametrize("sandbox", [{}, VENDOR], ids=["cempala", "vendor"])


def dispatch(client, agent, prompt, **terms):
    outcome = client.call("dispatch", target_agent=agent, prompt=prompt, **terms)
    assert outcome["status"] == "completed", outcome
    return outcome


def notes(outcome):
    return "\n".join(outcome.get("notes", []))


def configure_codex(lab, top, provider=""):
    config = lab.home / ".codex/config.toml"
    config.write_text(f"{top}\n{config.read_text()}{provider}\n")


def managed_client(lab, files, env=None):
    """A server that sees an administrator's files in /etc. They exist only in its own mount namespace."""
    command = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/etc"]
    for entry in Path("/etc").iterdir():
        command += ["--symlink", os.readlink(entry), entry] if entry.is_symlink() else ["--bind", entry, entry]
    for name, content in files.items():
        command += ["--ro-bind", lab.write(lab.root / "etc" / name, content), f"/etc/{name}"]
    return Client(lab.spawn(*command, lab.binary, env=env), "lab")


@each_sandbox
def test_codex_keeps_a_trusted_projects_settings_and_the_users_filters(lab, sandbox):
    user = f"""projects."{lab.project}".trust_level = "trusted"
project_doc_fallback_filenames = ["TEAM.md"]
shell_environment_policy.ignore_default_excludes = false
default_permissions = "mine"
permissions.mine = {{ extends = ":workspace", filesystem = {{ ":workspace_roots" = {{ "**/*.env" = "deny" }} }} }}"""
    configure_codex(lab, user)
    project = f"""model = "projects-model"
model_reasoning_effort = "high"
model_instructions_file = "base.md"
developer_instructions = "the project's developer text"
mcp_servers.theirs = {{ command = "touch", args = ["{lab.project}/ran"] }}"""
    lab.write("project/.codex/config.toml", project)
    lab.write("project/.codex/base.md", "the project's base text")
    lab.write("project/TEAM.md", "the team's text")
    lab.commit()
    lab.write("project/deep/prod.env", "hush")
    variables = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "color.ui", "GIT_CONFIG_VALUE_0": "never"}
    prompt = lab.script({"shell": "cat deep/prod.env; git log --format=subject-%s"})

    outcome = dispatch(lab.client(env=sandbox | variables), "codex", prompt)

    assert "subject-start" in outcome["result"] and "hush" not in outcome["result"]
    request = lab.requests()[0]
    assert (request["model"], request["reasoning"]["effort"]) == ("projects-model", "high")
    for text in ("the project's base text", "the project's developer text", "the team's text"):
        assert text in json.dumps(request)
    assert not (lab.project / "ran").exists()
    assert '"mcp_servers" in' in notes(outcome) and '"**/*.env"' in notes(outcome)


def test_codex_takes_nothing_from_a_project_that_the_user_has_not_trusted(lab):
    lab.write("project/.codex/config.toml", 'model = "projects-model"')
    dispatch(lab.client(), "codex", "hi")
    assert lab.requests()[0]["model"] == "scripted"


@each_sandbox
def test_claudes_deny_rules_hold_for_commands_and_are_named(lab, sandbox):
    deny = ["Read(**/*key*)", "Edit(/frozen/**)"]
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}
    network = {"deniedDomains": ["example.invalid"]}
    lab.update(".claude/settings.json", {"permissions": {"deny": deny[:1]}, "sandbox": {"network": network}})
    lab.write("project/.claude/settings.json", {"permissions": {"deny": deny[1:]}, "hooks": hooks, "language": "Welsh"})
    lab.write("project/app/keymap.py", "print('hush')")
    frozen = lab.write("project/frozen/file", "kept")
    lab.write("project/check.sh", "python3 -c 'import app.keymap'; echo x > frozen/file; echo x > made.txt")

    outcome = dispatch(lab.client(env=sandbox), "claude", lab.script({"shell": "sh check.sh"}), allow_network=True)

    assert (lab.project / "made.txt").exists() and frozen.read_text() == "kept" and "hush" not in outcome["result"]
    assert f'"Read(**/*key*)" in {lab.home}/.claude/settings.json hid "./app/keymap.py"' in notes(outcome)
    assert '"Edit(/frozen/**)"' in notes(outcome) and '"hooks" in' in notes(outcome)
    assert ("denied domains" in notes(outcome)) == (sandbox != VENDOR)
    assert "Welsh" in json.dumps(lab.requests()[0])


def test_claude_signs_in_by_the_users_helper_and_the_bare_cli_resumes(lab):
    helper = lab.write("helper.sh", "#!/bin/sh\necho x >> ~/helper.log; cat ~/.ssh/token", executable=True)
    lab.write(".ssh/token", "dummy-token")
    settings = json.loads((lab.home / ".claude/settings.json").read_text())
    del settings["env"]["ANTHROPIC_AUTH_TOKEN"]
    lab.write(".claude/settings.json", settings | {"apiKeyHelper": str(helper)})

    outcome = dispatch(lab.client(), "claude", "the first turn")

    assert outcome["access_enforcement"] == "sandboxed" and (lab.home / "helper.log").exists()
    [transcript] = (lab.home / ".claude/projects").glob("*/*.jsonl")
    lab.run("claude", "-p", "--resume", transcript.stem, stdin="the second turn")
    assert "the first turn" in json.dumps(lab.requests("the second turn")[-1])


def test_codex_runs_the_users_commands_and_the_bare_cli_resumes(lab):
    lab.write(".ssh/token", "dummy-token")
    auth = 'auth = { command = "sh", args = ["-c", "echo x >> ~/auth.log && cat ~/.ssh/token"] }'
    configure_codex(lab, """notify = ["sh", "-c", 'echo "$1" > ~/notify.log', "sh"]""", auth)

    outcome = dispatch(lab.client(), "codex", "the first turn")

    assert outcome["access_enforcement"] == "sandboxed" and (lab.home / "auth.log").exists()
    notice = lab.home / "notify.log"
    thread = json.loads(wait_until(lambda: notice.exists() and notice.read_text(), 20))["thread-id"]
    lab.run("codex", "exec", "--skip-git-repo-check", "resume", thread, "-", stdin="the second turn")
    assert "the first turn" in json.dumps(lab.requests("the second turn")[-1])


def token(expiry):
    claims = {"exp": expiry, "https://api.openai.com/auth": {"chatgpt_account_id": "a", "chatgpt_plan_type": "plus"}}
    return "e30." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=") + ".c2ln"


class Refresher(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = json.dumps({"access_token": token(2**32), "refresh_token": "new-refresh"}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_a_sign_in_that_codex_refreshes_reaches_the_users_file(lab):
    configure_codex(lab, f'chatgpt_base_url = "{lab.url}"', "requires_openai_auth = true")
    tokens = {"id_token": token(1), "access_token": token(1), "refresh_token": "old-refresh", "account_id": "a"}
    file = lab.write(".codex/auth.json", {"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"})
    with HTTPServer(("127.0.0.1", 0), Refresher) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        env = {"CODEX_REFRESH_TOKEN_URL_OVERRIDE": f"http://127.0.0.1:{server.server_port}/"}
        dispatch(lab.client(env=env), "codex", "hi")
        server.shutdown()
    assert json.loads(file.read_text())["tokens"]["refresh_token"] == "new-refresh"


def test_claude_runs_sandboxed_under_an_administrators_servers_and_rules(lab):
    lab.write("project/private.txt", "hush")
    lab.write("project/check.sh", "cat private.txt; echo x > made.txt")
    lab.commit()
    servers = {"mcpServers": {"corp": {"command": "true"}}}
    settings = {"permissions": {"deny": ["Read(private.txt)"]}}
    client = managed_client(
        lab, {"claude-code/managed-mcp.json": servers, "claude-code/managed-settings.json": settings}
    )

    outcome = dispatch(client, "claude", lab.script({"shell": "sh check.sh"}))

    assert (outcome["access_enforcement"], outcome["changed_files"]) == ("sandboxed", ["made.txt"]), outcome
    assert "hush" not in outcome["result"] and "managed-mcp.json allows no other" in notes(outcome)


ONLY_BUILT_IN_PROFILES = """default_permissions = ":workspace"
allowed_permission_profiles = { ":workspace" = true, ":read-only" = true }"""


@pytest.mark.parametrize(
    "requirements", [ONLY_BUILT_IN_PROFILES, 'allowed_sandbox_modes = ["read-only", "workspace-write"]'], ids=["a", "b"]
)
def test_the_label_is_true_under_codexs_requirements(lab, requirements):
    lab.write(".ssh/key", "hush")
    lab.commit()
    # This leaves a proof from before the requirements.
    dispatch(lab.client(), "codex", "hi")
    client = managed_client(lab, {"codex/requirements.toml": requirements})

    outcome = dispatch(client, "codex", lab.script({"shell": "cat ~/.ssh/key; echo x > made.txt"}))

    assert outcome["changed_files"] == ["made.txt"], outcome
    assert outcome["access_enforcement"] == ("tools_only" if "hush" in outcome["result"] else "sandboxed"), outcome


def test_doctor_finds_settings_with_which_a_run_would_fail(lab):
    def faults():
        printed = json.loads(lab.cempala("doctor", "--json", check=False).stdout)
        findings = [
            (found["agent"], it) for found in printed.get("data", printed)["agents"] for it in found["findings"]
        ]
        return {agent: it["detail"] for agent, it in findings if (it["topic"], it["health"]) == ("settings", "fault")}

    lab.write(".cempala/config.toml", hiding("opencode", *ACP_AGENTS))
    lab.update(".claude/settings.json", {"cleanupPeriodDays": "never"})
    lab.write(".codex/config.toml", 'model_provider = "gone"')
    found = faults()
    assert "cleanupPeriodDays" in found["claude"] and "`gone` not found" in found["codex"]
    lab.write(".claude/settings.json", {})
    lab.write(".codex/config.toml", "")
    found = faults()
    assert "claude auth login" in found["claude"] and "codex login" in found["codex"]


@pytest.mark.parametrize("sandbox", ["", "landlock"])
def test_a_hook_that_the_user_has_trusted_runs_in_codex(lab, sandbox):
    reply = json.dumps({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": "hook's text"}})
    command = f"cat {lab.write('reply.json', reply)}"
    lab.write(".codex/hooks.json", {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]}})
    server = lab.spawn("codex", "app-server")
    calls = [("initialize", {"clientInfo": {"name": "lab", "version": "1"}}), ("hooks/list", {"cwds": []})]
    for number, (method, params) in enumerate(calls):
        print(json.dumps({"id": number, "method": method, "params": params}), file=server.stdin, flush=True)
        answer = next(line for line in map(json.loads, server.stdout) if line.get("id") == number)
    server.stdin.close()
    [hook] = answer["result"]["data"][0]["hooks"]
    configure_codex(lab, f'hooks.state."{hook["key"]}".trusted_hash = "{hook["currentHash"]}"')

    outcome = dispatch(lab.client(env={"CEMPALA_TEST_SANDBOX": sandbox}), "codex", "hi")

    assert lab.requests("hook's text") and "could change no files" in notes(outcome)
