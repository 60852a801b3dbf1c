#!/usr/bin/env bash
# Installs the command outside the checkout, from a git URL and from a release archive, and runs the demo of each.
# Both are debug builds that reuse the workspace's compiled dependencies. PROFILE=release builds what is shipped.
source .ci/lib.sh

export PROFILE=${PROFILE:-dev}
apt_install jq zip
tools_ready

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# From an empty folder and with no settings, the demo must hold a card and leave nothing behind.
run_demo() {
  local folder
  folder=$(mktemp -d -p "$work")
  (cd "$folder" && env -i "$1" demo --seconds 8) | tee "$work/demo.log"
  grep --quiet ' held .* for ' "$work/demo.log"
  rmdir "$folder"
}

# A repository of the files as they are now, since the checkout may be shallow or have changes.
git init --quiet "$work/superdispatch"
git ls-files -z --cached --others --exclude-standard |
  tar --create --null --ignore-failed-read --files-from=- | tar --extract -C "$work/superdispatch"
git -C "$work/superdispatch" add --all
git -C "$work/superdispatch" -c user.name=check -c user.email=check@example.invalid commit --quiet --message=Snapshot

# `cargo install --git` reads no settings of the checkout's, and without them aws-lc-sys would be compiled again.
options=(--locked --profile "$PROFILE" --config .cargo/config.toml --target-dir "$work/target" --root "$work/from-git")
[[ $PROFILE == release ]] || options+=(--features like-tests)
CARGO_BUILD_BUILD_DIR=$(cargo_folder build_directory) \
  "$cargo" install --git "file://$work/superdispatch" superdispatch "${options[@]}"
run_demo "$work/from-git/bin/superdispatch"

infra/package.sh "$work/package"
mkdir "$work/from-archive"
tar -xzf "$work"/package/superdispatch-*.tar.gz -C "$work/from-archive"
run_demo "$work/from-archive/superdispatch"
