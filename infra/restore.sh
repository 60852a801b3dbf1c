#!/usr/bin/env bash
# For disasters only: makes a new table from a backup's ARN or from a point in time, and switches ENV to it.
# Whatever was written after that point stays behind in the old table, which is not touched.
# shellcheck source=infra/lib.sh
source "$(dirname "$0")/lib.sh"

(($# == 3)) || fail "usage: restore.sh ENV placement|tasks BACKUP-ARN|TIME"
need_tools aws jq curl superdispatch
open_environment "$1"
case $2 in
  placement) name=Table ;;
  tasks) name=TasksTable ;;
  *) fail "'$2' is not placement or tasks" ;;
esac
described=$(describe "$stack")
old=$(output "$name" <<<"$described")
[[ -n $old ]] || fail "$environment has no $2 table"
new=$stack-$2-$(date -u +%Y%m%dT%H%M%SZ)

if [[ $3 == arn:* ]]; then
  [[ $3 == *":table/$stack-"* ]] || fail "that is not a backup of a table of $environment"
  aws dynamodb restore-table-from-backup --backup-arn "$3" --target-table-name "$new"
else
  aws dynamodb restore-table-to-point-in-time --source-table-name "$old" --restore-date-time "$3" --target-table-name "$new"
fi >/dev/null
say "restoring into $new"
# The CLI's own waiter gives up after eight minutes, and a restore can take hours.
while
  status=$(aws dynamodb describe-table --table-name "$new" --query Table.TableStatus --output text)
  [[ $status != ACTIVE ]]
do sleep 15; done

# A restore brings none of these along.
aws dynamodb update-time-to-live --table-name "$new" --time-to-live-specification Enabled=true,AttributeName=expires >/dev/null
aws dynamodb update-continuous-backups --table-name "$new" \
  --point-in-time-recovery-specification PointInTimeRecoveryEnabled=true >/dev/null
aws dynamodb update-table --table-name "$new" --deletion-protection-enabled >/dev/null

release=$(output Release <<<"$described")
redeploy "$release" "{\"Restored$name\": \"$new\"}"
"$infra/smoke.sh" "$environment" "$release"
say "$environment uses $new, and $old is no longer written to"
