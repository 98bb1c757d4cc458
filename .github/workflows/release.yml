name: Tarballs

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  dist:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container: rust:1-bookworm
    steps:
      - name: Install the tools
        run: |
          apt-get update
          apt-get install -y default-jdk-headless maven python3-venv gcc-aarch64-linux-gnu libc6-dev-arm64-cross
          rustup target add aarch64-unknown-linux-gnu
      - uses: actions/checkout@v4
      - run: make dist
      - uses: actions/upload-artifact@v4
        with:
          name: idhash-${{ github.ref_name }}
          path: build/idhash-*.tar.gz
          if-no-files-found: error
