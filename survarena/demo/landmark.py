"""A simulated trial in which tumour kinetics drive survival, as a landmark challenge."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from survarena_baselines.kinetics.simulation import paper_population, simulated_trial

LANDMARK = 4.5


def write_tables(folder: Path, patients: int = 2000, seed: int = 0) -> None:
    """Sizes follow Table S2 of Atsou et al.; the hazard and the other features are made up."""
    rng, population = np.random.default_rng(seed), paper_population()
    phi, scans = simulated_trial(rng, population, patients, scans=12)
    shrinkage, growth = ((phi - population.typical) / population.omega).T
    age, status = rng.normal(60, 7, patients).round(), rng.binomial(1, 0.6, patients)
    burden = np.log(scans.size[scans.offsets[:-1]] / 60)
    hazard = 0.6 * growth - 0.45 * shrinkage + 0.7 * burden + 0.02 * (age - 60) + 0.4 * status
    death, last_seen = (
        24 * rng.weibull(1.4, patients) * np.exp(-hazard / 1.4),
        rng.uniform(18, 48, patients),
    )
    time, ids = (
        np.minimum(death, last_seen).round(2),
        np.array([f"S{n:04}" for n in range(patients)]),
    )
    sizes = scans.until(time).to_frame(ids).round(2)
    nadir = sizes.groupby("id")["sld"].cummin()
    progression = (
        sizes[sizes["sld"] >= np.maximum(1.2 * nadir, nadir + 5)].groupby("id")["time"].min()
    )
    table = pd.DataFrame(
        {"id": ids, "months": time, "died": (death <= last_seen) * 1, "age": age, "ecog": status}
    )
    table["progression"] = table["id"].map(progression)
    table["progressed"] = table["progression"].notna() * 1
    table["set"] = np.where(np.arange(patients) % 5 < 3, "train", "test")
    table.to_csv(folder / "simulated-patients.csv", index=False)
    sizes.to_csv(folder / "simulated-sizes.csv", index=False)


def definition(slug: str) -> dict[str, Any]:
    return {
        "slug": slug,
        "title": "Simulated: survival after a landmark, from tumour kinetics",
        "description": (
            "All patients are simulated. The baselines use listed features (BSL), RECIST best "
            "overall response (BOR) and fitted tumour kinetics (TK)."
        ),
        "endpoint": "death",
        "origin": "the start of treatment",
        "horizon_months": 12,
        "landmark_months": LANDMARK,
        "public": True,
        "data": {
            "table": "simulated-patients.csv",
            "id": "id",
            "outcome": {
                "time": {"column": "months", "unit": "months"},
                "event": {"column": "died", "occurred": [1], "censored": [0]},
            },
            "features": {"age": {"column": "age"}, "ecog": {"column": "ecog", "type": "category"}},
            "tumour_sizes": {
                "table": "simulated-sizes.csv",
                "time": {"column": "time", "unit": "months"},
                "size": {"column": "sld", "unit": "mm"},
            },
        },
        "split": {"column": "set", "train": ["train"], "test": ["test"]},
    }


def write_challenge(folder: Path, slug: str) -> Path:
    write_tables(folder)
    (path := folder / f"{slug}.yaml").write_text(yaml.safe_dump(definition(slug), sort_keys=False))
    return path
