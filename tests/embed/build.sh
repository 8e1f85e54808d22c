#!/usr/bin/env bash
# Builds one language's hosts as a user would, into a folder outside the checkout: build.sh rust|c|python|swift FOLDER
# `rust` also installs the command, from a package and from a git URL.
set -euo pipefail
out=$2/$1
cd "$(dirname "$0")/../.."
checkout=$PWD
# Unoptimised, on the dependencies that the other checks have built, and without replacing the binary that they run.
export CARGO_BUILD_BUILD_DIR=$checkout/target CARGO_TARGET_DIR=$checkout/target/embed
# A packaged crate has lost the workspace's profile, and would build every dependency again.
export CARGO_PROFILE_DEV_DEBUG=false
rm -rf "$out"
mkdir -p "$out"

# A repository of the working tree as it stands, to install from.
publish() {
  git init --quiet "$out/origin"
  git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -cT - | tar -xC "$out/origin"
  git -C "$out/origin" add --all
  git -C "$out/origin" -c user.name=Lab -c user.email=lab@example.invalid commit --quiet --no-gpg-sign -m Publish
}

# The example as a new crate, with cempala-core taken from the given folder.
build_example_on() {
  cp -r examples/rust "$out/example"
  cp Cargo.lock "$out/example/"
  sed -i "s|^cempala-core = .*|cempala-core = { path = \"$1\" }|" "$out/example/Cargo.toml"
  (cd "$out/example" && cargo build --quiet && cargo fmt --check && cargo tree --prefix none >"$out/dependencies")
  cp "$CARGO_TARGET_DIR/debug/ask" "$out/"
}

# install_command NAME OPTION...
install_command() {
  PATH="$PATH:$out/$1/bin" cargo install --quiet --debug --root "$out/$1" "${@:2}"
}

build_rust() {
  # What is built from the packages below verifies them.
  cargo package --quiet --locked --allow-dirty --no-verify --package cempala-core --package cempala-cli --package cempala-ffi
  version=$(cargo pkgid --package cempala-core)
  version=${version##*[#@]}
  for name in core cli; do
    tar -xmf "$CARGO_TARGET_DIR/package/cempala-$name-$version.crate" -C "$out"
  done
  build_example_on "$out/cempala-core-$version"
  # The packaged command asks a registry for the core, and none has it.
  install_command command-packaged --path "$out/cempala-cli-$version" \
    --config "patch.crates-io.cempala-core.path=\"$out/cempala-core-$version\""

  publish
  install_command command-git --locked --git "file://$out/origin" cempala-cli
}

build_c() {
  scripts/header.sh --check
  scripts/install-library.sh "$out" dev
  cargo test --quiet --locked --package cempala-ffi
  export PKG_CONFIG_PATH=$out/lib/pkgconfig
  read -ra strict <<<"-Wall -Wextra -Werror -pedantic $(pkg-config --cflags cempala)"
  read -ra dynamic <<<"$(pkg-config --libs cempala) -Wl,-rpath,$out/lib"
  read -ra static <<<"$(pkg-config --libs --static cempala | sed 's/-lcempala/-l:libcempala.a/')"
  cp -r examples/c/host.c examples/neovim tests/embed/abi.c "$out/"
  cd "$out"
  cc -std=c99 "${strict[@]}" host.c "${dynamic[@]}" -o host-dynamic
  cc -std=c99 "${strict[@]}" host.c "${static[@]}" -o host-static
  c++ -std=c++11 "${strict[@]}" -x c++ host.c "${dynamic[@]}" -o host-c++
  cc -std=c99 "${strict[@]}" -g -pthread abi.c "${dynamic[@]}" -o abi
}

build_python() {
  (cd bindings/python && "$checkout/.tools/venv/bin/maturin" build --quiet --profile dev --out "$out" >/dev/null)
  python3 -m zipfile -e "$out"/cempala-*.whl "$out/unpacked"
  cp examples/python/*.py "$out/unpacked/"
  (cd "$out/unpacked" && "$checkout/.tools/venv/bin/mypy" --strict cempala second_opinions.py review.py)
  install_in wheel --no-index "$out"/cempala-*.whl
  publish
  MATURIN_PEP517_ARGS="--profile dev" install_in git "git+file://$out/origin#subdirectory=bindings/python"
}

install_in() {
  python3 -m venv --without-pip "$out/$1"
  .tools/venv/bin/pip --python "$out/$1/bin/python" install --quiet --disable-pip-version-check "${@:2}"
}

build_swift() {
  bindings/swift/build.sh dev
  tar -c --exclude .build bindings/swift examples/swift | tar -xC "$out"
  build_swift_example_as ask
  # In the example's place, so that the package is compiled once.
  cp tests/embed/checks.swift "$out/examples/swift/ask/Sources/main.swift"
  build_swift_example_as checks
}

build_swift_example_as() {
  local build=(swift build --package-path examples/swift/ask) loader=() root system
  if ! command -v swift >/dev/null; then
    build=("$checkout/scripts/swift-root.sh" "${build[@]}")
    # It runs with the root's libraries but outside it, as no sandbox can start in a chroot.
    root=$(scripts/swift-root.sh --path)
    system=$root/usr/lib/$(uname -m)-linux-gnu
    loader=("$system"/ld-linux-*.so.* --library-path "$system:$root/usr/libexec/swift/lib/swift/linux")
  fi
  (cd "$out" && "${build[@]}")
  cp "$out/examples/swift/ask/.build/debug/ask" "$out/$1.bin"
  printf '#!/bin/bash\nexec %s"$@"\n' "$(printf '%q ' "${loader[@]}" "$out/$1.bin")" >"$out/$1"
  chmod +x "$out/$1"
}

"build_$1"
