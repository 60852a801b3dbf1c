"""Checks a trained model against scikit-learn, from nothing but the exported dataset.

Usage: learning_agreement.py FOLDER, which holds dataset.jsonl, model.json and scores.json: the
product's own probability for each row that has a `success`. This repeats the split, the track
records and the fit as docs/learning.md states them.
"""

import json
import math
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

TOLERANCE = 1e-3
L2_PENALTY = 10
MEMORY = 0.995
PRIOR_HOLDS = 10
OWN_FEATURES = ["stageRecord", "stageRuns", "successRate", "recency", "neverDispatched", "direct"]

Row = dict[str, Any]


class TrackRecords:
    """Faded successes and holds: of the fleet, of each agent, and of each agent at each lane."""

    def __init__(self) -> None:
        self.tallies: dict[tuple[str, ...], tuple[float, float]] = defaultdict(lambda: (0.0, 0.0))

    @staticmethod
    def keys(row: Row) -> list[tuple[str, ...]]:
        """From the widest tally to the narrowest."""
        return [(), (row["agentId"],), (row["agentId"], row["boardId"], row["stageKey"])]

    def inputs(self, row: Row) -> list[float]:
        """The row's own features, then `agentRecord` and `laneRecord`."""
        rate, log_odds = 0.5, []
        for key in self.keys(row):
            successes, holds = self.tallies[key]
            rate = (successes + PRIOR_HOLDS * rate) / (holds + PRIOR_HOLDS)
            log_odds.append(math.log(rate / (1 - rate)))
        return [row["features"][name] for name in OWN_FEATURES] + log_odds[1:]

    def add(self, row: Row) -> None:
        """Counts the row's hold."""
        for key in self.keys(row):
            successes, holds = self.tallies[key]
            self.tallies[key] = (successes * MEMORY + row["success"], holds * MEMORY + 1)


def split(examples: list[Row]) -> tuple[list[Row], list[Row]]:
    """Holds out the newest fifth, and every other example of the same cards."""
    start = examples[-(len(examples) // 5)]["createdAt"]
    cards = {(row["boardId"], row["cardId"]) for row in examples if row["createdAt"] >= start}
    fitted = [row for row in examples if (row["boardId"], row["cardId"]) not in cards]
    return fitted, [row for row in examples if (row["boardId"], row["cardId"]) in cards]


def differences(folder: Path) -> dict[str, float]:
    """How far each of our figures is from scikit-learn's."""
    rows = [json.loads(line) for line in (folder / "dataset.jsonl").read_text().splitlines()]
    examples = [row for row in rows if row["success"] is not None]
    metrics = json.loads((folder / "model.json").read_text())["metrics"]
    scores = json.loads((folder / "scores.json").read_text())
    print(f"{len(rows)} rows, {len(examples)} examples, scores from {min(scores):.3f} to {max(scores):.3f}")

    fitted, held_out = split(examples)
    records, inputs = TrackRecords(), []
    for row in fitted:
        inputs.append(records.inputs(row))
        records.add(row)
    model = make_pipeline(StandardScaler(), LogisticRegression(C=1 / L2_PENALTY, tol=1e-10, max_iter=10_000))
    model.fit(inputs, [row["success"] for row in fitted])

    labels = [row["success"] for row in held_out]
    predicted = model.predict_proba([records.inputs(row) for row in held_out])[:, 1]
    for row in held_out:
        records.add(row)
    served = model.predict_proba([records.inputs(row) for row in examples])[:, 1]
    return {
        "probability": float(np.max(np.abs(served - np.array(scores)))),
        "holdoutCount": abs(len(held_out) - metrics["holdoutCount"]),
        "auc": abs(roc_auc_score(labels, predicted) - metrics["auc"]),
        "accuracy": abs(accuracy_score(labels, predicted >= 0.5) - metrics["accuracy"]),
        "logLoss": abs(log_loss(labels, predicted) - metrics["logLoss"]),
    }


if __name__ == "__main__":
    found = differences(Path(sys.argv[1]))
    for name, difference in found.items():
        print(f"{name}: differs by at most {difference:.1e}")
    sys.exit(0 if all(difference <= TOLERANCE for difference in found.values()) else 1)
