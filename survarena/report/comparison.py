"""The report of `compare-models`."""

from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from survarena.report import write_page
from survarena.report.figures import data_uri
from survarena_worker.paper.drawing import STYLE, survival_curves

CUTS_DRAWN = 6
_TABLES = (
    "learners",
    "learner_comparisons",
    "feature_sets",
    "feature_set_comparisons",
    "importance",
    "hazard_ratios",
    "cut_points",
)


def write_comparison(found: dict[str, Any], folder: Path) -> Path:
    cuts, curves = found["cut_points"][:CUTS_DRAWN], None
    if cuts:
        with matplotlib.rc_context(STYLE):
            rows = -(-len(cuts) // 3)
            figure = Figure(figsize=(10.5, 3.1 * rows), layout="constrained")
            for place, cut in enumerate(cuts, start=1):
                title = f"{cut['feature'][:28]} at {cut['cut']:.3g}"
                survival_curves(figure.add_subplot(rows, 3, place), cut["groups"], title)
            curves = data_uri(figure)
    tables = {
        name: pd.DataFrame(found[name]).drop(columns=["folds", "groups"], errors="ignore")
        for name in _TABLES
        if found[name]
    }
    return write_page("comparison.html", found, tables, folder, curves=curves)
