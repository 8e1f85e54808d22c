#!/usr/bin/env bash
# Runs a Windows program in the prefix of scripts/wine/prefix.sh. It sees the checkout, and nothing else of this
# machine's files or environment.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd -P)
tools=$(realpath "$checkout/.tools")
home=${CEMPALA_WINE:?run this under scripts/wine/prefix.sh}

command=(/usr/lib/wine/wine64 "$@")
[ "$1" != wineserver ] || command=(/usr/lib/wine/wineserver64 "${@:2}")

# The overrides leave out a desktop, a debugger to wait in after a crash, and the offer to download .NET and a browser.
# Files are slow under Wine, so the property tests try fewer cases.
exec env -i HOME="$home" LANG=C.UTF-8 WINEDEBUG=-all XDG_RUNTIME_DIR=/tmp FONTCONFIG_FILE="$home/fonts.conf" \
  WINEDLLOVERRIDES=explorer.exe,winemenubuilder.exe,winedbg.exe,mscoree,mshtml= PROPTEST_CASES=32 \
  "$(command -v bwrap)" --ro-bind "$tools/wine/root/usr" /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 \
  --dev /dev --bind /proc /proc --ro-bind /sys /sys --ro-bind /etc/passwd /etc/passwd --bind "$home/tmp" /tmp \
  --ro-bind "$checkout" "$checkout" --ro-bind "$tools" "$tools" --bind "$home" "$home" "${command[@]}"
