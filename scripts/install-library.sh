#!/usr/bin/env bash
# Builds the C library, and installs it with its header and pkg-config file.
#   scripts/install-library.sh PREFIX [CARGO_PROFILE]
set -euo pipefail
mkdir -p "${1:?usage: $0 PREFIX [CARGO_PROFILE]}"
prefix=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."

profile=${2:-release}
built=${CARGO_TARGET_DIR:-target}/${profile/#dev/debug}
case $(uname -s) in
  Darwin) shared=libcempala.dylib private_libs="-liconv -framework CoreFoundation -framework IOKit" ;;
  *) shared=libcempala.so private_libs="-lpthread -ldl -lm" ;;
esac
version=$(cargo pkgid --package cempala-ffi)

cargo build --quiet --locked --profile "$profile" --package cempala-ffi
mkdir -p "$prefix/include" "$prefix/lib/pkgconfig"
install -m 644 include/cempala.h "$prefix/include/"
install -m 644 "$built/libcempala.a" "$prefix/lib/"
install -m 755 "$built/$shared" "$prefix/lib/"
sed "s/@VERSION@/${version##*[#@]}/; s/@PRIVATE_LIBS@/$private_libs/" cempala-ffi/cempala.pc.in \
  >"$prefix/lib/pkgconfig/cempala.pc"
