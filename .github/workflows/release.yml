name: Release

# A tag makes a draft release. A run started by hand only builds and tests.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.100"

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64, runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { platform: darwin-x64, runner: macos-15-intel, target: x86_64-apple-darwin }
          - { platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin }
          - { platform: windows-x64, runner: windows-2025, target: x86_64-pc-windows-msvc }
          - { platform: windows-arm64, runner: windows-11-arm, target: aarch64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      PLATFORM: ${{ matrix.platform }}
      TARGET: ${{ matrix.target }}
      EXE: ${{ startsWith(matrix.platform, 'windows') && '.exe' || '' }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools

      - name: Build and smoke-test the binary
        env:
          # With the C runtime linked in, the download needs nothing else installed.
          RUSTFLAGS: ${{ runner.os == 'Windows' && '-C target-feature=+crt-static' || '' }}
          CC_aarch64_unknown_linux_musl: musl-gcc
        run: |
          cargo build --locked --release --package cempala-cli --target "$TARGET"
          mkdir dist
          cp "target/$TARGET/release/cempala$EXE" "dist/cempala-$PLATFORM$EXE"
          python .github/smoke.py "dist/cempala-$PLATFORM$EXE"

      # Hosts link with the system's C runtime. On Linux that is glibc 2.28, as for the wheel, so that old systems load it.
      - name: Build the C library
        run: |
          package="libcempala-$PLATFORM"
          if [ "$RUNNER_OS" = Windows ]; then
            cargo build --locked --release --package cempala-ffi
            mkdir -p "$package/include" "$package/lib"
            cp include/cempala.h "$package/include"
            cp target/release/*cempala*.{dll,lib} "$package/lib"
          elif [ "$RUNNER_OS" = Linux ]; then
            docker run --rm --volume "$PWD:/checkout" --volume "$(rustc --print sysroot):/rust:ro" --workdir /checkout \
              --env CARGO_TARGET_DIR=/tmp/target "quay.io/pypa/manylinux_2_28_$(uname -m)" \
              bash -c "PATH=/rust/bin:\$PATH scripts/install-library.sh $package"
          else
            scripts/install-library.sh "$package"
          fi
          tar -czf "dist/$package.tar.gz" "$package"

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          working-directory: bindings/python
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
          manylinux: "2_28"
          args: --locked --release --out ../../wheels
      - name: Import the wheel
        run: |
          python -m pip install wheels/*.whl
          python -c "import cempala"
          cp wheels/*.whl dist

      - uses: actions/upload-artifact@v4
        with:
          name: build-${{ matrix.platform }}
          path: dist

  checksums:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: build-*
          path: dist
          merge-multiple: true
      - run: |
          cp scripts/{install,uninstall}.{sh,ps1} dist
          (cd dist && sha256sum -- *) >checksums.txt
          mv checksums.txt dist
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist

  # Each system installs as a user would, and so tests the binary that its installer selects.
  smoke:
    needs: checksums
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025, windows-11-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: dist
      - run: |
          url=http://127.0.0.1:8000
          python -m http.server --bind 127.0.0.1 --directory dist 8000 &
          trap 'kill $!' EXIT
          curl --fail --retry 30 --retry-delay 2 --retry-all-errors "$url/checksums.txt"
          if [ "$RUNNER_OS" = Windows ]; then
            powershell -NoProfile -ExecutionPolicy Bypass -File dist/install.ps1 -From "$url"
            cmp "dist/cempala-windows-${RUNNER_ARCH,,}.exe" "$USERPROFILE/.cempala/bin/cempala.exe"
            python .github/smoke.py "$USERPROFILE/.cempala/bin/cempala.exe"
            powershell -NoProfile -ExecutionPolicy Bypass -File dist/uninstall.ps1 --purge
          else
            /bin/bash dist/install.sh --from "$url"
            python .github/smoke.py "$HOME/.cempala/bin/cempala"
            /bin/bash dist/uninstall.sh --purge
          fi
          test ! -e "$HOME/.cempala"

  draft:
    if: github.ref_type == 'tag'
    needs: smoke
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: dist
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
