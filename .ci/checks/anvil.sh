#!/usr/bin/env bash
# Pays for tasks with real ERC-20 transfers on anvil, then crashes paid tasks under more seeds.
set -euo pipefail

tools=$PWD/target/tools/anvil
mkdir -p "$tools"
cp tests/anvil/* "$tools"
(
  cd "$tools"
  npm install --ignore-scripts --no-audit --no-fund --loglevel=error
  node_modules/.bin/solcjs --bin --optimize --base-path . --include-path node_modules --output-dir build Token.sol
)

# The binary itself: killing npm's launcher would leave it running.
binaries=("$tools"/node_modules/@foundry-rs/anvil-*/bin/anvil)
export ANVIL=${binaries[0]} TOKEN_BYTECODE=$tools/build/Token_sol_Token.bin
# With the workspace selected, nothing that `cargo test --workspace` built is built again.
"${CARGO:-cargo}" test --workspace --test e2e -- --ignored paid::anvil paid::crashes
