# shellcheck shell=bash
# What the scripts of this folder share.
#
# A release is a packaged template and its parameters, kept in the account's bucket under ENV/RELEASE/.
# ENV/history lists the releases that passed their checks, oldest first: its last line is what should be running.

set -euo pipefail
shopt -s inherit_errexit || { echo "these scripts need bash 4.4 or later" >&2 && exit 1; }
export AWS_PAGER="" AWS_DEFAULT_OUTPUT=json SAM_CLI_TELEMETRY=0

# shellcheck disable=SC2034 # The scripts use it.
infra=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

say() { echo "$(basename "$0"): $*" >&2; }
fail() { say "$@"; exit 1; }

need_tools() {
  local tool missing=()
  for tool in "$@"; do command -v "$tool" >/dev/null || missing+=("$tool"); done
  ((${#missing[@]} == 0)) || fail "not on PATH: ${missing[*]}. docs/deploying.md lists what to install"
}

# Sets `environment` and `stack`, and from the account's own stack `bucket` and `deploy_role`.
open_environment() {
  environment=$1 stack=superdispatch-$1
  [[ $environment =~ ^[a-z][a-z0-9]{0,11}$ && $environment != account && $environment != defaults ]] ||
    fail "'$environment' is not an environment's name: use up to 12 lower-case letters and digits, such as prod"
  # SAM reads only the second of these, and the Rust SDK prefers the first.
  AWS_REGION=${AWS_REGION:-${AWS_DEFAULT_REGION:-$(aws configure get region)}} || fail "AWS_REGION is not set"
  export AWS_REGION AWS_DEFAULT_REGION=$AWS_REGION
  local account
  account=$(describe superdispatch-account)
  [[ -n $account ]] || fail "there is no stack superdispatch-account in $AWS_REGION: deploy infra/account.yaml first"
  bucket=$(output Bucket <<<"$account")
  deploy_role=$(output DeployRole <<<"$account")
}

# A stack's description, or nothing if there is no such stack.
describe() {
  aws cloudformation describe-stacks --stack-name "$1" --query 'Stacks[0]' 2>"$scratch/error" ||
    grep -q 'does not exist' "$scratch/error" || fail "cannot read stack $1: $(cat "$scratch/error")"
}

# Output $1 of the description on standard input.
output() { jq -r --arg key "$1" '.Outputs[]? | select(.OutputKey == $key).OutputValue'; }

# Prints ENV/$1 from the bucket, or nothing if it is not there.
fetch() {
  aws s3 cp "s3://$bucket/$environment/$1" - 2>"$scratch/error" ||
    grep -q '(404)' "$scratch/error" || fail "cannot read $environment/$1 in $bucket: $(cat "$scratch/error")"
}

keep() { aws s3 cp --only-show-errors - "s3://$bucket/$environment/$1"; }

# Deploys the packaged template in file $1 with the parameters in file $2. A restored table stays in use,
# whatever the release, because a parameter that is not given keeps its value.
deploy() {
  local overrides
  mapfile -t overrides < <(jq -r 'to_entries[] | "\(.key)=\(.value)"' "$2")
  aws cloudformation deploy --stack-name "$stack" --template-file "$1" --parameter-overrides "${overrides[@]}" \
    --s3-bucket "$bucket" --s3-prefix "$environment/code" --role-arn "$deploy_role" \
    --capabilities CAPABILITY_IAM --no-fail-on-empty-changeset >&2 && return
  aws cloudformation describe-stack-events --stack-name "$stack" --max-items 100 |
    jq -r '.StackEvents[] | select(.ResourceStatus | endswith("FAILED"))
      | "\(.Timestamp) \(.LogicalResourceId): \(.ResourceStatusReason)"' >&2
  return 1
}

# Deploys the kept release $1, with the parameters in the JSON object $2 changed. The tables keep the indexes
# that they have now, since an earlier template would drop one that was added after it.
redeploy() {
  aws cloudformation get-template --stack-name "$stack" --template-stage Original --query TemplateBody \
    >"$scratch/live.json" || return
  fetch "$1/template.json" | jq --slurpfile live "$scratch/live.json" '
    ($live[0] | if type == "string" then fromjson else . end).Resources as $now
    | .Resources += ($now | with_entries(select(.value.Type == "AWS::DynamoDB::Table")))' >"$scratch/kept.json" &&
    fetch "$1/parameters.json" | jq --argjson changes "${2:-null}" '. + $changes' >"$scratch/kept-parameters.json" &&
    deploy "$scratch/kept.json" "$scratch/kept-parameters.json"
}

# Runs a command with the settings that the deployed functions have.
with_settings() {
  local settings
  settings=$(aws lambda get-function-configuration --function-name "$stack-sweep" --query Environment.Variables |
    jq -r 'to_entries[] | "\(.key)=\(.value)"') || return
  mapfile -t settings <<<"$settings"
  env "${settings[@]}" "SUPERDISPATCH_TASKS_TABLE=$(describe "$stack" | output TasksTable)" "$@"
}
