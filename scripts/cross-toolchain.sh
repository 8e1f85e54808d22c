#!/usr/bin/env bash
# Installs a Rust from conda-forge that can compile for Windows and macOS, unless it is there, and prints its folder.
# It is the newest that conda-forge has, and older than the project's. scripts/cross-rustc.sh bridges that.
set -euo pipefail
cd "$(dirname "$0")/.."

version=1.96.0
toolchain=$PWD/.tools/cross
packages=()
for name in rust rust-src rust-std-x86_64-pc-windows-msvc rust-std-aarch64-apple-darwin; do
  packages+=("$name=$version")
done

mkdir -p .tools/
exec 9>.tools/cross.lock
flock 9
if [ "$(cat "$toolchain/pinned" 2>/dev/null)" != "${packages[*]}" ]; then
  micromamba create --quiet --yes --prefix "$toolchain" --channel conda-forge "${packages[@]}" >&2
  echo "${packages[*]}" >"$toolchain/pinned"
fi
echo "$toolchain"
