"""A simulated cohort table with its challenge file."""

import numpy as np
import pandas as pd
import yaml

from survarena.demo import landmark
from survarena_cohort.challenge_file import read_challenge_files
from survarena_cohort.reading import read_cohort
from tests import simulated


def table(patients=600, seed=0, prefix="MRN"):
    rng = np.random.default_rng(seed)
    hazard, time, event = simulated.outcomes(rng, patients, mean_months=45)
    return pd.DataFrame(
        {
            "mrn": [f"{prefix}-{number:05}" for number in range(patients)],
            "months": time.round(4),
            "status": np.where(event, "Dead", "Alive"),
            "age": (60 + 6 * hazard + 6 * rng.normal(size=patients)).round(1),
            "stage": np.where(hazard + rng.normal(size=patients) > 0.3, "late", "early"),
            "sex": rng.choice(["F", "M"], patients),
            "cause": np.where(event, "tumour", ""),
            "part": np.resize(["train", "val", "test"], patients),
        }
    )


def definition(validation=False, **changes):
    spec = {
        "slug": "trial",
        "title": "A simulated trial",
        "endpoint": "death",
        "origin": "diagnosis",
        "horizon_months": 24,
        "replicates": 1000,
        "permutations": 200,
        "data": {
            "table": "cohort.csv",
            "id": "mrn",
            "outcome": {
                "time": {"column": "months", "unit": "months"},
                "event": {"column": "status", "occurred": ["Dead"], "censored": ["Alive"]},
            },
            "features": {name: {"column": name} for name in ("age", "stage", "sex")},
        }
        | changes.pop("data", {}),
        "split": {"column": "part", "train": ["train"], "test": ["test"]},
        "baselines": [{"name": "clinical", "model": "linear"}],
    }
    if validation:
        spec["split"]["validation"] = ["val"]
        spec["phases"] = [
            {"name": "practice", "split": "validation"},
            {"name": "final", "split": "test"},
        ]
    return spec | changes


def write(folder, frame=None, **changes):
    folder.mkdir(exist_ok=True)
    (table() if frame is None else frame).to_csv(folder / "cohort.csv", index=False)
    (folder / "challenge.yaml").write_text(yaml.safe_dump(definition(**changes), sort_keys=False))
    return folder / "challenge.yaml"


def read(path, seed="seed"):
    _, challenge, tables = read_challenge_files(path)
    return challenge, read_cohort(challenge, tables, seed)


def landmark_trial(folder, patients=500, post_progression=False, **changes):
    """The demo's simulated trial, with tumour sizes."""
    folder.mkdir(exist_ok=True)
    landmark.write_tables(folder, patients)
    spec = landmark.definition("trial") | {"replicates": 1000, "permutations": 0} | changes
    if post_progression:
        del spec["landmark_months"]
        spec["post_progression"] = {
            "time": {"column": "progression", "unit": "months"},
            "event": {"column": "progressed", "occurred": [1], "censored": [0]},
        }
    (folder / "challenge.yaml").write_text(yaml.safe_dump(spec))
    return folder / "challenge.yaml"


def predictions(features, noise=0.0, seed=0):
    """What a team might send for a downloaded table of features."""
    jitter = noise * np.random.default_rng(seed).normal(size=len(features))
    risk = (features["age"] - 60) / 10 + (features["stage"] == "late") + jitter
    return pd.DataFrame({"id": features["id"], "binary": 1 / (1 + np.exp(1 - risk)), "risk": risk})
