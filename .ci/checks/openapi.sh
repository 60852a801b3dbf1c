#!/usr/bin/env bash
# Schemathesis calls every route of /openapi.json on a running demo: no 5xx, and no answer off its schema.
source .ci/lib.sh

pip_install schemathesis 'schemathesis>=4,<5'
apt_install jq
tools_ready

"$cargo" build --bin superdispatch
superdispatch=$(cargo_folder target_directory)/debug/superdispatch
work=$(mktemp -d)
trap 'jobs -p | xargs -r kill; rm -rf "$work"' EXIT
cd "$work"

# Starts a demo with the given options, and waits until it has printed its address and its token.
start_demo() {
  local log token
  log=$(mktemp -p .)
  "$superdispatch" demo --seconds 600 "$@" >"$log" 2>&1 &
  for _ in {1..60}; do
    sleep 1
    token=$(awk '/^(Root t|T)oken / { print $NF }' "$log")
    [[ -n $token ]] || continue
    authorization="Authorization: Bearer $token"
    url=$(awk '$1 == "Console" { print $2 }' "$log" | grep -o '^http://127\.0\.0\.1:[0-9]*')
    return
  done
  cat "$log" >&2
  return 1
}

first() { grep -o "$1_[0-9a-f]\{16,\}" page.json | sed -n 1p; }

fuzz() {
  schemathesis "$@" "$url/openapi.json" --header "$authorization" --seed 1 --max-examples 40 \
    --checks not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance
}

start_demo
# Made-up ids find nothing, so the first run reads and changes things that exist.
for _ in {1..30}; do
  curl --silent --header "$authorization" --output page.json "$url/v1/decisions?limit=1&candidates=none"
  grep -q pld_ page.json && break
  sleep 1
done
cat >existing.toml <<TOML
[parameters]
"path.boardId" = "$(first brd)"
"path.cardId" = "$(first card)"
"path.decisionId" = "$(first pld)"
TOML
grep -q pld_ existing.toml
fuzz --config-file existing.toml run --phases coverage,fuzzing
fuzz run

# A pipeline's address is one that the dispatcher calls, so no made-up one is registered.
start_demo --tasks
fuzz run --include-path-regex '^/v1/(accounts|balances|ledger|pipelines|routing-logs|tasks)' \
  --exclude-name-regex '^(POST|PATCH) /v1/pipelines'
