"""A starter for a survarena challenge: an exponential survival model with a ridge penalty.

`train` runs while the image is built, and `predict` on the worker. Replace both. What must stay
is that `predict` reads /input/features.csv and writes /output/predictions.csv.
"""

import csv
import json
import math
import statistics
import sys
from pathlib import Path
from typing import Any

MODEL = Path("model.json")
PENALTY = 10
Row = dict[str, str]


def read(path: str) -> list[Row]:
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def value(row: Row, term: dict[str, Any]) -> float:
    """A blank cell means "not known", and hidden patients may have levels that training lacks."""
    cell = row[term["column"]]
    if "level" in term:
        return float(cell == term["level"]) - float(term["mean"])
    return float((float(cell) - term["mean"]) / term["scale"]) if cell else 0.0


def train() -> None:
    rows = read("/data/train.csv")
    terms: list[dict[str, Any]] = []
    for feature in read("/data/dictionary.csv")[3:]:  # after id, time and event
        cells = [row[feature["column"]] for row in rows]
        term: dict[str, Any] = {"column": feature["column"], "weight": 0.0}
        if feature["type"] == "category":
            shares = {level: cells.count(level) / len(cells) for level in sorted(set(cells))}
            terms += [term | {"level": level, "mean": share} for level, share in shares.items()]
        elif numbers := [float(cell) for cell in cells if cell]:
            mean, scale = statistics.fmean(numbers), statistics.pstdev(numbers) or 1
            terms.append(term | {"mean": mean, "scale": scale})

    events = [int(row["event"]) for row in rows]
    expected = [float(row["time"]) for row in rows]
    columns = [[value(row, term) for row in rows] for term in terms]
    rate = 1.0
    for _ in range(30):  # Newton steps, one weight at a time
        factor = sum(events) / sum(expected)
        rate, expected = rate * factor, [mean * factor for mean in expected]
        for term, x in zip(terms, columns, strict=True):
            slope = sum(v * (e - mean) for v, e, mean in zip(x, events, expected, strict=True))
            curvature = sum(v * v * mean for v, mean in zip(x, expected, strict=True))
            step = (slope - PENALTY * term["weight"]) / (curvature + PENALTY)
            term["weight"] += (step := max(-0.2, min(0.2, step)))
            expected = [mean * math.exp(step * v) for v, mean in zip(x, expected, strict=True)]

    horizon = json.loads(Path("/data/challenge.json").read_bytes())["protocol"]["horizon"]
    MODEL.write_text(json.dumps({"terms": terms, "rate": rate, "horizon": horizon}))


def predict() -> None:
    model = json.loads(MODEL.read_text())
    months = [*range(math.ceil(model["horizon"])), model["horizon"]]
    with Path("/output/predictions.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "binary", "risk", *(f"survival_{month:g}" for month in months)])
        for row in read("/input/features.csv"):
            risk = sum(term["weight"] * value(row, term) for term in model["terms"])
            curve = [math.exp(-model["rate"] * math.exp(min(risk, 50)) * t) for t in months]
            writer.writerow([row["id"], 1 - curve[-1], risk, *curve])


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]]()
