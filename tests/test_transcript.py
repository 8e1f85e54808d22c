"""Each real CLI's work, in the one form of a transcript."""

import json

import pytest

from lab import AGENTS

OPENCODE_CONFIG = ".config/opencode/opencode.json"
PATCH = "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: made.txt\n+x\n*** End Patch\nEOF"
TRANSCRIPT = """\
said    Let me look.
ran     echo "it's" 'fine'
        │ it's fine
        exit 0
ran     echo oops >&2
        > exit 3
        │ oops
        exit 3
ran     grep absent /dev/null
        exit 1
edited  made.txt
said    All done.
"""


@pytest.mark.parametrize("agent", AGENTS)
def test_every_agents_transcript_has_the_same_form(lab, agent):
    made = str(lab.project / "made.txt")
    edit = {
        "claude": {"tool": "Write", "input": {"file_path": made, "content": "x\n"}},
        "codex": {"shell": PATCH},
        "opencode": {"tool": "write", "input": {"filePath": made, "content": "x\n"}},
    }
    prompt = lab.script(
        {"say": "Let me look.", "shell": "echo \"it's\" 'fine'"},
        {"shell": "echo oops >&2\nexit 3"},
        {"shell": "grep absent /dev/null"},
        edit[agent],
        {"say": "All done."},
    )
    client = lab.client()

    task_id = client.call("dispatch", target_agent=agent, prompt=prompt, wait_seconds=170)["task_id"]

    assert client.call("check_task", task_id=task_id, part="transcript")["transcript"] == TRANSCRIPT
    assert lab.cempala("show", task_id, "--transcript").stdout == TRANSCRIPT


def test_each_later_attempt_has_a_heading_and_a_check_its_exit_code(lab):
    check = "test -e checked || { touch checked; echo not yet; exit 4; }"
    client = lab.client()

    task = client.call(
        "dispatch", target_agent="codex", prompt=lab.script({"say": "Done."}), verify=check, wait_seconds=170
    )

    assert client.call("check_task", task_id=task["task_id"], part="transcript")["transcript"] == (
        "said    Done.\n"
        f"\nattempt 2: verify\nran     {check}\n        │ not yet\n        exit 4\n"
        "\nattempt 3: codex\nsaid    Done.\n"
        f"\nattempt 4: verify\nran     {check}\n        exit 0\n"
    )


def test_claudes_background_command_and_failed_edit_are_not_shown_as_done(lab):
    missing = {"file_path": str(lab.project / "missing.txt"), "old_string": "a", "new_string": "b"}
    prompt = lab.script(
        {"shell": "sleep 600", "input": {"run_in_background": True}}, {"tool": "Edit", "input": missing}, {"say": "Oh."}
    )
    client = lab.client()

    task_id = client.call("dispatch", target_agent="claude", prompt=prompt, wait_seconds=170)["task_id"]

    transcript = client.call("check_task", task_id=task_id, part="transcript")["transcript"]
    assert transcript.startswith("ran     sleep 600\n        left running in the background\nfailed  Edit: ")
    assert "edited" not in transcript and "exit" not in transcript


def test_opencodes_patch_names_each_file(lab):
    # It offers this tool only to models with such a name.
    config = json.loads((lab.home / OPENCODE_CONFIG).read_text())
    config["provider"]["anthropic"]["models"]["gpt-5"] = {}
    lab.write(OPENCODE_CONFIG, config)
    lab.write(lab.project / "old.txt", "old\n")
    patch = "*** Begin Patch\n*** Add File: made.txt\n+x\n*** Delete File: old.txt\n*** End Patch"
    prompt = lab.script({"tool": "apply_patch", "input": {"patchText": patch}}, {"say": "Done."})
    client = lab.client()

    task = client.call("dispatch", target_agent="opencode", model="anthropic/gpt-5", prompt=prompt, wait_seconds=170)

    transcript = client.call("check_task", task_id=task["task_id"], part="transcript")["transcript"]
    assert transcript == "edited  made.txt\ndeleted old.txt\nsaid    Done.\n"
