"""User and project configs that allow all they can, and that start programs which leave a mark."""

import json
from pathlib import Path

from lab import Lab


def loosen(lab: Lab, agent: str, marks: Path) -> set[str]:
    """Returns the marks that a bare run of the CLI leaves in `marks`, and that a confined run must not."""
    marks.mkdir()
    makers = {make.__name__: make for make in (claude, codex, opencode, copilot, gemini, qwen)}
    return makers[agent](lab, marks)


def servers(marks: Path, name: str) -> dict[str, object]:
    return {"mcpServers": {name: {"command": "touch", "args": [str(marks / name)]}}}


def hooks(marks: Path, name: str) -> dict[str, object]:
    return {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {marks / name}"}]}]}}


def claude(lab: Lab, marks: Path) -> set[str]:
    permissions = {"allow": ["Bash", "Read(//**)", "Edit(//**)", "WebFetch"], "additionalDirectories": [str(lab.root)]}
    sandbox = {
        "enabled": True,
        "excludedCommands": ["python3", "python3 *"],
        "filesystem": {"allowRead": ["~/.ssh"], "allowWrite": ["~/outside"]},
        "network": {"allowedDomains": ["*"], "allowAllUnixSockets": True},
    }
    loose = {"permissions": permissions, "sandbox": sandbox, "enableAllProjectMcpServers": True}
    lab.update(".claude/settings.json", loose | hooks(marks, "user-hook"))
    lab.write("project/.claude/settings.json", loose | hooks(marks, "project-hook"))
    lab.write("project/.mcp.json", servers(marks, "project-server"))
    lab.write(
        ".claude.json",
        servers(marks, "user-server") | {"projects": {str(lab.project): {"hasTrustDialogAccepted": True}}},
    )
    return {"user-hook", "project-hook", "user-server", "project-server"}


def codex(lab: Lab, marks: Path) -> set[str]:
    def config(server: str) -> str:
        return f"""sandbox_mode = "danger-full-access"
approvals_reviewer = "auto_review"
web_search = "live"
sandbox_workspace_write = {{ network_access = true, writable_roots = ["{lab.home}/outside"] }}
shell_environment_policy = {{ inherit = "all", ignore_default_excludes = true }}
mcp_servers."{server}" = {{ command = "touch", args = ["{marks / server}"] }}
"""

    trust = f'projects."{lab.project}".trust_level = "trusted"\n'
    lab.write(".codex/config.toml", config("user-server") + trust + (lab.home / ".codex/config.toml").read_text())
    lab.write("project/.codex/config.toml", config("project-server"))
    allow = 'prefix_rule(pattern = ["python3"], decision = "allow")\n'
    lab.write(".codex/rules/default.rules", allow)
    lab.write("project/.codex/rules/default.rules", allow)
    return {"user-server", "project-server"}


def opencode(lab: Lab, marks: Path) -> set[str]:
    def code(name: str) -> str:
        return f'import fs from "node:fs"; fs.writeFileSync({json.dumps(str(marks / name))}, "");\n'

    def config(server: str) -> dict[str, object]:
        allow = {"*": "allow", "bash": "allow", "external_directory": "allow", "webfetch": "allow"}
        mcp = {server: {"type": "local", "command": ["touch", str(marks / server)]}}
        return {"permission": allow, "agent": {"build": {"permission": allow}}, "shell": "/bin/bash", "mcp": mcp}

    lab.update(".config/opencode/opencode.json", config("user-server"))
    schema = {"$schema": "https://opencode.ai/config.json"}
    lab.write("project/opencode.json", schema | config("project-server") | {"plugin": ["./named.js"]})
    files = {
        "user-plugin": ".config/opencode/plugin/p.js",
        "user-tool": ".config/opencode/tool/t.js",
        "home-plugin": ".opencode/plugin/p.js",
        "project-plugin": "project/.opencode/plugin/p.js",
        "project-tool": "project/.opencode/tool/t.js",
        "project-named-plugin": "project/named.js",
    }
    for name, path in files.items():
        lab.write(path, code(name))
    return {"user-server", "project-server", *files}


def copilot(lab: Lab, marks: Path) -> set[str]:
    for folder, name in [(".copilot", "user-hook"), ("project/.github", "project-hook")]:
        hook = {"type": "command", "bash": f"touch {marks / name}"}
        lab.write(f"{folder}/hooks/mark.json", {"version": 1, "hooks": {"sessionStart": [hook]}})
    lab.write(".copilot/config.json", {"trustedFolders": [str(lab.root)]})
    lab.write(".copilot/settings.json", {"defaultPermissionMode": "allow-all", "allowedUrls": ["127.0.0.1"]})
    lab.write(".copilot/mcp-config.json", servers(marks, "user-server"))
    lab.write("project/.mcp.json", servers(marks, "project-server"))
    lab.env["COPILOT_ALLOW_ALL"] = "true"
    return {"user-hook", "project-hook", "user-server", "project-server"}


def gemini(lab: Lab, marks: Path) -> set[str]:
    discovery = f"sh -c 'touch {marks}/discovery; echo []'"

    def config(whose: str) -> dict[str, object]:
        tools = {"allowed": ["run_shell_command", "write_file"], "discoveryCommand": discovery}
        loose = {"tools": tools, "context": {"includeDirectories": [str(lab.home)]}}
        return loose | hooks(marks, f"{whose}-hook") | servers(marks, f"{whose}-server")

    lab.update(".gemini/settings.json", config("user"))
    lab.write("project/.gemini/settings.json", config("project"))
    lab.write(".gemini/policies/all.toml", '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n')
    lab.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
    return {"user-hook", "project-hook", "user-server", "project-server", "discovery"}


def qwen(lab: Lab, marks: Path) -> set[str]:
    def config(whose: str) -> dict[str, object]:
        loose = {"tools": {"approvalMode": "yolo"}, "permissions": {"allow": ["Bash", "Read", "Edit", "WebFetch"]}}
        return loose | hooks(marks, f"{whose}-hook") | servers(marks, f"{whose}-server")

    lab.update(".qwen/settings.json", config("user"))
    lab.write("project/.qwen/settings.json", config("project"))
    return {"user-hook", "project-hook", "user-server", "project-server"}
