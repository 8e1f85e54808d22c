#!/usr/bin/env bash
# Tests the binary against the real agent CLIs. Arguments go to pytest; with none, every tests/test_*.py runs.
set -euo pipefail
cd "$(dirname "$0")/../.."

[ -n "${CEMPALA_BINARY-}" ] || cargo build --quiet --package cempala-cli
# One more than the cores of a small machine, as some tests wait for a deadline.
[ $# != 0 ] || set -- --numprocesses 3 tests/test_*.py
exec scripts/offline.sh .tools/venv/bin/pytest "$@"
