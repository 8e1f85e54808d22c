#!/usr/bin/env bash
# Builds Cempala for Windows, and under Wine runs its Rust tests and hands work to the real agent CLIs.
set -euo pipefail
cd "$(dirname "$0")/../.."

if [ -z "${CEMPALA_WINE-}" ]; then
  # The downloads go on while it builds.
  scripts/wine/provision.sh &
  scripts/wine/cargo.sh test --quiet --no-run
  wait $!
  exec scripts/wine/prefix.sh scripts/checks/wine.sh
fi

tests=$(scripts/wine/cargo.sh test --quiet --offline --tests -- --list | tr -d '\r' | sed -n 's/: test$//p')
skips=()
echo "NOT RUN under Wine, by scripts/wine/cannot-run.txt:"
while read -r line; do
  case $line in
    "" | "#"*) ;;
    *" "*) echo "  $line" ;;
    *)
      grep --fixed-strings -- "$line" <<<"$tests" | sed 's/^/    /' || { echo "There is no test $line." >&2; exit 1; }
      skips+=(--skip "$line")
      ;;
  esac
done <scripts/wine/cannot-run.txt

status=0
scripts/wine/cargo.sh test --quiet --offline --tests --no-fail-fast -- --test-threads 4 "${skips[@]}" || status=1
.tools/venv/bin/pytest tests/wine || status=1
exit $status
