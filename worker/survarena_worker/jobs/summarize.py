"""Set the sites' reports beside the challenge's own test: change, ranks, pooling and case mix."""

import json
import math

import numpy as np
import pandas as pd
from scipy import stats

from survarena_cohort.external.brief import Brief, Expected
from survarena_cohort.external.report import Figure, level_counts, mix_of, picked
from survarena_scoring.comparisons import q_values
from survarena_scoring.intervals import figure
from survarena_scoring.pooling import change, pooled, shift_in_levels
from survarena_server import blinding
from survarena_server.challenges.release import read_brief
from survarena_server.columns import Json
from survarena_server.sites.models import SiteReport
from survarena_worker.context import Assignment

REST = "(all others)"


def _shift(mix: Json, patients: int, training: pd.Series, expected: Expected) -> Json:
    """Levels that either side hides are counted together on both."""
    ours, counts = mix_of(training, expected), level_counts(training, expected)
    levels = [k for k in counts if k in mix["counts"] and (k in ours.counts or not counts[k])]
    levels = levels if expected.quantiles else sorted(levels)
    table = np.array([[side[level] for level in levels] for side in (mix["counts"], counts)])
    table = np.column_stack([table.reshape(2, -1), [patients, len(training)] - table.sum(axis=1)])
    p, difference = shift_in_levels(table)
    if None not in (mix["mean"], mix["sd"], ours.mean):
        spread = math.sqrt((mix["sd"] ** 2 + training.var()) / 2)
        difference = (mix["mean"] - training.mean()) / spread
    shares = table / table.sum(axis=1, keepdims=True)
    return {
        "p": figure(p),
        "standardized_difference": figure(difference),
        "mean": {"site": mix["mean"], "training": ours.mean},
        "levels": [
            {"level": level, "patients": int(count), "site": site, "training": round(usual, 2)}
            for level, count, site, usual in zip([*levels, REST], table[0], *shares, strict=True)
            if site or usual
        ],
    }


def _case_mix(report: Json, brief: Brief, training: pd.DataFrame) -> list[Json]:
    rows = [
        {"feature": name} | _shift(report["case_mix"][name], report["patients"], training[name], e)
        for name, e in brief.features.items()
        if name in report["case_mix"]
    ]
    corrected = q_values(np.array([row["p"] for row in rows], dtype=float))
    return [row | {"q": figure(q)} for row, q in zip(rows, corrected, strict=True)]


def _agreement(results: dict[str, Json], internal: dict[str, Json], metric: str) -> Json:
    """Kendall's tau-b between the two orders of the entries that both have."""
    shared = [id for id in results if id in internal and metric in results[id]["metrics"]]
    values = np.array(
        [[side[id]["metrics"][metric]["value"] for id in shared] for side in (results, internal)],
        dtype=float,
    )
    varied = len(shared) > 1 and np.ptp(values, axis=1).all()
    leaders = [
        {id for id in shared if side[id]["rank"] == min(side[i]["rank"] or 1e9 for i in shared)}
        for side in (results, internal)
    ]
    return {
        "entries": len(shared),
        "kendall_tau": figure(stats.kendalltau(*values).statistic) if varied else None,
        "same_best": bool(leaders[0] & leaders[1]) if len(shared) > 1 else None,
    }


def current_reports(assignment: Assignment) -> list[Json]:
    with assignment.installation.read() as session:
        reports = [session.get_one(SiteReport, id).content for id in assignment.detail["reports"]]
    return [report for report in reports if report["version"] == assignment.challenge.version]


def summary(assignment: Assignment) -> Json:
    """From published precision only, so that it tells no more than the leaderboard does."""
    challenge, board = assignment.challenge, assignment.board()
    brief, training = read_brief(assignment.storage, challenge), assignment.patients("train")
    reports = current_reports(assignment)
    internal = {entry["id"]: blinding.rounded(entry) for entry in board["entries"]}
    scored = {
        report["site"]: {e["id"]: e for e in report["entries"] if e["status"] == "scored"}
        for report in reports
    }
    entries = []
    for id, entry in internal.items():
        if not (sites := {site: found[id] for site, found in scored.items() if id in found}):
            continue
        metrics = {}
        for metric, own in entry["metrics"].items():
            at = {s: e["metrics"][metric] for s, e in sites.items() if metric in e["metrics"]}
            metrics[metric] = {
                "internal": picked(Figure, own),
                "sites": {
                    site: found | {"change": change(found, own)} for site, found in at.items()
                },
                "pooled": pooled(list(at.values())),
            }
        known = {key: entry[key] for key in ("id", "name", "baseline", "rank")}
        entries.append(known | {"metrics": metrics})
    return {
        "entries": entries,
        "sites": {
            report["site"]: {
                "ranks": _agreement(scored[report["site"]], internal, brief.protocol.ranking[0]),
                "case_mix": _case_mix(report, brief, training.features),
            }
            for report in reports
        },
    }


def run(assignment: Assignment) -> None:
    assignment.deliver(json.dumps(blinding.rounded(summary(assignment))).encode())
