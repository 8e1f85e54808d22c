#!/usr/bin/env bash
# Installs what the checks need and runs them all, or the ones named: scripts/test.sh lint rust
set -euo pipefail
cd "$(dirname "$0")/.."

logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT

run_check() {
  local name=$1 began=$SECONDS verdict=ok
  printf '\n==> %s\n' "$name"
  "scripts/checks/$name.sh" </dev/null || verdict=FAILED
  printf '%-16s %-7s %4d s\n' "$name" "$verdict" $((SECONDS - began)) >>"$logs/verdicts"
}

# Each check's output is printed whole, when it has ended.
run_side_by_side() {
  for name in "$@"; do
    { run_check "$name" >"$logs/$name" 2>&1 && flock "$logs" cat "$logs/$name"; } &
  done
  wait
}

run_all() {
  # These are quick, so a slip shows early. They also replace the binary that the others run.
  local first=(lint rust faults portable) others=()
  for check in scripts/checks/*.sh; do
    name=$(basename "$check" .sh)
    [[ " ${first[*]} " == *" $name "* ]] || others+=("$name")
  done

  scripts/prepare.sh </dev/null >/dev/null 2>&1 &
  scripts/provision.sh
  for name in "${first[@]}"; do
    run_check "$name"
  done
  cargo build --quiet --package cempala-cli
  export CEMPALA_BINARY=$PWD/target/debug/cempala
  run_side_by_side "${others[@]}"
}

if [ $# = 0 ]; then
  run_all
else
  scripts/provision.sh
  for name in "$@"; do
    run_check "$name"
  done
fi

printf '\n'
cat "$logs/verdicts"
failed=$(grep --count FAILED "$logs/verdicts") || true
echo "checks: $(($(wc -l <"$logs/verdicts") - failed)) passed, $failed failed"
[ "$failed" = 0 ]
