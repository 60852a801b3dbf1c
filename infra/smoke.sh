#!/usr/bin/env bash
# Checks that ENV runs RELEASE (by default the last one that passed) and that it works. Changes nothing.
# shellcheck source=infra/lib.sh
source "$(dirname "$0")/lib.sh"

# Prints the status of a request that carries no credentials.
status_of() { curl --silent --max-time 30 --retry 3 --output /dev/null --write-out '%{http_code}' "$@" || true; }

# An empty batch makes a function read its settings and answer, and do nothing else.
starts() {
  echo '{"Records":[]}' >"$scratch/event"
  aws lambda invoke --function-name "$stack-$1" --payload "fileb://$scratch/event" "$scratch/answer" |
    jq -e '.FunctionError == null' >/dev/null || fail "function $1 fails: $(head -c 500 "$scratch/answer")"
}

has_swept() {
  aws dynamodb get-item --table-name "$table" --consistent-read --key '{"pk":{"S":"workspace"},"sk":{"S":"sweep"}}' |
    jq -en --arg release "$release" --argjson within "$patience" '
      first(inputs).Item.body.S // "{}" | fromjson
      | .release == $release and now - (.at | sub("\\.[0-9]+"; "") | fromdate) < $within' >/dev/null 2>&1
}

(($# == 1 || $# == 2)) || fail "usage: smoke.sh ENV [RELEASE]"
need_tools aws jq curl superdispatch
open_environment "$1"

described=$(describe "$stack")
[[ -n $described ]] || fail "$environment is not deployed"
release=${2:-$(fetch history | tail -n 1)}
running=$(output Release <<<"$described")
url=$(output Url <<<"$described")
table=$(output Table <<<"$described")
[[ $running == "$release" ]] || fail "$environment runs '$running', not '$release': finish that release or roll back"

[[ $(status_of "$url/healthz") == 200 ]] || fail "$url/healthz does not answer 200: see the log of $stack-api"
[[ $(status_of "$url/v1/boards") == 401 ]] || fail "$url/v1/boards does not ask for a token"
[[ $(status_of --data '' "$url/v1/relay/events") == 400 ]] ||
  fail "$url/v1/relay/events does not refuse an empty delivery: see the log of $stack-relay"
for function in card-ready sweep train; do starts "$function"; done
if [[ -n $(output TasksTable <<<"$described") ]]; then
  [[ $(status_of "$url/v1/tasks") == 401 ]] || fail "$url/v1/tasks does not ask for a token: see the log of $stack-task-api"
  starts task-dispatch
fi
with_settings superdispatch doctor --direct || fail "doctor fails"

# A new schedule first fires within two minutes, and queues the next multiple of the interval.
patience=$(jq '.Parameters[] | select(.ParameterKey == "SweepSeconds").ParameterValue | tonumber + 150' <<<"$described")
deadline=$((SECONDS + patience))
until has_swept; do
  ((SECONDS < deadline)) || fail "no sweep by $release in $patience s: see the log of $stack-sweep"
  sleep 3
done
say "$release passes in $environment"
