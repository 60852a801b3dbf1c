# shellcheck shell=bash
# What the checks share. They run from the top of the repository, and keep their tools in target/tools.

set -euo pipefail

cargo=${CARGO:-cargo}
tools=$PWD/target/tools

# Installs the Python packages that follow $1 in an environment of that name, and puts it on PATH.
pip_install() {
  local venv=$tools/$1
  shift
  if ! grep -qsxF "$*" "$venv/installed"; then
    python3 -m venv "$venv"
    # Python compiles the few modules that are imported. Compiling them all would double the time.
    "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "$@"
    echo "$*" >"$venv/installed"
  fi
  PATH=$venv/bin:$PATH
}

# Installs the program $1 from conda-forge, if it is not on PATH. Without micromamba, the rest of the line does.
conda_install() {
  PATH=$tools/$1/bin:$PATH
  if command -v "$1" >/dev/null; then
    return
  elif command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$tools/$1" --channel conda-forge "$1"
  else
    "${@:2}"
  fi
}

# Installs these programs from Debian's packages of the same names, if they are not on PATH.
apt_install() {
  if ! hash "$@" 2>/dev/null; then
    apt-get update -qq
    apt-get install -y -qq "$@"
  fi
}

# A check calls this once it has installed its tools. .ci/run has it stop there while the tests compile.
tools_ready() {
  [[ -z ${ONLY_TOOLS:-} ]] || exit 0
}

# With the whole workspace selected, cargo picks the features that `cargo test --workspace` built with. `-p` would not.
e2e() {
  "$cargo" test --workspace --test e2e -- "$@"
}

# Prints where cargo keeps the binaries (target_directory) or what it compiles on the way (build_directory).
cargo_folder() {
  "$cargo" metadata --no-deps --format-version 1 | jq -r ".$1"
}
