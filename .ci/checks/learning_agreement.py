"""Checks a trained model against scikit-learn, from nothing but the exported dataset.

Usage: learning_agreement.py FOLDER, which holds dataset.jsonl, model.json and scores.json: the
product's own probability for each row that has a `success`. This repeats the features, the split
and the fit as docs/learning.md states them.
"""

import json
import math
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

TOLERANCE = 1e-3
L2_PENALTY = 10
MEMORY = 0.995
PRIOR_HOLDS = 10
MAX_TAGS = 64
LEAST_TAG_EXAMPLES = 20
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

    def rate(self, row: Row) -> float:
        """The success rate of the row's agent at its lane."""
        rate = 0.5
        for key in self.keys(row):
            successes, holds = self.tallies[key]
            rate = (successes + PRIOR_HOLDS * rate) / (holds + PRIOR_HOLDS)
        return rate

    def add(self, row: Row) -> None:
        """Counts the row's hold."""
        for key in self.keys(row):
            successes, holds = self.tallies[key]
            self.tallies[key] = (successes * MEMORY + row["success"], holds * MEMORY + 1)


def tags_of(row: Row) -> list[str]:
    """The card's labels and project, each alone and with the agent's model or id."""
    card = row["card"]
    worker = (row["estimate"] or {}).get("model", row["agentId"])
    alone = [f"label:{label}" for label in card.get("labels", [])]
    alone += [f"project:{card['project']}"] if "project" in card else []
    return alone + [f"{tag}@{worker}" for tag in alone]


def commonest_tags(examples: list[Row]) -> list[str]:
    """The tags that a model weighs."""
    counts = Counter(tag for row in examples for tag in tags_of(row))
    common = [tag for tag, count in counts.items() if count >= LEAST_TAG_EXAMPLES]
    return sorted(common, key=lambda tag: (-counts[tag], tag))[:MAX_TAGS]


def inputs(row: Row, tags: list[str], chance_without_records: float) -> list[float]:
    """The row's own features, `recordChance`, `priority`, `earlierTries`, and then `tags`."""
    chance = min(max(row["estimate"]["chance"], 0.01), 0.99) if row["estimate"] else chance_without_records
    priority = row["card"]["priority"]
    of_card = [
        math.log(chance / (1 - chance)),
        math.copysign(math.log1p(abs(priority)), priority),
        min(row["card"]["tries"], 3),
    ]
    own = [row["features"][name] for name in OWN_FEATURES]
    return own + of_card + [float(tag in tags_of(row)) for tag in tags]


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

    tags = commonest_tags(examples)
    earlier = TrackRecords()
    for row in examples:
        row["inputs"] = inputs(row, tags, earlier.rate(row))
        earlier.add(row)
    print(f"{len(tags)} tags")

    fitted, held_out = split(examples)
    all_but_tags = list(range(len(OWN_FEATURES) + 3))
    scaler = make_column_transformer((StandardScaler(), all_but_tags), remainder="passthrough")
    model = make_pipeline(scaler, LogisticRegression(C=1 / L2_PENALTY, tol=1e-10, max_iter=10_000))
    model.fit(np.array([row["inputs"] for row in fitted]), [row["success"] for row in fitted])

    labels = [row["success"] for row in held_out]
    predicted = model.predict_proba(np.array([row["inputs"] for row in held_out]))[:, 1]
    served = model.predict_proba(np.array([inputs(row, tags, 0.5) for row in examples]))[:, 1]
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
