name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt && rustup default 1.95.0
      - uses: Swatinem/rust-cache@v2
        with:
          workspaces: |
            .
            tests/installer
      - uses: actions/cache@v4
        with:
          path: ~/.cache/headroom
          key: tools-${{ hashFiles('tests/installer/src/main.rs') }}
      - run: .ci/run
