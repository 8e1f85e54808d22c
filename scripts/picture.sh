#!/usr/bin/env bash
# Draws docs/session.svg anew, from a real run of the guide's commands in the lab. Run scripts/provision.sh first.
set -euo pipefail
cd "$(dirname "$0")/.."

[ -n "${CEMPALA_BINARY-}" ] || cargo build --locked --package cempala-cli
PYTHONPATH=tests exec scripts/offline.sh python3 -B -m lab.guide_picture
