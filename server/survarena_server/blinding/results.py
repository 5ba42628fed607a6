"""What is shown of scores: exact to organizers, and coarse to others once they are published."""

from collections.abc import Sequence
from typing import Any

from survarena_scoring.disclosure import published, published_p
from survarena_scoring.protocol import direction
from survarena_server.blinding.roles import Viewer, denial
from survarena_server.challenges.models import Phase
from survarena_server.columns import Json

LADDER_DECIMALS = 2
# A smaller subgroup's AUROC would come close to naming its cases.
SUBGROUP_PATIENTS = 50


def ladder_value(value: float | None) -> float | None:
    return None if value is None else round(value, LADDER_DECIMALS)


def may_see_board(viewer: Viewer, phase: Phase) -> bool:
    shown = viewer.challenge.published_at is not None or phase.split != "test"
    return viewer.organizes or (viewer.sees_challenge and shown and not viewer.site)


def require_board(viewer: Viewer, phase: Phase) -> None:
    if not may_see_board(viewer, phase):
        raise denial(viewer, "test results stay hidden until the organizers publish them")


def sees_exactly(viewer: Viewer, phase: Phase, what: str) -> bool:
    """Whether the viewer gets exact figures or coarse ones. Raises if they get neither."""
    require_board(viewer, phase)
    if viewer.organizes:
        viewer.audited.append(f"saw {what}")
    elif phase.split != "test":
        raise denial(viewer, "only organizers see exact validation scores")
    return viewer.organizes


def rounded(value: Any, key: str = "") -> Any:
    """Every number in it to three decimals. A p or q of 0.001 means at most that."""
    if isinstance(value, dict):
        return {name: rounded(part, name) for name, part in value.items()}
    if isinstance(value, list):
        return [rounded(part) for part in value]
    if not isinstance(value, float):
        return value
    return published_p(value) if key in ("p", "q", "p_chance") else published(value)


def _coarse(source: Json, *keys: str) -> Json:
    return {key: rounded(source[key], key) for key in keys if key in source}


def _coarse_metrics(metrics: Json) -> Json:
    """The reason for a missing interval counts replicates, which would tell of event counts."""
    return {
        key: _coarse(found, "value", "low", "high", "p_chance")
        | (_coarse(found, "reason") if found["value"] is None else {})
        for key, found in metrics.items()
    }


def coarse_comparisons(rows: list[Json]) -> list[Json]:
    shown = ("entry", "against", "metric", "difference", "low", "high", "p", "q", "significant")
    return [_coarse(row, *shown) for row in rows if not row.get("alike")]


def coarse_board(board: Json) -> Json:
    shown = ("id", "name", "team", "baseline", "about", "rank", "rank_interval", "tied_with_best")
    ensemble = board["ensemble"]
    return {
        "precision": "coarse",
        **{key: board[key] for key in ("protocol", "inputs", "disqualified")},
        "cohort": _coarse(board["cohort"], "patients", "events"),
        "entries": [
            _coarse(entry, *shown, "notices") | {"metrics": _coarse_metrics(entry["metrics"])}
            for entry in board["entries"]
        ],
        "comparisons": coarse_comparisons(board["comparisons"]),
        "ensemble": ensemble
        and {
            "members": ensemble["members"],
            "metrics": _coarse_metrics(ensemble["metrics"]),
            "comparisons": coarse_comparisons(ensemble["comparisons"]),
        },
    }


def coarse_analyses(exact: Json, curves: Json | None) -> Json | None:
    """`curves` are those of `coarse_curves`. An entry that can have none gets nothing else."""
    if curves is None:
        return None
    interval, calibration = ("value", "low", "high"), exact["calibration"]
    return {
        **_coarse(curves, "threshold", "operating_curve", "decision_curve"),
        "calibration": {"curve": rounded(curves["calibration"])}
        | {key: _coarse(calibration[key], *interval) for key in ("observed_to_expected", "slope")},
        "risk_groups": _coarse(curves, "groups"),
        "subgroups": [
            _coarse(row, "feature", "level", "patients")
            | {"metrics": _coarse_metrics(row["metrics"])}
            for row in exact["subgroups"]
            if row["patients"] >= SUBGROUP_PATIENTS and not row["small"]
        ],
    }


def ladder_view(
    viewer: Viewer, phase: Phase, latest: Sequence[tuple[str | None, str, float | None]]
) -> Json:
    """From each (team, entry, Ladder value). Ranks follow the shown value, not the exact one."""
    require_board(viewer, phase)
    if phase.split != "validation":
        raise denial(viewer, "the Ladder gives feedback on the validation split only")
    metric = viewer.challenge.protocol.ranking[0]
    sign = direction(metric)
    shown = sorted(
        (-sign * value, team or entry, team is None)
        for team, entry, exact in latest
        if (value := ladder_value(exact)) is not None
    )
    merits = [merit for merit, _, _ in shown]
    return {
        "precision": "ladder",
        "protocol": viewer.challenge.scoring,
        "entries": [
            {
                "name": name,
                "team": None if baseline else name,
                "baseline": baseline,
                "rank": merits.index(merit) + 1,
                "rank_interval": None,
                "tied_with_best": None,
                "notices": [],
                "metrics": {metric: {"value": abs(merit), "low": None, "high": None}},
            }
            for merit, name, baseline in shown
        ],
        "comparisons": [],
    }
