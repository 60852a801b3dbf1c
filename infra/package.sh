#!/usr/bin/env bash
# Builds the work tree into FOLDER: a zip for each function, the template that names them, and the CLI's archive.
# ARCHITECTURE (x86_64 or arm64) is the functions'; the CLI is for this machine.
# Any PROFILE but release also builds the functions for this machine, which suits only an emulator.
# shellcheck source=infra/lib.sh
source "$(dirname "$0")/lib.sh"

(($# == 1)) || fail "usage: package.sh FOLDER"
need_tools cargo jq zip tar sha256sum
mkdir -p "$1"
folder=$(cd "$1" && pwd)
cd "$infra/.."

architecture=${ARCHITECTURE:-x86_64}
case $architecture in
  x86_64) target=x86_64-unknown-linux-gnu ;;
  arm64) target=aarch64-unknown-linux-gnu ;;
  *) fail "ARCHITECTURE is not x86_64 or arm64" ;;
esac
functions=(functions/*)
functions=("${functions[@]#functions/}")

cargo=${CARGO:-cargo} profile=${PROFILE:-release}
built=$("$cargo" metadata --no-deps --format-version 1 | jq -r .target_directory)/${profile/#dev/debug}

if [[ $profile == release ]]; then
  need_tools cargo-lambda
  # The tests' package turns on features that nothing shipped should have.
  shipped=(--release --locked --workspace --exclude end-to-end)
  # cargo-lambda links against a glibc that is old enough for Lambda's, whatever this machine has.
  "$cargo" lambda build "${shipped[@]}" --target "$target" --lambda-dir "$scratch" "${functions[@]/#/--bin=}"
  "$cargo" build "${shipped[@]}" --bin superdispatch
else
  need_tools strip
  "$cargo" build --profile "$profile" --locked "${functions[@]/#/--bin=}" --bin superdispatch
  for function in "${functions[@]}"; do
    mkdir "$scratch/$function"
    strip -o "$scratch/$function/bootstrap" "$built/$function"
  done
fi
for function in "${functions[@]}"; do
  zip --quiet --junk-paths - "$scratch/$function/bootstrap" >"$folder/$function.zip"
done
cp infra/{template,monitoring}.yaml "$folder"
echo "$architecture" >"$folder/architecture"

version=$("$built/superdispatch" --version)
archive=superdispatch-v${version##* }-$(uname -m)-$(uname -s | tr '[:upper:]' '[:lower:]').tar.gz
tar -czf "$folder/$archive" -C "$built" superdispatch
cd "$folder"
sha256sum "$archive" ./*.zip >SHA256SUMS
say "packaged ${#functions[@]} functions and $archive in $folder"
