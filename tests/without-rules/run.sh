#!/usr/bin/env bash
# Shows that the fault simulation bites: without any one of the seven rules, some seed must break a promise.
# It works on a copy of the tree, in which switches.patch lets WITHOUT_RULE remove a rule.
set -euo pipefail
cd "$(dirname "$0")/../.."

readonly seeds=2000 at_a_time=10
work=$PWD/target/without-rules
rm -rf "$work/tree"
mkdir -p "$work/tree"
git ls-files -z | tar --create --null --files-from=- | tar --extract --touch -C "$work/tree"
patch --quiet --strip=1 --directory="$work/tree" <tests/without-rules/switches.patch
cd "$work/tree"
simulate() { CARGO_TARGET_DIR=$work/target cargo test --release --workspace --test e2e "$@"; }
simulate --no-run

for rule in {1..7}; do
  for ((first = 0; first < seeds; first += at_a_time)); do
    WITHOUT_RULE=$rule FAULT_SEEDS=$first..$((first + at_a_time)) \
      simulate the_promises_hold >"$work/$rule.log" 2>&1 || break
  done
  if ! promise=$(grep --max-count=1 --only-matching '^promise [^:]*' "$work/$rule.log"); then
    echo "Without rule $rule, no promise was broken: see $work/$rule.log" >&2
    exit 1
  fi
  echo "Without rule $rule, $(grep --max-count=1 --only-matching '^seed [0-9]*,' "$work/$rule.log" | tr -d ,) breaks $promise"
done
