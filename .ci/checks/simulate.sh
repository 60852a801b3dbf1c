#!/bin/sh
# Holds the simulator to the whole dispatcher, over the eight hours of two shipped scenarios.
set -eu

"${CARGO:-cargo}" test --workspace --test e2e simulating:: -- --ignored --nocapture
