#!/usr/bin/env bash
# Prints the section `## X.Y.Z` of CHANGELOG.md, for the tag vX.Y.Z.
# shellcheck source=infra/lib.sh
source "$(dirname "$0")/lib.sh"

(($# == 1)) || fail "usage: notes.sh TAG"
notes=$(awk -v version="${1#v}" '{ sub(/\r$/, "") } /^## / { wanted = $2 == version; next } wanted' "$infra/../CHANGELOG.md")
[[ $notes == *[![:space:]]* ]] || fail "CHANGELOG.md has nothing under '## ${1#v}'"
echo "$notes"
