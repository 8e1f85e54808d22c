#!/usr/bin/env bash
# Runs a cargo command for Windows, by way of MinGW. What it builds runs under scripts/wine/run.sh.
#   scripts/wine/cargo.sh test --no-run
set -euo pipefail
cd "$(dirname "$0")/../.."

target=x86_64-pc-windows-gnu
toolchain=$(scripts/cross-toolchain.sh)
export PATH=$toolchain/bin:$PATH
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_LINKER=x86_64-w64-mingw32-gcc
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=$PWD/scripts/wine/run.sh

# conda-forge has no standard library for this target, so cargo builds one. That takes unstable options, and two
# object files that cargo leaves out.
export RUSTC_BOOTSTRAP=1
libraries=$toolchain/lib/rustlib/$target/lib
sources=$toolchain/lib/rustlib/src/rust/library/rtstartup
for name in rsbegin rsend; do
  if [ ! -e "$libraries/$name.o" ]; then
    mkdir -p "$libraries"
    rustc --target $target --emit=obj -o "$libraries/$name.o" "$sources/$name.rs"
  fi
done

export RUSTC_WORKSPACE_WRAPPER=$PWD/scripts/cross-rustc.sh
exec cargo "$1" --locked --ignore-rust-version -Zbuild-std --target $target --target-dir target/cross "${@:2}"
