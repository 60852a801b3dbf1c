#!/usr/bin/env bash
# The long races, more seeds of the fault simulation than `cargo test` plays, and the replay of a seed.
source .ci/lib.sh

e2e --ignored races:: faults::
FAULT_SEEDS=2..12 e2e faults::the_promises_hold

# tests/without-rules/run.sh is too slow to run here, but it must not rot.
patch --dry-run --quiet --strip=1 <tests/without-rules/switches.patch
