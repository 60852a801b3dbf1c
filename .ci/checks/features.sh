#!/usr/bin/env bash
# The demo and the install check use the dependencies as the tests compiled them, and what is shipped compiles without
# the features that only the tests turn on.
source .ci/lib.sh

features() {
  "$cargo" tree --locked --prefix none --format '{p} {f}' "$@" | grep -v ' (/' | sed 's/ (\*)$//' | sort -u
}

# Fails if the build that these options select has a dependency with other features than under `cargo test`.
same_as_tests() {
  local different
  different=$(comm -23 <(features --edges normal,build "$@") <(features --workspace))
  [[ -z $different ]] && return
  echo "cargo build $* would compile these again, and all that uses them:"
  echo "$different"
  echo "Move the dev-dependency that changes them to [dependencies] in tests/Cargo.toml, and to the CLI's like-tests."
  return 1
}

same_as_tests --workspace
same_as_tests --package superdispatch --features like-tests
"$cargo" check --locked --workspace --exclude end-to-end
