#!/usr/bin/env bash
# Runs a command with a deployed environment's settings: infra/run.sh prod superdispatch doctor --direct
# shellcheck source=infra/lib.sh
source "$(dirname "$0")/lib.sh"

(($# >= 2)) || fail "usage: run.sh ENV COMMAND..."
need_tools aws jq "$2"
open_environment "$1"
with_settings "${@:2}"
