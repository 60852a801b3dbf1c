#!/usr/bin/env bash
# Brings back ENV's previous release, with the settings that it had, and checks it. The table is left as it is.
# shellcheck source=infra/lib.sh
source "$(dirname "$0")/lib.sh"

(($# == 1)) || fail "usage: rollback.sh ENV"
need_tools aws jq curl superdispatch
open_environment "$1"

running=$(describe "$stack" | output Release)
[[ -n $running ]] || fail "$environment is not deployed"
# After an interrupted release, what runs is not in the history, and the last good one is the way back.
history=$(fetch history | sed "/^$running\$/d")
previous=${history##*$'\n'}
[[ -n $previous ]] || fail "$running is the first release of $environment: there is none to go back to"

redeploy "$previous"
echo "$history" | keep history
"$infra/smoke.sh" "$environment" "$previous"
say "$previous is running in $environment, in place of $running"
