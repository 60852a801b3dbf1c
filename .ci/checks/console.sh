#!/usr/bin/env bash
# Lints and type-checks the console's script, then drives a demo's console in Chromium.
set -euo pipefail

if ! command -v chromium >/dev/null; then
  apt-get update -qq
  apt-get install -y -qq chromium
fi

# The sources go to the tools, so that no node_modules lands among the crates.
tools=target/tools/console
mkdir -p "$tools"
cp tests/console/* shared/page/assets/console.js "$tools"
"${CARGO:-cargo}" build -p superdispatch
export SUPERDISPATCH=$PWD/target/debug/superdispatch
CHROMIUM=$(command -v chromium)
export CHROMIUM

cd "$tools"
npm install --no-audit --no-fund --loglevel=error
npm test
