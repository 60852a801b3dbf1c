#!/usr/bin/env bash
# Releases TAG to ENV: backs up, deploys and checks. If that fails, the previous release comes back and is checked.
# PACKAGE names a folder that package.sh has built; without it the work tree, which must be at TAG, is built.
# SETTINGS names the environment's file, if it is not infra/environments/ENV.env.
# shellcheck source=infra/lib.sh
source "$(dirname "$0")/lib.sh"

declare -A settings

# Reads NAME=value lines as data, not as shell. The first file says which names there are.
read_settings() {
  local file line name value number
  for file in "$@"; do
    [[ -f $file ]] || fail "there is no settings file $file"
    number=0
    while read -r line; do
      number=$((number + 1))
      [[ -z $line || $line == \#* ]] && continue
      [[ $line =~ ^(export +)?([A-Z0-9_]+)\ *=\ *(.*)$ ]] || fail "$file:$number is not NAME=value"
      name=${BASH_REMATCH[2]} value=${BASH_REMATCH[3]%%[[:space:]]#*}
      [[ $file == "$1" || -v settings[$name] ]] ||
        fail "$file:$number: $name is not in defaults.env. Secrets go in Secrets Manager: see docs/deploying.md"
      value=${value%"${value##*[![:space:]]}"}
      [[ $value =~ ^\"(.*)\"$ || $value =~ ^\'(.*)\'$ ]] && value=${BASH_REMATCH[1]}
      settings[$name]=$value
    done < <(sed $'1s/^\xef\xbb\xbf//; s/\r$//' "$file" && echo)
  done
}

need_settings_and_secrets() {
  local name missing=()
  local required=(SUPERPIPELINE_URL ORG_PLANE_URL AGENTPOD_URL)
  local secrets=(service-credential relay-secret operator-token-sha256)
  [[ -z ${settings[SUPERDISPATCH_TASKS_CHAIN_ID]} ]] || required+=(SUPERDISPATCH_TASKS_TOKENS) secrets+=(tasks-rpc-url)
  [[ -z ${settings[SUPERDISPATCH_TASKS_FACILITATOR_URL]} ]] ||
    required+=(SUPERDISPATCH_TASKS_TOKEN_NAME SUPERDISPATCH_TASKS_TOKEN_VERSION) secrets+=(tasks-facilitator-key)
  [[ ${settings[SUPERDISPATCH_SWEEP_SECONDS]} =~ ^[1-9][0-9]{0,3}$ ]] ||
    fail "SUPERDISPATCH_SWEEP_SECONDS is not a whole number from 5 to 3600"
  for name in "${required[@]}"; do [[ -n ${settings[$name]} ]] || missing+=("setting $name"); done
  for name in "${secrets[@]/#/superdispatch/$environment/}"; do
    aws secretsmanager describe-secret --secret-id "$name" |
      jq -e '.DeletedDate == null and any(.VersionIdsToStages[]?[]; . == "AWSCURRENT")' >/dev/null ||
      missing+=("secret $name")
  done
  ((${#missing[@]} == 0)) || fail "nothing was changed, because of a missing$(printf ' %s,' "${missing[@]}" | sed 's/,$//')"
}

# The settings as the template's parameters: SUPERDISPATCH_TOP_K is TopK.
parameters() {
  local stale=STALE_SWEEP_SECONDS=$((2 * settings[SUPERDISPATCH_SWEEP_SECONDS] + 60))
  printf '%s\n' "${assignments[@]}" "ENVIRONMENT=$environment" "RELEASE=$release" "$stale" | jq -Rn '
    def parameter: ltrimstr("SUPERDISPATCH_") | split("_") | map(.[:1] + (.[1:] | ascii_downcase)) | add;
    [inputs | capture("(?<key>[^=]*)=(?<value>.*)") | .key |= parameter] | from_entries'
}

build() {
  need_tools git
  [[ $(git -C "$infra" rev-parse HEAD) == "$(git -C "$infra" rev-parse -q --verify "refs/tags/$tag^{commit}")" ]] ||
    fail "the work tree is not at the tag $tag: check it out first"
  git -C "$infra/.." diff --quiet HEAD -- . ':!infra/environments' || fail "the work tree differs from $tag"
  PACKAGE=$scratch/package
  ARCHITECTURE=${settings[ARCHITECTURE]} "$infra/package.sh" "$PACKAGE"
}

back_up() {
  local table
  for table in $(output Table <<<"$running") $(output TasksTable <<<"$running"); do
    aws dynamodb create-backup --table-name "$table" --backup-name "before-$release" \
      --query BackupDetails.BackupArn --output text | sed 's/^/backed up as /' >&2
  done
}

(($# == 2)) || fail "usage: release.sh ENV TAG"
tag=$2
[[ $tag =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]] || fail "'$tag' is not a tag such as v1.2.3"
need_tools aws sam jq curl superdispatch
open_environment "$1"
read_settings "$infra/environments/defaults.env" "${SETTINGS:-$infra/environments/$environment.env}"
need_settings_and_secrets
assignments=()
for name in "${!settings[@]}"; do assignments+=("$name=${settings[$name]}"); done

running=$(describe "$stack")
[[ $(jq -r .StackStatus <<<"$running") != ROLLBACK_COMPLETE ]] ||
  fail "the first release left an empty stack: run aws cloudformation delete-stack --stack-name $stack"
history=$(fetch history)
previous=${history##*$'\n'}
# A history can outlive its stack, and then there is nothing to go back to.
[[ -n $running ]] || history="" previous=""
if [[ -n $previous ]]; then
  with_settings env "${assignments[@]}" superdispatch doctor --direct ||
    fail "nothing was changed, because doctor fails with the new settings"
fi
[[ -n ${PACKAGE:-} ]] || build
grep -qsx "${settings[ARCHITECTURE]}" "$PACKAGE/architecture" ||
  fail "$PACKAGE is not a folder that package.sh built for ${settings[ARCHITECTURE]}"

# One tag can be released twice, with other settings.
release=$tag-$(date -u +%Y%m%dT%H%M%SZ)
parameters >"$scratch/parameters.json"
sam package --template-file "$PACKAGE/template.yaml" --s3-bucket "$bucket" --s3-prefix "$environment/code" \
  --use-json --no-progressbar --output-template-file "$scratch/template.json" &>"$scratch/said" ||
  fail "cannot upload the package: $(cat "$scratch/said")"
keep "$release/template.json" <"$scratch/template.json"
keep "$release/parameters.json" <"$scratch/parameters.json"
back_up

if deploy "$scratch/template.json" "$scratch/parameters.json" && "$infra/smoke.sh" "$environment" "$release"; then
  echo "${history:+$history$'\n'}$release" | keep history
  say "$release is running in $environment, at $(describe "$stack" | output Url)"
  exit
fi
[[ -n $previous ]] || fail "$release failed, and there is no earlier release to go back to"
say "$release failed: bringing back $previous"
if redeploy "$previous" && "$infra/smoke.sh" "$environment" "$previous"; then
  fail "$release failed, and $previous is running again"
fi
fail "$release failed, and so do the checks of $previous: see docs/alarms.md"
