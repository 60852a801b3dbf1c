#!/usr/bin/env bash
# Lints the Python scripts, checks a model against scikit-learn on the exported dataset,
# and tries the gate on 20 seeded fleets of each kind.
source .ci/lib.sh

pip_install learning 'scikit-learn>=1.5,<2' mypy ruff
tools_ready

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

scripts=(.ci/checks/*.py)
ruff check --no-cache --line-length 110 "${scripts[@]}"
ruff format --no-cache --line-length 110 --check "${scripts[@]}"
mypy --strict --ignore-missing-imports --cache-dir "$tools/mypy-cache" "${scripts[@]}"

LEARNING_EXPORT=$work e2e --ignored learning::
python .ci/checks/learning_agreement.py "$work"

"$cargo" test --workspace --lib -- --ignored --nocapture tests::experiments::
