#!/usr/bin/env bash
# Schemathesis calls every route of /openapi.json on a running demo: no 5xx, and no answer off its schema.
set -euo pipefail

tools=$PWD/target/tools/schemathesis
if [[ ! -x $tools/bin/schemathesis ]]; then
  python3 -m venv "$tools"
  "$tools/bin/pip" install --quiet 'schemathesis>=4,<5'
fi

"${CARGO:-cargo}" build --bin superdispatch
work=$(mktemp -d)
"${CARGO_TARGET_DIR:-target}/debug/superdispatch" demo --seconds 420 >"$work/demo.log" 2>&1 &
demo=$!
trap 'kill "$demo"; rm -rf "$work"' EXIT
cd "$work"

# The demo prints its console's address and its token. Then it needs a moment for a first decision.
for _ in {1..60}; do
  sleep 1
  url=$(grep -om1 'http://127\.0\.0\.1:[0-9]*' demo.log) || continue
  authorization="Authorization: Bearer $(awk '/^ *Token/ { print $NF }' demo.log)"
  curl --silent --header "$authorization" --output page.json "$url/v1/decisions?limit=1&candidates=none"
  grep -q pld_ page.json && break
done
grep -q pld_ page.json || { cat demo.log; echo "the demo made no decision" >&2; exit 1; }

first() { grep -om1 "$1_[0-9a-f]\{16,\}" page.json | head -1; }

fuzz() {
  "$tools/bin/schemathesis" "$@" "$url/openapi.json" --header "$authorization" --seed 1 --max-examples 40 \
    --checks not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance
}

# Made-up ids find nothing, so the first run reads and changes things that exist.
cat >existing.toml <<TOML
[parameters]
"path.boardId" = "$(first brd)"
"path.cardId" = "$(first card)"
"path.decisionId" = "$(first pld)"
TOML
fuzz --config-file existing.toml run --phases coverage,fuzzing
fuzz run
