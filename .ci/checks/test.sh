#!/usr/bin/env bash
# Every test that is not marked as ignored.
source .ci/lib.sh

"$cargo" test --workspace --no-fail-fast
