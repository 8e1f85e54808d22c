#!/usr/bin/env bash
# The benchmark, on Linux. docs/performance.md describes it.
#   scripts/bench.sh [server|talk|interfaces|history|sizes|worktrees|snapshots|changes|queue]... [--server PATH] [--peer PATH]
#   scripts/bench.sh agents      handoffs to the real CLIs
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
drivers=$checkout/target/bench

build_drivers() {
  scripts/provision.sh
  scripts/install-library.sh "$drivers"
  cc -O2 cempala-cli/benches/drivers/driver.c -I"$drivers/include" -L"$drivers/lib" -Wl,-rpath,"$drivers/lib" \
    -lcempala -o "$drivers/c"
  python3 -m venv --clear --without-pip "$drivers/venv"
  .tools/venv/bin/pip --python "$drivers/venv/bin/python" install --quiet ./bindings/python
  { echo "#!$drivers/venv/bin/python" && cat cempala-cli/benches/drivers/driver.py; } >"$drivers/python"
  chmod +x "$drivers/python"
}

cd "$checkout"
cargo build --quiet --release --package cempala-cli --bins --examples
if [ "${1-}" = agents ]; then
  scripts/provision.sh
  CEMPALA_BINARY=$checkout/target/release/cempala exec scripts/offline.sh python3 -B tests/time_handoffs.py
fi
case " $* " in
  *" interfaces "* | *" changes "* | *" queue "*) build_drivers ;;
  *" server "* | *" talk "* | *" history "* | *" sizes "* | *" worktrees "* | *" snapshots "*) ;;
  *) build_drivers ;;
esac

speed=$(cargo bench --no-run --package cempala-cli --bench speed 2>&1 | sed -n 's/.*Executable.*(\(.*\))$/\1/p')
cd "$OLDPWD"
exec env -i CEMPALA_DRIVERS="$drivers" "$checkout/$speed" "$@"
