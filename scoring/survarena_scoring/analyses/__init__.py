"""What a paper reports beyond the leaderboard. Each entry's analyses depend on it alone."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from survarena_scoring.analyses.calibration import calibration
from survarena_scoring.analyses.decisions import decisions, operating_curves
from survarena_scoring.analyses.dependence import dependence
from survarena_scoring.analyses.risk_groups import risk_groups
from survarena_scoring.analyses.slices import auroc_over_time, by_subgroup
from survarena_scoring.entry import Entry, Flags, Floats
from survarena_scoring.protocol import Protocol
from survarena_scoring.timeline import Timeline


def analyse(
    time: Floats,
    event: Flags,
    entries: Sequence[Entry],
    protocol: Protocol,
    subgroups: Mapping[str, NDArray[Any]],
    features: Mapping[str, Floats],
) -> list[dict[str, Any]]:
    """One result for each entry, in the JSON shape of docs/statistics.md.

    `subgroups` holds each patient's level as text, and `features` numbers with NaN for gaps.
    """
    timeline = Timeline(time, event, protocol.horizon, protocol.method)
    rows = timeline.rows
    entries = [entry.take(rows) for entry in entries]
    over_time = auroc_over_time(timeline, entries, protocol)
    groups = by_subgroup(timeline, entries, protocol, {k: v[rows] for k, v in subgroups.items()})
    return [
        {
            **decisions(timeline, entry.binary, protocol),
            **operating_curves(timeline, entry.binary),
            "calibration": calibration(timeline, entry.binary, protocol),
            "auroc_over_time": over_time[index],
            "risk_groups": risk_groups(timeline, entry.binary >= protocol.threshold),
            "dependence": [
                {"feature": name, **dependence(entry.binary, values[rows])}
                for name, values in features.items()
            ],
            "subgroups": groups[index],
        }
        for index, entry in enumerate(entries)
    ]
