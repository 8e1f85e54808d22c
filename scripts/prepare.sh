#!/usr/bin/env bash
# Downloads and builds ahead for the later checks, while the installs and the earlier checks leave a core idle.
# Each check does these steps itself where they are missing, and reports their failures.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

{
  scripts/provision.sh
  scripts/wine/provision.sh
  [ -z "${CI-}" ] || command -v swift || scripts/swift-root.sh --create
} &
cargo test --quiet --locked --no-run
scripts/checks/platforms.sh
scripts/wine/cargo.sh test --quiet --no-run
wait
