#!/usr/bin/env bash
# Runs clippy for Windows and macOS. Nothing is linked, so SQLite's C source is left out and no cross compiler is needed.
set -euo pipefail
cd "$(dirname "$0")/../.."

targets=(x86_64-pc-windows-msvc aarch64-apple-darwin)
flags=(--deny warnings)
if command -v rustup >/dev/null && ! command -v micromamba >/dev/null; then
  rustup target add "${targets[@]}"
else
  toolchain=$(scripts/cross-toolchain.sh)
  PATH=$toolchain/bin:$PATH
  export RUSTC_BOOTSTRAP=1
  read -ra flags <<<"${flags[*]} $(scripts/cross-rustc.sh echo)"
fi

for target in "${targets[@]}"; do
  echo "clippy for $target"
  cargo-clippy clippy --quiet --locked --workspace --exclude cempala-generator --all-targets --no-default-features \
    --ignore-rust-version --target "$target" --target-dir target/cross -- "${flags[@]}"
done
