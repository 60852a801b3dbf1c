#!/usr/bin/env bash
# Lints and type-checks the console's script, then drives a demo's console in Chromium.
source .ci/lib.sh

apt_install chromium jq
# The sources go to the tools, so that no node_modules lands among the crates.
mkdir -p "$tools/console"
cp tests/console/* shared/page/assets/console.js "$tools/console"
(cd "$tools/console" && npm install --no-audit --no-fund --loglevel=error)
tools_ready

"$cargo" build --bin superdispatch
SUPERDISPATCH=$(cargo_folder target_directory)/debug/superdispatch
CHROMIUM=$(command -v chromium)
export SUPERDISPATCH CHROMIUM

cd "$tools/console"
npm test
