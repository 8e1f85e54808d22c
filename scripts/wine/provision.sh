#!/usr/bin/env bash
# Installs Wine, the agents' Windows builds and PowerShell under .tools/wine. Wine comes from Debian 13, with the
# libraries that it needs, as claude.exe does not start under Debian 12's.
set -euo pipefail
cd "$(dirname "$0")/../.."

clis=(@anthropic-ai/claude-code-win32-x64@2.1.358 @openai/codex@0.177.4-win32-x64 opencode-windows-x64@1.19.5)
root=.tools/wine/root
mkdir -p .tools/wine
exec 9>.tools/wine/provision.lock
flock 9

if [ ! -e $root/complete ]; then
  rm -rf $root
  # The packages are only unpacked, so none of their scripts runs. libc-bin has the UTF-8 locale.
  mmdebstrap --quiet --mode=chrootless --variant=extract --include=wine64,libc-bin trixie $root
  # One of them would have made this copy, with the mark by which Wine knows its own libraries.
  zlib=$root/usr/lib/x86_64-linux-gnu/wine/x86_64-windows/zlib1.dll
  cp $root/usr/x86_64-w64-mingw32/lib/zlib1.dll $zlib
  printf 'Wine builtin DLL\0' | dd of=$zlib bs=1 seek=64 conv=notrunc status=none
  touch $root/complete
fi

if [ "$(cat .tools/wine/clis/pinned 2>/dev/null)" != "${clis[*]}" ]; then
  # Only by force does npm install another system's packages.
  npm install --prefix .tools/wine/clis --force --ignore-scripts --no-audit --no-fund --loglevel=error "${clis[@]}"
  echo "${clis[*]}" >.tools/wine/clis/pinned
fi

if [ ! -e .tools/wine/powershell/bin/pwsh ]; then
  micromamba create --quiet --yes --prefix "$PWD/.tools/wine/powershell" --channel conda-forge powershell=7.6.6
fi
