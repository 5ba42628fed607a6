"""The average of all entries."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from survarena_scoring.board import replicate_values, summarize
from survarena_scoring.comparisons import compare
from survarena_scoring.entry import Entry, Flags, Floats
from survarena_scoring.ordering import midranks, places_of
from survarena_scoring.protocol import Protocol
from survarena_scoring.timeline import Timeline


def average(members: Sequence[Entry]) -> Entry:
    """The mean of `binary`, of the ranks of `risk` (whose scales differ), and of the curves."""
    members = sorted(members, key=lambda member: member.name)
    curves = [member.curves for member in members if member.curves is not None]
    return Entry(
        "ensemble",
        np.mean([member.binary for member in members], axis=0),
        np.mean([midranks(places_of(member.risk)) for member in members], axis=0),
        np.mean(curves, axis=0) if len(curves) == len(members) else None,
    )


def ensemble(
    time: Floats, event: Flags, entries: Sequence[Entry], protocol: Protocol
) -> dict[str, Any] | None:
    """The ensemble of the entries that are not baselines, compared with each baseline.

    It is no competitor: it takes no rank, and its tests are a family of their own.
    """
    members = [entry for entry in entries if not entry.baseline]
    if len(members) < 2:
        return None
    baselines = sorted((entry for entry in entries if entry.baseline), key=lambda e: e.name)
    scored = [average(members), *baselines]
    timeline = Timeline(time, event, protocol.horizon, protocol.method)
    values = replicate_values(timeline, scored, protocol)
    names, pairs = [entry.name for entry in scored], [(0, row) for row in range(1, len(scored))]
    return {
        "members": sorted(member.name for member in members),
        "metrics": summarize(timeline, scored[:1], values, protocol)[0],
        "comparisons": [
            comparison
            for column, metric in enumerate(protocol.metrics)
            for comparison in compare(names, values[:, column], metric, pairs)
        ],
    }
