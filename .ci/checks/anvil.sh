#!/usr/bin/env bash
# Pays for tasks on anvil, by citing transfers and with a stock x402 client, then crashes paid tasks under more seeds.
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
export NODE_TOOLS=$tools ANVIL=${binaries[0]} TOKEN_BYTECODE=$tools/build/Token_sol_Token.bin
# Most of these wait for blocks or for the embedded servers, so they all run at once.
e2e --ignored --test-threads 5 paid::anvil paid::stock_client paid::crashes paid::settling
