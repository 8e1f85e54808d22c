"""Toolchains in a lab's home, as rustup, uv and nvm lay them out, each with one package in its cache."""

import hashlib
import io
import json
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

from lab import Lab
from lab.home import ROOT


def install(lab: Lab) -> None:
    """Puts all three on the lab's PATH and fills their caches. The registry that filled them is then gone."""
    install_rust(lab)
    install_node(lab)
    install_python(lab)
    with registry(lab) as (folder, url):
        cache_crate(lab, folder, url)
        cache_npm_package(lab, folder, url)
        cache_wheel(lab, folder, url)


def place(source: Path, target: Path) -> None:
    """Copies a file or folder, by hard links where it can."""
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["sh", "-c", 'cp -al "$0" "$1" 2>/dev/null || cp -aT "$0" "$1"', source, target], check=True)


def add_to_path(lab: Lab, folder: Path) -> None:
    lab.env["PATH"] = f"{folder}:{lab.env['PATH']}"


def real(command: str) -> Path:
    return Path(shutil.which(command) or command).resolve()


def install_rust(lab: Lab) -> None:
    sysroot = Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip())
    for part in ("bin", "lib"):
        place(sysroot / part, lab.home / ".rustup/toolchains/lab" / part)
    lab.write(".rustup/settings.toml", 'version = "12"\ndefault_toolchain = "lab"\n')
    place(real("rustup"), lab.home / ".cargo/bin/rustup")
    for proxy in ("cargo", "rustc", "rustdoc"):
        (lab.home / ".cargo/bin" / proxy).symlink_to("rustup")
    add_to_path(lab, lab.home / ".cargo/bin")


def install_node(lab: Lab) -> None:
    prefix = lab.home / ".nvm/versions/node/v20.0.0"
    place(real("node"), prefix / "bin/node")
    place(real("npm").parents[1], prefix / "lib/node_modules/npm")
    for command in ("npm", "npx"):
        (prefix / "bin" / command).symlink_to(f"../lib/node_modules/npm/bin/{command}-cli.js")
    add_to_path(lab, prefix / "bin")


def install_python(lab: Lab) -> None:
    prefix = lab.home / ".pyenv/versions/lab"
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    base = Path(sys.base_prefix)
    place((base / "bin" / version).resolve(), prefix / "bin/python3")
    (prefix / "lib" / version).mkdir(parents=True)
    for entry in (base / "lib" / version).iterdir():
        if entry.name not in ("site-packages", "test"):
            place(entry, prefix / "lib" / version / entry.name)
    for library in (base / "lib").glob("libpython*"):
        place(library, prefix / "lib" / library.name)
    lab.write(".pyenv/shims/python3", f'#!/bin/sh\nLD_LIBRARY_PATH={prefix}/lib exec {prefix}/bin/python3 "$@"\n', True)
    place(ROOT / ".tools/venv/bin/uv", lab.home / ".local/bin/uv")
    add_to_path(lab, lab.home / ".local/bin")
    add_to_path(lab, lab.home / ".pyenv/shims")


@contextmanager
def registry(lab: Lab) -> Iterator[tuple[Path, str]]:
    folder = lab.root / "registry"
    folder.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    yield folder, f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()
    shutil.rmtree(folder)


def tarball(files: dict[str, str]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def cache_crate(lab: Lab, folder: Path, url: str) -> None:
    manifest = '[package]\nname = "answer"\nversion = "1.0.0"\n'
    crate = tarball({"answer-1.0.0/Cargo.toml": manifest, "answer-1.0.0/src/lib.rs": "pub const IT: u8 = 42;"})
    (folder / "answer.crate").write_bytes(crate)
    lab.write(folder / "config.json", {"dl": url + "/{crate}.crate"})
    entry = {"name": "answer", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    lab.write(folder / "an/sw/answer", json.dumps(entry))
    config = f'[source.crates-io]\nreplace-with = "lab"\n[registries.lab]\nindex = "sparse+{url}/"\ntoken = "hush"\n'
    lab.write(".cargo/config.toml", config)
    lab.run("sh", "-c", "cargo new -q --vcs none warm && cd warm && cargo add -q answer@1 && cargo fetch", cwd=folder)


def cache_npm_package(lab: Lab, folder: Path, url: str) -> None:
    manifest = {"name": "answer", "version": "1.0.0"}
    package = tarball({"package/package.json": json.dumps(manifest), "package/index.js": "module.exports = 42"})
    (folder / "answer.tgz").write_bytes(package)
    version = manifest | {"dist": {"tarball": f"{url}/answer.tgz", "shasum": hashlib.sha1(package).hexdigest()}}
    lab.write(folder / "answer", {"name": "answer", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}})
    lab.write(".npmrc", f"registry={url}/\n//example.invalid/:_authToken=hush\n")
    lab.write(folder / "warm-npm/package.json", "{}")
    lab.run("npm", "install", "--no-audit", "answer", cwd=folder / "warm-npm", env={"npm_config_offline": None})


def cache_wheel(lab: Lab, folder: Path, url: str) -> None:
    (folder / "simple/answer").mkdir(parents=True)
    with zipfile.ZipFile(folder / "simple/answer/answer-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("answer.py", "IT = 42")
        wheel.writestr("answer-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: answer\nVersion: 1.0\n")
        wheel.writestr("answer-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("answer-1.0.dist-info/RECORD", "")
    lab.write(".config/uv/uv.toml", f'index-url = "{url}/simple"\n')
    lab.run("sh", "-c", "uv venv -q warm-uv && uv pip install -q --python warm-uv answer", cwd=folder)
