"""Scoring files or data frames, with no server."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

import pandas as pd

from survarena.leaderboard import Leaderboard
from survarena_cohort.data_block import Feature
from survarena_cohort.faults import Fault, InputError, listed, refuse_any
from survarena_cohort.features import read_levels, subgroup_labels
from survarena_cohort.outcomes import ID_NAMES, Outcomes, id_faults, read_outcomes
from survarena_cohort.predictions import against_baselines, read_predictions
from survarena_cohort.tables import Column, Source, Table, read_table
from survarena_scoring.board import score_entries
from survarena_scoring.entry import Entry
from survarena_scoring.protocol import METRICS, Device, Method, Metric, Protocol, ScoringError


def _names(value: str | Collection[str]) -> list[str]:
    return [value] if isinstance(value, str) else list(dict.fromkeys(value))


def _read_entries(
    predictions: Mapping[str, Source], outcomes: Outcomes, horizon: float, baselines: list[str]
) -> list[Entry]:
    if not isinstance(predictions, Mapping) or not predictions:
        raise InputError('give the predictions by name, as in {"my model": "predictions.csv"}')
    if unknown := [name for name in baselines if name not in predictions]:
        raise InputError(f"the baseline {listed(unknown)} is not among {listed(predictions)}")
    entries, faults = [], []
    for name, source in predictions.items():
        try:
            entries.append(
                read_predictions(source, str(name), outcomes.ids, horizon, name in baselines)
            )
        except InputError as error:
            faults += error.faults
    refuse_any(faults)
    usual = [entry for entry in entries if entry.baseline]
    return [entry.noting(against_baselines(entry, usual)) for entry in entries]


def _columns(table: Table, names: list[str], outcomes: Outcomes) -> dict[str, Column]:
    """In the order of the outcomes. The table may hold other patients too."""
    ids = table.column(*ID_NAMES)
    refuse_any(id_faults(ids))
    rows = pd.Index(ids.text).get_indexer(pd.Index(outcomes.ids))
    if (rows < 0).any():
        raise InputError(Fault(f"there is no row for {listed(outcomes.ids[rows < 0])}", table.file))
    return {name: table.column(name).take(rows) for name in names}


def _covariates(
    table: Table, outcomes: Outcomes, subgroups: list[str], dependence: list[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    columns = _columns(table, subgroups + dependence, outcomes)
    faults: list[Fault] = []
    levels = {name: read_levels(columns[name], Feature(column=name), faults) for name in subgroups}
    numbers = {name: columns[name].numbers(faults) for name in dependence}
    refuse_any(faults)
    return {name: subgroup_labels(found) for name, found in levels.items()}, numbers


def score(
    outcomes: Source,
    predictions: Mapping[str, Source],
    horizon: float = 24,
    *,
    metrics: Sequence[str] | None = None,
    baselines: str | Collection[str] = (),
    replicates: int = 10_000,
    permutations: int = 10_000,
    seed: int = 0,
    method: Method = "standard",
    primary_metric: str | None = None,
    threshold: float = 0.5,
    analyses: bool = False,
    subgroups: str | Collection[str] = (),
    dependence: str | Collection[str] = (),
    features: Source | None = None,
    device: Device = "auto",
) -> Leaderboard:
    """Score, compare and rank prognostic models. docs/statistics.md defines every figure.

    Parameters
    ----------
    outcomes
        A path or data frame with `id`, `time` (months) and `event`.
    predictions
        For each entry's name, a path or data frame with `id`, `binary` (the probability of the
        event by the horizon), and optionally `risk` (higher is worse) and `survival_<month>`.
    horizon
        In months.
    metrics
        By default all of auroc, ap, c_index, c_index_at_horizon, uno_c, brier and ibs.
    baselines
        The entries that every other is compared with.
    replicates, permutations
        For the intervals, and for the test against chance. 0 skips either.
    method
        "radcure" gives the procedure of the RADCURE challenge paper.
    analyses
        Add calibration, decision curves, risk groups at `threshold`, AUROC over time and the
        ensemble. `subgroups` or `dependence` turns this on too.
    subgroups, dependence
        Columns to give results by, and columns of numbers to correlate predictions with. They
        are read from `features`, a table with `id`, or else from `outcomes`.
    device
        "cpu", "cuda", or "auto" for a GPU where a short trial shows it to be faster.

    Raises
    ------
    InputError
        With each fault's file, row and column.
    """
    subgroups, dependence = _names(subgroups), _names(dependence)
    try:
        protocol = Protocol(
            horizon=float(horizon),
            metrics=METRICS if metrics is None else cast(tuple[Metric], tuple(_names(metrics))),
            primary_metric=cast(Metric | None, primary_metric),
            replicates=int(replicates),
            permutations=int(permutations),
            seed=int(seed),
            method=method,
            threshold=float(threshold),
        )
        cohort, table = read_outcomes(outcomes)
        entries = _read_entries(predictions, cohort, protocol.horizon, _names(baselines))
        if features is not None:
            table = read_table(features, [*ID_NAMES, *subgroups, *dependence], label="features")
        wanted = subgroups or dependence
        covariates = _covariates(table, cohort, subgroups, dependence) if wanted else ({}, {})
        job = cohort.time, cohort.event, entries, protocol
        board: dict[str, Any] = dict(score_entries(*job, device))
        if analyses or wanted:
            from survarena_scoring.analyses import analyse
            from survarena_scoring.analyses.ensemble import ensemble

            found = dict(zip((e.name for e in entries), analyse(*job, *covariates), strict=True))
            for standing in board["entries"]:
                standing["analyses"] = found[standing["name"]]
            board["ensemble"] = ensemble(*job)
    except ScoringError as error:
        raise InputError(str(error)) from None
    return Leaderboard(board)
