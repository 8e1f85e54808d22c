"""The C library, linked each way, and inside Neovim."""

import json

import pytest

from lab import wait_until


def dispatch(lab, *steps, agent="codex", **options):
    return json.dumps({"target_agent": agent, "prompt": lab.script(*steps), **options})


@pytest.mark.parametrize("linked, agent", [("static", "claude"), ("dynamic", "codex")])
def test_the_example_hands_off(lab, hosts, installed, linked, agent):
    host = hosts / f"c/host-{linked}"
    assert ("libcempala.so" in lab.run("ldd", host).stdout) == (linked == "dynamic")
    done = lab.run(host, "dispatch", dispatch(lab, {"shell": "echo hi > out.txt"}, {"say": "done"}, agent=agent))
    task = json.loads(done.stdout)["data"]
    assert (task["result"], task["network_enforcement"], task.get("notes")) == ("done", "sandboxed", None)
    assert (lab.project / "out.txt").read_text() == "hi\n"
    assert json.loads(done.stderr.splitlines()[0])["task_id"] == task["task_id"]


@pytest.mark.parametrize("host", ["host-static", "host-c++"])
def test_its_mail_is_read_over_mcp(lab, hosts, mail, host):
    lab.run(hosts / "c" / host, "send_message", '{"to_agent": "claude", "content": "from C"}')
    assert mail() == ["from C"]


def test_the_log_goes_to_standard_error(lab, hosts):
    done = lab.run(hosts / "c/host-dynamic", "status", env={"CEMPALA_LOG": "info"})
    assert json.loads(done.stdout)["ok"]
    assert "call{operation=status outcome=ok}" in done.stderr


def test_the_abi_is_clean_under_valgrind(lab, hosts):
    valgrind = ["valgrind", "--quiet", "--fair-sched=yes", "--error-exitcode=9", "--leak-check=full"]
    leaks = ["--errors-for-leak-kinds=definite,indirect", "--show-leak-kinds=definite,indirect"]
    done = lab.run(*valgrind, *leaks, hosts / "c/abi", timeout=600)
    assert (done.stdout, done.stderr) == ("passed\n", "")


@pytest.mark.parametrize("signals", ["handling", "ignoring"])
def test_a_host_supervises_itself_and_keeps_its_signals_and_children(lab, hosts, signals):
    options = json.dumps({"fallback_supervisor": [str(hosts / "c/abi"), "supervise"]})
    task = json.loads(lab.run(hosts / "c/abi", signals, options, dispatch(lab, {"say": "done"})).stdout)["data"]
    assert (task["status"], task["exit_code"], task["network_enforcement"]) == ("completed", 0, "sandboxed")
    assert task["pid"]


def test_an_old_binary_or_one_in_the_project_is_passed_over(lab, hosts):
    old = f'#!/bin/sh\necho "$0 $*" >> {lab.root}/asked\necho cempala 0.5.0\n'
    lab.write(".cempala/bin/cempala", old, executable=True)
    lab.write("project/cempala", old, executable=True)
    # A run that could write to a folder on the PATH would need approval.
    arguments = dispatch(lab, {"say": "done"}, access="read_only")
    env = {"PATH": f".::{lab.project}:{lab.env['PATH']}"}
    task = json.loads(lab.run(hosts / "c/abi", "handling", "{}", arguments, env=env).stdout)["data"]
    assert task["result"] == "done"
    assert any("ends with its host" in note for note in task["notes"])
    assert (lab.root / "asked").read_text() == f"{lab.home}/.cempala/bin/cempala --version\n"

    (lab.root / "bin/cempala").symlink_to(lab.binary)
    task = json.loads(lab.run(hosts / "c/abi", "ignoring", "{}", arguments).stdout)["data"]
    assert (task["result"], task.get("notes")) == ("done", None)


def neovim(lab, hosts, lua):
    settings = f"set runtimepath+={hosts}/c/neovim | let g:cempala_library = '{hosts}/c/lib/libcempala.so'"
    script = lab.write("script.lua", lua)
    done = lab.run("nvim", "--headless", "--cmd", settings, "-c", f"luafile {script}", "-c", "cquit", check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_neovim_shows_an_answer_and_never_freezes(lab, hosts, installed, mail):
    # The model answers only once the editor, still running, has shown progress and written this file.
    go = lab.root / "go"
    prompt = lab.script({"wait_for": str(go), "say": "line one\nline two"})
    shown = neovim(
        lab,
        hosts,
        f"""
        local function text() return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, false), "\\n") end
        vim.cmd("Cempala codex {prompt}")
        assert(vim.wait(120000, function() return text() ~= "codex: starting" end))
        vim.fn.writefile({{}}, "{go}")
        assert(vim.wait(120000, function() return not vim.startswith(text(), "codex: ") end))
        io.stdout:write(text())
        local sent
        local message = {{to_agent = "claude", content = "from Lua"}}
        require("cempala").call("send_message", message, function(it) sent = it end)
        assert(vim.wait(120000, function() return sent ~= nil end) and sent.ok)
        vim.cmd("qall!")
        """,
    )
    assert shown == "line one\nline two"
    assert mail() == ["from Lua"]


def test_a_run_outlives_neovims_split_and_neovim(lab, hosts, installed):
    go = lab.root / "go"
    lua = f"""
        vim.cmd("Cempala claude {lab.script({"wait_for": str(go), "say": "late"})}")
        assert(vim.wait(120000, function() return vim.fn.getline(1) ~= "claude: starting" end))
        vim.cmd("bwipeout | qall!")
    """
    neovim(lab, hosts, lua)
    go.touch()
    wait_until(lambda: '"completed"' in lab.cempala("tasks", "--json").stdout)
