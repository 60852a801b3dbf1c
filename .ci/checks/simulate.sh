#!/usr/bin/env bash
# Holds the simulator to the whole dispatcher, and placing to pull in every shipped scenario.
source .ci/lib.sh

e2e --ignored --nocapture simulating::
"$cargo" test --workspace --test sim -- --ignored
