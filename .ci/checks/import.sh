#!/usr/bin/env bash
# A store of 100,000 decisions is imported, exported, imported again and served back field for field.
set -euo pipefail

"${CARGO:-cargo}" test --workspace --test e2e -- --ignored --nocapture transfer::
