#!/usr/bin/env bash
# Lints the Python scripts, checks a model against scikit-learn on the exported dataset,
# and tries the gate on 20 seeded fleets of each kind.
set -euo pipefail

tools=$PWD/target/tools/learning
[[ -d $tools ]] || python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --disable-pip-version-check 'scikit-learn>=1.5,<2' mypy ruff

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

scripts=(.ci/checks/*.py)
"$tools/bin/ruff" check --no-cache --line-length 110 "${scripts[@]}"
"$tools/bin/ruff" format --no-cache --line-length 110 --check "${scripts[@]}"
"$tools/bin/mypy" --strict --ignore-missing-imports --cache-dir "$tools/mypy-cache" "${scripts[@]}"

# With the whole workspace selected, nothing that `cargo test --workspace` built is built again.
LEARNING_EXPORT=$work "${CARGO:-cargo}" test --workspace --test e2e -- --ignored learning::
"$tools/bin/python" .ci/checks/learning_agreement.py "$work"

"${CARGO:-cargo}" test --release -p learning --features fit --lib -- --ignored --nocapture
