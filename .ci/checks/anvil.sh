#!/usr/bin/env bash
# Pays for tasks with real ERC-20 transfers on anvil, then crashes paid tasks under more seeds.
source .ci/lib.sh

tools=$tools/anvil
mkdir -p "$tools"
cp tests/anvil/* "$tools"
(
  cd "$tools"
  npm install --ignore-scripts --no-audit --no-fund --loglevel=error
  node_modules/.bin/solcjs --bin --optimize --base-path . --include-path node_modules --output-dir build Token.sol
)
tools_ready

# The binary itself: killing npm's launcher would leave it running.
binaries=("$tools"/node_modules/@foundry-rs/anvil-*/bin/anvil)
export ANVIL=${binaries[0]} TOKEN_BYTECODE=$tools/build/Token_sol_Token.bin
e2e --ignored paid::anvil paid::crashes
