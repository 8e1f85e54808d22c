#!/usr/bin/env bash
# The Rust tests, which need no agent. The FFI's are in embed.sh, which builds the core with its feature.
set -euo pipefail
cd "$(dirname "$0")/../.."

cargo test --locked --no-fail-fast
