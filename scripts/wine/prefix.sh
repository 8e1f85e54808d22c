#!/usr/bin/env bash
# Runs a command with no network, and with a throwaway Windows at hand for scripts/wine/run.sh.
#   scripts/wine/prefix.sh scripts/wine/cargo.sh test --offline --test hooks
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

if [ -z "${CEMPALA_WINE-}" ]; then
  CEMPALA_WINE=$(mktemp -d /var/tmp/cempala-wine-XXXXXX)
  export CEMPALA_WINE
  trap 'rm -rf "$CEMPALA_WINE"' EXIT
  # In a process namespace of their own, all of Wine's processes end when this script does.
  bwrap --dev-bind / / --proc /proc --unshare-net --unshare-pid --as-pid-1 --die-with-parent "$0" "$@"
  exit
fi

# Wine's server and services start here, once, so that they hold no test's output open.
boot() {
  mkdir "$CEMPALA_WINE/tmp" "$CEMPALA_WINE/.wine"
  echo '<fontconfig><cachedir>/tmp/fonts</cachedir></fontconfig>' >"$CEMPALA_WINE/fonts.conf"
  "$here/run.sh" wineserver --persistent && timeout 240 "$here/run.sh" wineboot --init
}
if ! boot </dev/null &>"$CEMPALA_WINE/boot.log"; then
  echo "Wine did not start:" >&2
  head -n 50 "$CEMPALA_WINE/boot.log" >&2
  exit 1
fi

"$@"
