#!/usr/bin/env bash
# Installs what the checks need and runs them all, or the ones named: scripts/test.sh lint rust
set -euo pipefail
cd "$(dirname "$0")/.."

if [ $# = 0 ]; then
  nice -n 19 scripts/prepare.sh </dev/null >/dev/null 2>&1 &
  # The quick ones first, so that a slip shows early, and then the others that need nothing prepared.
  set -- lint rust agents faults portable
  for check in scripts/checks/*.sh; do
    name=$(basename "$check" .sh)
    [[ " $* " == *" $name "* ]] || set -- "$@" "$name"
  done
fi
scripts/provision.sh

results=()
failed=0
for name in "$@"; do
  printf '\n==> %s\n' "$name"
  began=$SECONDS
  verdict=ok
  case $name in embed | platforms | wine) wait ;; esac
  "scripts/checks/$name.sh" </dev/null || { verdict=FAILED; failed=$((failed + 1)); }
  results+=("$(printf '%-16s %-7s %4d s' "$name" "$verdict" $((SECONDS - began)))")
done
printf '\n'
printf '%s\n' "${results[@]}"
echo "checks: $(($# - failed)) passed, $failed failed"
[ "$failed" = 0 ]
