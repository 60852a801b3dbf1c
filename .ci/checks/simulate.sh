#!/usr/bin/env bash
# Holds the simulator to the whole dispatcher, over the eight hours of two shipped scenarios.
source .ci/lib.sh

e2e --ignored --nocapture simulating::
