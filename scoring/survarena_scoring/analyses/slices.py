"""The leaderboard's metrics again, at other horizons and in subgroups."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from survarena_scoring.board import measure
from survarena_scoring.entry import Entry
from survarena_scoring.protocol import FEW, MAX_HORIZON, MAX_LEVELS, Protocol, ScoringError
from survarena_scoring.timeline import Timeline

Rows = list[list[dict[str, Any]]]


def _counts(timeline: Timeline) -> dict[str, Any]:
    return {**timeline.counts(), "small": min(len(timeline.cases), timeline.controls) < FEW}


def auroc_over_time(timeline: Timeline, entries: Sequence[Entry], protocol: Protocol) -> Rows:
    """Cumulative/dynamic AUROC of `risk`, at each quarter of the horizon up to twice it."""
    by_risk = [replace(entry, binary=entry.risk, curves=None) for entry in entries]
    results: Rows = [[] for _ in entries]
    for month in (protocol.horizon * quarter / 4 for quarter in range(1, 9)):
        then = Timeline(timeline.time, timeline.event, month)
        if then.controls and len(then.cases) and month <= MAX_HORIZON:
            settings = replace(protocol, horizon=month, metrics=("auroc",), primary_metric=None)
            for rows, metrics in zip(results, measure(then, by_risk, settings), strict=True):
                rows.append({"month": month, **_counts(then), **metrics["auroc"]})
    return results


def by_subgroup(
    timeline: Timeline,
    entries: Sequence[Entry],
    protocol: Protocol,
    subgroups: Mapping[str, NDArray[Any]],
) -> Rows:
    """The ranking metrics with each level as a cohort of its own, censoring weights included."""
    settings = replace(protocol, metrics=protocol.ranking)
    results: Rows = [[] for _ in entries]
    for feature, labels in subgroups.items():
        levels = np.unique(labels)
        if len(levels) > MAX_LEVELS:
            raise ScoringError(f"{feature} has over {MAX_LEVELS} levels, too many for subgroups")
        for level in levels:
            members = np.flatnonzero(labels == level)
            outcomes = timeline.time[members], timeline.event[members]
            group = Timeline(*outcomes, protocol.horizon, protocol.method)
            found = measure(group, [entry.take(members) for entry in entries], settings)
            label = {"feature": feature, "level": str(level), **_counts(group)}
            for rows, metrics in zip(results, found, strict=True):
                rows.append({**label, "metrics": metrics})
    return results
