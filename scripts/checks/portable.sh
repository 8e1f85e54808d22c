#!/usr/bin/env bash
# Puts the run and fault tests through the process handling that macOS uses, which a test feature compiles on Linux.
set -euo pipefail
cd "$(dirname "$0")/../.."

options=(--locked --features test-portable-processes)
cargo build --quiet "${options[@]}" --example stand-in --test server --test hooks --test faults
export RUST_TEST_THREADS=4 CEMPALA_TEST_SEED=1 CEMPALA_FAULT_KILLS=50 CEMPALA_FAULT_HISTORIES=15
cargo test --quiet "${options[@]}" --test hooks
# The test that is left out spends its time on a deadline, which is the same on every system.
scripts/offline.sh cargo test --quiet --offline "${options[@]}" --test server --test faults -- \
  runs:: descendants:: model:: chaos:: --skip replacing_the_binary
