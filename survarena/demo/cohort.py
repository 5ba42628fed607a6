"""The GBSG2 trial, as lifelines ships it, and the demo's challenge files."""

from pathlib import Path

import numpy as np
import yaml

HORIZON = 36
CREDIT = (
    "686 women with node-positive breast cancer, from the German Breast Cancer Study Group's "
    "trial GBSG2 (Schumacher et al., J Clin Oncol 1994). The data are real and public; the teams "
    "are part of the demo."
)
FEATURES = {
    "age": {"column": "age", "unit": "years"},
    "menopause": {"column": "menostat"},
    "hormone_therapy": {"column": "horTh"},
    "tumour_size": {"column": "tsize", "unit": "mm"},
    "grade": {"column": "tgrade"},
    "nodes": {"column": "pnodes", "description": "Positive lymph nodes"},
    "progesterone": {"column": "progrec", "unit": "fmol"},
    "oestrogen": {"column": "estrec", "unit": "fmol"},
}


def write_challenge(folder: Path, slug: str, finished: bool) -> Path:
    """Both challenges train on the same half of the patients, so neither gives the other away."""
    from lifelines.datasets import load_gbsg2

    table = load_gbsg2()
    table["part"] = np.array(list("abcd"))[np.random.default_rng(0).permutation(len(table)) % 4]
    table.to_csv(folder / "gbsg2.csv", index_label="patient")
    hidden = {"test": ["c", "d"]} if finished else {"validation": ["c"], "test": ["d"]}
    phases = [{"name": "final", "split": "test"}]
    challenge = {
        "slug": slug,
        "title": "Breast cancer recurrence" + ("" if finished else ", open round"),
        "description": CREDIT,
        "endpoint": "recurrence or death",
        "origin": "trial entry",
        "horizon_months": HORIZON,
        "public": True,
        "data": {
            "table": "gbsg2.csv",
            "id": "patient",
            "outcome": {
                "time": {"column": "time", "unit": "days"},
                "event": {"column": "cens", "occurred": [1], "censored": [0]},
            },
            "features": FEATURES,
        },
        "split": {"column": "part", "train": ["a", "b"], **hidden},
        "phases": phases if finished else [{"name": "practice", "split": "validation"}, *phases],
        "baselines": [
            {"name": "baseline-size", "model": "linear", "features": ["age", "tumour_size"]},
            {"name": "baseline-clinical", "model": "linear"},
        ],
        "subgroups": ["menopause", "hormone_therapy"],
        "dependence": ["tumour_size"],
    }
    (path := folder / f"{slug}.yaml").write_text(yaml.safe_dump(challenge, sort_keys=False))
    return path
