#!/usr/bin/env bash
# Installs what the tests need: system packages by apt, and everything else under .tools/.
#   scripts/provision.sh          everything
#   scripts/provision.sh --demo   only what scripts/demo.sh needs
set -euo pipefail
cd "$(dirname "$0")/.."

clis=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4)
commands=(bwrap:bubblewrap socat:socat ip:iproute2 unshare:util-linux git:git cc:gcc)
python_tools=(pytest==9.2.0 pytest-xdist==3.9.0 ruff==0.17.9 mypy==2.5.0 mcp==2.4.1 maturin==1.17.3 uv==0.14.1)
case "${1-}" in
  --demo) python_tools=() ;;
  "")
    clis+=(opencode-ai@1.19.5 @github/copilot@1.0.102 @google/gemini-cli@0.72.0)
    clis+=(@qwen-code/qwen-code@0.24.4 @moonshot-ai/kimi-code@2.11.1)
    commands+=(tmux:tmux shellcheck:shellcheck curl:curl rg:ripgrep ps:procps zsh:zsh)
    commands+=(nvim:neovim valgrind:valgrind pkg-config:pkg-config c++:g++)
    commands+=(x86_64-w64-mingw32-gcc:gcc-mingw-w64-x86-64-win32 mmdebstrap:mmdebstrap)
    # For scripts/swift-root.sh.
    [ -z "${CI-}" ] || commands+=(debootstrap:debootstrap)
    # Ubuntu lacks Debian's keys.
    [ -e /usr/share/keyrings/debian-archive-keyring.gpg ] || commands+=(:debian-archive-keyring)
    ;;
  *) echo "usage: $0 [--demo]" >&2; exit 2 ;;
esac

if [ "$(uname -s)" != Linux ]; then
  echo "The agent lab needs Linux's network namespaces. Elsewhere, run: cargo test" >&2
  exit 1
fi
if ! node -e 'process.exit(parseInt(process.versions.node) < 26 ? 1 : 0)'; then
  echo "The agent lab needs Node.js 26 or later on the PATH." >&2
  exit 1
fi
mkdir -p .tools/
exec 9>.tools/provision.lock
flock 9

apt_install() {
  local as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  command -v apt-get >/dev/null || { echo "Install these with your package manager: $*" >&2; exit 1; }
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

missing=()
for entry in "${commands[@]}"; do
  PATH="$PATH:/usr/sbin:/sbin" command -v "${entry%%:*}" >/dev/null || missing+=("${entry#*:}")
done
[ ${#python_tools[@]} = 0 ] || python3 -c 'import ensurepip' 2>/dev/null || missing+=(python3-venv)
[ "${1-}" = --demo ] || compgen -G '/usr/lib/*/faketime/libfaketimeMT.so.1' >/dev/null || missing+=(libfaketime)
[ ${#missing[@]} = 0 ] || apt_install "${missing[@]}"

# npm_install FOLDER PACKAGE@VERSION...
npm_install() {
  local folder=.tools/$1
  shift
  for package in "$@"; do
    if ! grep -qs "\"version\": \"${package##*@}\"" "$folder/node_modules/${package%@*}/package.json"; then
      npm install --prefix "$folder" --save-exact --no-audit --no-fund --loglevel=error "$@"
      return
    fi
  done
}

install_test_tools() {
  npm_install older-clis @anthropic-ai/claude-code@2.1.345 @openai/codex@0.172.0 opencode-ai@1.18.33
  npm_install opencode-2 @opencode/cli@2.2.5
  npm_install tsx tsx@4.23.18
  if [ "$(cat .tools/venv/pinned 2>/dev/null)" != "${python_tools[*]}" ]; then
    [ -x .tools/venv/bin/pip ] || python3 -m venv .tools/venv
    .tools/venv/bin/pip install --quiet "${python_tools[@]}"
    echo "${python_tools[*]}" >.tools/venv/pinned
  fi
}

# Both mostly wait for downloads.
npm_install clis "${clis[@]}" &
[ "${1-}" = --demo ] || install_test_tools
wait $!
