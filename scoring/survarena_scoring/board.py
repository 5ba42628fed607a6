"""A leaderboard: what `survarena.score`, the command line and the workers all call."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, TypedDict

import numpy as np

from survarena_scoring.bootstrap import bootstrap
from survarena_scoring.comparisons import Comparison, compare
from survarena_scoring.entry import Entry, Flags, Floats
from survarena_scoring.intervals import Estimate, estimates, figure
from survarena_scoring.machine import batches
from survarena_scoring.permutation import p_against_chance
from survarena_scoring.protocol import (
    LOSSES,
    Device,
    Metric,
    Protocol,
    ScoringError,
    direction,
)
from survarena_scoring.ranking import rank_intervals, ranks
from survarena_scoring.threads import in_threads
from survarena_scoring.timeline import Timeline

MAX_ENTRIES = 5_000


class Standing(TypedDict):
    name: str
    baseline: bool
    rank: int | None
    rank_interval: list[int] | None
    tied_with_best: bool | None
    notices: list[str]
    metrics: dict[str, Estimate]


class Board(TypedDict):
    protocol: dict[str, Any]
    cohort: dict[str, int]
    entries: list[Standing]
    comparisons: list[Comparison]


def computed_as(metric: Metric, protocol: Protocol) -> Metric:
    """The RADCURE paper's C-index is the one cut at the horizon."""
    return "c_index_at_horizon" if (metric, protocol.method) == ("c_index", "radcure") else metric


def why_undefined(metric: Metric, timeline: Timeline) -> str:
    if metric in LOSSES:
        return "follow-up ends before the horizon"
    if metric in ("auroc", "ap"):
        if timeline.controls:
            return "no patient has the event by the horizon"
        return "no patient is known to be event-free at the horizon"
    if metric == "c_index":
        return "no two patients can be compared: nobody is followed beyond an event"
    return "no two patients can be compared: nobody is followed beyond an event by the horizon"


def _check(entries: Sequence[Entry], patients: int, protocol: Protocol) -> None:
    if len(entries) > MAX_ENTRIES:
        raise ScoringError(f"at most {MAX_ENTRIES:,} entries can be scored together")
    if len({entry.name for entry in entries}) < len(entries):
        raise ScoringError("two entries have the same name")
    curves = (patients, len(protocol.months))
    for entry in entries:
        shapes = (entry.binary, (patients,)), (entry.risk, (patients,)), (entry.curves, curves)
        for array, shape in shapes:
            if array is not None and (array.shape != shape or not np.isfinite(array).all()):
                raise ScoringError(f"{entry.name}: predictions must be finite, of shape {shape}")


def replicate_values(
    timeline: Timeline, entries: Sequence[Entry], protocol: Protocol, device: Device = "cpu"
) -> Floats:
    """`bootstrap` under a protocol: shape (entries, protocol.metrics, 1 + replicates)."""
    metrics = [computed_as(metric, protocol) for metric in protocol.metrics]
    return bootstrap(timeline, entries, metrics, protocol.replicates, protocol.seed, device)


def summarize(
    timeline: Timeline, entries: Sequence[Entry], values: Floats, protocol: Protocol
) -> list[dict[str, Estimate]]:
    """Each entry's metrics with their intervals, from `replicate_values`."""
    results: list[dict[str, Estimate]] = [{} for _ in entries]

    def fill(batch: slice) -> None:
        for column, metric in enumerate(protocol.metrics):
            reason = why_undefined(computed_as(metric, protocol), timeline)
            found = estimates(values[batch, column], reason)
            for entry, result, estimate in zip(entries[batch], results[batch], found, strict=True):
                if metric == "ibs" and entry.curves is None:
                    estimate["reason"] = "the entry has no survival curves"
                result[metric] = estimate

    in_threads(fill, list(batches(len(entries), 16 * values.shape[2], most=8)))
    return results


def measure(
    timeline: Timeline, entries: Sequence[Entry], protocol: Protocol, device: Device = "cpu"
) -> list[dict[str, Estimate]]:
    """Each entry's metrics with their intervals, without tests or ranks."""
    values = replicate_values(timeline, entries, protocol, device)
    return summarize(timeline, entries, values, protocol)


def _pairs(entries: Sequence[Entry], order: list[int], protocol: Protocol) -> list[tuple[int, int]]:
    if protocol.method == "radcure":
        return [(order[0], other) for other in order[1:]]
    baselines = [row for row in order if entries[row].baseline]
    if len(baselines) == len(entries):  # then they are all that there is to compare
        return list(itertools.combinations(baselines, 2))
    return [(row, other) for row in order if not entries[row].baseline for other in baselines]


def score_entries(
    time: Floats,
    event: Flags,
    entries: Sequence[Entry],
    protocol: Protocol,
    device: Device = "auto",
) -> Board:
    """Score, compare and rank entries on one cohort.

    Parameters
    ----------
    time : (patients,)
        Months to the event or to censoring. Sort patients by id first: among patients with the
        same outcome, their order decides who is drawn into which replicate.
    event : (patients,)
        True where the event was seen.
    entries
        Predictions in the same order.

    Returns
    -------
    The JSON shape of docs/statistics.md, best entry first.
    """
    timeline = Timeline(time, event, protocol.horizon, protocol.method)
    _check(entries, timeline.given, protocol)
    values = replicate_values(timeline, entries, protocol, device)
    results = summarize(timeline, entries, values, protocol)
    if protocol.permutations:
        metrics = [computed_as(metric, protocol) for metric in protocol.metrics]
        chance = p_against_chance(
            timeline, entries, metrics, values[:, :, 0], protocol.permutations, protocol.seed
        )
        for result, row in zip(results, chance, strict=True):
            for estimate, p in zip(result.values(), row, strict=True):
                estimate["p_chance"] = figure(p)

    columns = [protocol.metrics.index(metric) for metric in protocol.ranking]
    signs = np.array([direction(metric) for metric in protocol.ranking])
    places = ranks(values[:, columns, 0] * signs)
    intervals = rank_intervals(values[:, columns[0]] * signs[0])
    names = [entry.name for entry in entries]
    order = sorted(range(len(entries)), key=lambda row: (places[row] or np.inf, names[row]))
    pairs = _pairs(entries, order, protocol)
    return Board(
        protocol=asdict(protocol)
        | {"metrics": list(protocol.metrics), "primary_metric": protocol.ranking[0]},
        cohort=timeline.counts(),
        entries=[
            Standing(
                name=names[row],
                baseline=entries[row].baseline,
                rank=places[row],
                rank_interval=list(interval) if (interval := intervals[row]) else None,
                tied_with_best=interval[0] == 1 if interval else None,
                notices=list(entries[row].notices),
                metrics=results[row],
            )
            for row in order
        ],
        comparisons=[
            comparison
            for column, metric in enumerate(protocol.metrics)
            for comparison in compare(
                names, values[:, column], metric, pairs, one_sided=protocol.method == "radcure"
            )
        ],
    )
