#!/usr/bin/env bash
# A store of 100,000 decisions is imported, exported, imported again and served back field for field.
source .ci/lib.sh

e2e --ignored --nocapture transfer::
