name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.head_ref || github.sha }}
  cancel-in-progress: true

jobs:
  list:
    runs-on: ubuntu-24.04
    outputs:
      checks: ${{ steps.list.outputs.checks }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: list
        run: echo "checks=$(.ci/run --list | jq --raw-input --null-input --compact-output '[inputs]')" >>"$GITHUB_OUTPUT"

  check:
    needs: list
    name: ${{ matrix.check }}
    runs-on: ubuntu-24.04
    timeout-minutes: 35
    strategy:
      fail-fast: false
      matrix:
        check: ${{ fromJSON(needs.list.outputs.checks) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup default 1.95 && rustup component add clippy rustfmt
      # Every check but the linter uses what the tests compile, so two caches serve them all.
      - uses: Swatinem/rust-cache@v2
        with:
          shared-key: ${{ matrix.check == 'lint' && 'lint' || 'test' }}
          save-if: ${{ matrix.check == 'lint' || matrix.check == 'test' }}
      - run: .ci/run "$CHECK"
        env:
          CHECK: ${{ matrix.check }}
          ADVISORIES: "1"
