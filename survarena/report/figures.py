"""The reports' matplotlib figures, as SVG in data URIs, where no script can run."""

import base64
import io
from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure

from survarena_scoring.rows import Row
from survarena_worker.paper.drawing import STYLE, against_correlation


def data_uri(figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def dependence(entries: Sequence[Row], metric: str) -> dict[str, str]:
    """A figure for each feature that predictions were correlated with."""
    drawn = {}
    for index, first in enumerate(entries[0]["analyses"]["dependence"]):
        points = [(e, e["analyses"]["dependence"][index]["value"]) for e in entries[:100]]
        with matplotlib.rc_context(STYLE):
            figure = Figure(figsize=(6, 3.6), layout="constrained")
            against_correlation(figure.subplots(), points, metric)
            drawn[first["feature"]] = data_uri(figure)
    return drawn
