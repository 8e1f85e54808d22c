"""The ways of getting a binary: a checkout and a release server."""

import functools
import hashlib
import os
import platform
import shlex
import shutil
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from lab import AGENTS, ROOT
from test_install import ANTIGRAVITY, INSTALLED, contents

ASSET = f"cempala-linux-{'arm64' if platform.machine() == 'aarch64' else 'x64'}"
# Names another bash to run the scripts with, such as a build of 3.2.
BASH = os.environ.get("CEMPALA_TEST_BASH", "bash")
INSTALL, UNINSTALL = ROOT / "scripts/install.sh", ROOT / "scripts/uninstall.sh"


@pytest.fixture
def release(lab):
    """A folder that holds a release, and the loopback URL that serves it."""
    folder = lab.root / "release"
    folder.mkdir()
    shutil.copy(lab.binary, folder / ASSET)
    digest = hashlib.sha256(lab.binary.read_bytes()).hexdigest()
    (folder / "checksums.txt").write_text(f"{'0' * 64}  {ASSET}.tar.gz\r\n{digest.upper()} *{ASSET}\r\n")
    lab.env["PATH"] = f"{lab.root / 'bin'}:/usr/bin:/bin"
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def cargo(lab):
    """Lends the lab the real cargo, which alone sees its own home. It skips optimising, which takes minutes."""
    own = {"CARGO_HOME": Path.home() / ".cargo", "RUSTUP_HOME": Path.home() / ".rustup"}
    env = {name: os.environ.get(name, str(usual)) for name, usual in own.items()}
    # Not target/debug, where this would replace the binary that other tests are running.
    env |= {"PATH": os.environ["PATH"], "CARGO_TARGET_DIR": str(ROOT / "target/installs")}
    # With the same settings it finds everything built already.
    env |= {"CARGO_BUILD_BUILD_DIR": str(ROOT / "target")}
    env |= {name: value for name, value in os.environ.items() if name == "CARGO_INCREMENTAL"}
    command = shlex.join(["env", *(f"{name}={value}" for name, value in env.items()), "cargo"])
    return lab.stand_in("cargo", f'#!/bin/sh\nexec {command} "$@" --debug --config net.offline=true\n')


def test_from_a_checkout_to_introduced_agents_and_back(lab, cargo):
    originals = {
        ".bashrc": "alias ll='ls -l'",
        ".profile": "# mine\n",
        ANTIGRAVITY: '\ufeff{\r\n\t// mine\r\n\t"mcpServers": {\r\n\t\t"a": {"command": "a"},\r\n\t}\r\n}',
    }
    for name, text in originals.items():
        lab.write(name, text)
    lab.run(BASH, INSTALL, timeout=1200)
    installed = contents(lab.home)
    lab.run(BASH, INSTALL, timeout=1200)
    assert contents(lab.home) == installed

    # Each CLI has only the installed registration, and its own way of approving a tool.
    approval = 'mcp_servers.cempala.default_tools_approval_mode="approve"'
    callers = {
        "claude": ["claude", "-p", "--allowedTools", "mcp__cempala"],
        "codex": ["codex", "exec", "--skip-git-repo-check", "--sandbox", "workspace-write", "-c", approval],
        "opencode": ["opencode", "run", "--title", "lab"],
    }
    for caller, worker in [("claude", "opencode"), ("codex", "claude"), ("opencode", "codex")]:
        work = lab.script({"shell": f"echo {caller} > {worker}.txt"}, {"say": f"{worker} did it"})
        load = [{"tool": "ToolSearch", "input": {"query": "select:mcp__cempala__dispatch"}}] * (caller == "claude")
        hand_over = {"tool": "dispatch", "input": {"target_agent": worker, "prompt": work}}
        answer = lab.run(*callers[caller], stdin=lab.script(*load, hand_over, {"say": "{last}"})).stdout
        assert f"{worker} did it" in answer
        assert (lab.project / f"{worker}.txt").read_text() == f"{caller}\n"

    lab.run(BASH, UNINSTALL)
    for agent in AGENTS:
        listing = lab.run(agent, "mcp", "list")
        assert "cempala" not in (listing.stdout + listing.stderr).replace(str(lab.root), "")
    assert {name: (lab.home / name).read_bytes().decode() for name in originals} == originals
    assert not (lab.home / INSTALLED).exists()
    assert (lab.home / ".cempala/cempala.db").exists()


def test_a_good_download_installs_even_when_piped(lab, release):
    _, url = release
    lab.run(BASH, "-s", "--", "--from", url, "--dry-run", stdin=INSTALL.read_text())
    assert not (lab.home / INSTALLED).exists()
    lab.run(BASH, stdin=INSTALL.read_text(), env={"CEMPALA_RELEASE_URL": url})
    assert (lab.home / INSTALLED).read_bytes() == lab.binary.read_bytes()
    lab.run(sys.executable, ROOT / ".github/smoke.py", lab.home / INSTALLED)
    assert not list((lab.root / "tmp").iterdir())


@pytest.mark.parametrize(
    ("file", "text", "complaint"),
    [
        (ASSET, '#!/bin/sh\ntouch "$HOME/ran"\n', "wrong SHA-256"),
        ("checksums.txt", f"{'0' * 64}  {ASSET}\n", "wrong SHA-256"),
        ("checksums.txt", "<html>Sign in</html>", "does not list"),
        (ASSET, None, "cannot download"),
    ],
    ids=["swapped binary", "wrong checksum", "no checksum", "no binary"],
)
def test_a_bad_download_installs_nothing(lab, release, file, text, complaint):
    folder, url = release
    (folder / file).unlink()
    if text:
        (folder / file).write_text(text)
    before = contents(lab.home)
    outcome = lab.run(BASH, INSTALL, "--from", url, check=False)
    assert outcome.returncode == 1 and complaint in outcome.stderr
    assert contents(lab.home) == before


def test_an_installation_of_0_5_is_removed_by_a_new_binary(lab, release):
    lab.write(INSTALLED, "#!/bin/sh\necho cempala 0.5.0\n", executable=True)
    lab.run(BASH, UNINSTALL, "--purge", env={"CEMPALA_RELEASE_URL": release[1]})
    assert not (lab.home / ".cempala").exists()


def test_with_no_checkout_and_no_url_the_script_says_what_to_give(lab):
    outcome = lab.run(BASH, stdin=INSTALL.read_text(), check=False)
    assert outcome.returncode == 1 and "--from" in outcome.stderr
