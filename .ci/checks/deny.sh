#!/usr/bin/env bash
# Holds the dependencies to deny.toml. Advisories need RustSec's database, so they are checked only with ADVISORIES=1.
set -euo pipefail

tools=$PWD/target/tools/deny
PATH=$tools/bin:$PATH
if ! command -v cargo-deny >/dev/null; then
  if command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$tools" --channel conda-forge cargo-deny
  else
    cargo install --locked --root "$tools" cargo-deny
  fi
fi
cargo deny --locked check licenses sources ${ADVISORIES:+advisories}
