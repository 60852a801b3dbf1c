#!/usr/bin/env bash
# Holds the dependencies to deny.toml. Advisories need RustSec's database, so they are checked only with ADVISORIES=1.
source .ci/lib.sh

conda_install cargo-deny "$cargo" install --locked --root "$tools/cargo-deny" cargo-deny
tools_ready

cargo deny --locked check licenses sources ${ADVISORIES:+advisories}
