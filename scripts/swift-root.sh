#!/usr/bin/env bash
# Swift for a machine that has none: a Debian trixie root of 3.4 GB, kept outside the checkout.
#   scripts/swift-root.sh --create     make it, unless it is there
#   scripts/swift-root.sh --path       print its folder
#   scripts/swift-root.sh COMMAND...   run a command in it, where it sees the working folder alone
set -euo pipefail

root=${CEMPALA_SWIFT_ROOT:-/var/cache/cempala/swift-root}
[ "$1" != --path ] || exec echo "$root"
[ "$1" != --create ] || [ ! -e "$root/complete" ] || exit 0
[ "$(id -u)" = 0 ] || exec sudo CEMPALA_SWIFT_ROOT="$root" "$0" "$@"

# The mounts exist only in the command's own namespace, so none can be left behind.
inside() {
  # shellcheck disable=SC2016 # The inner shell expands these.
  unshare --mount sh -ec '
    root=$1 user=$2; shift 2
    mkdir -p "$root/mnt"
    mount --rbind /proc "$root/proc"
    mount --rbind /dev "$root/dev"
    mount --bind . "$root/mnt"
    exec chroot --userspec "$user" "$root" \
      env -i -C /mnt HOME=/tmp PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"
  ' sh "$root" "$@"
}

if [ "$1" != --create ]; then
  inside "${SUDO_UID:-0}:${SUDO_GID:-0}" "$@"
  exit
fi
mkdir -p "$root"
cd "$root"
exec 9>"$root.lock"
flock 9
[ ! -e complete ] || exit 0
if [ ! -e bootstrapped ]; then
  unshare --mount debootstrap --variant=minbase trixie . >/dev/null
  touch bootstrapped
fi
inside 0:0 sh -ec 'dpkg --configure -a; apt-get update -qq
  apt-get install -y -qq -o Dpkg::Options::=--force-unsafe-io --no-install-recommends swiftlang swiftlang-dev g++ git
  apt-get clean' >/dev/null
touch complete
