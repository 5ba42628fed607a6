"""`compare-models`: which learner, and which inputs, do best on a challenge's training split."""

import itertools
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from survarena.checking import read_local
from survarena.printing import estimate_text, p_text, table_text
from survarena_baselines.comparison import corrected, effects
from survarena_baselines.comparison.folds import BUDGETS, Experiment, cross_validate
from survarena_baselines.interface import CannotFit
from survarena_baselines.tabular.tuning import LEARNERS
from survarena_cohort.baselines import Inputs, KineticsName, Network
from survarena_cohort.checks import check
from survarena_cohort.extras import require
from survarena_cohort.faults import InputError, listed

Json = dict[str, Any]
FEWEST_EVENTS = 20


def _experiment(
    path: Path, budget: str, kinetics: KineticsName, seed: int
) -> tuple[str, Experiment]:
    challenge, reading = read_local(path)
    if challenge.split.random and challenge.split.seed is None:
        raise InputError("give the random split a `seed`, or this would train on hidden patients")
    if refusals := check(challenge, reading)["refusals"]:
        raise InputError(*refusals)
    train = reading.cohort.part("train")
    if train.event.sum() < FEWEST_EVENTS:
        raise InputError(f"nested cross-validation needs {FEWEST_EVENTS} events in training")
    return challenge.title, Experiment(
        train, challenge.horizon_months, BUDGETS[budget], kinetics, seed
    )


def _importance(results: list[Json], folds: int) -> list[Json]:
    falls = pd.DataFrame([result.get("importance", {}) for result in results], dtype=float)
    return corrected.standings({str(name): falls[name].to_numpy() for name in falls.columns}, folds)


def compare_models(
    challenge_file: str | os.PathLike[str],
    learners: Sequence[str] | None = None,
    *,
    budget: str = "quick",
    reference: str = "cox",
    kinetics: KineticsName = "stein",
    seed: int = 0,
    jobs: int = -1,
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Json:
    """Nested, repeated cross-validation on the training split; docs/model-comparison.md has more.

    Learners are tested against `reference`, which also compares the feature sets. It is named
    beforehand because the winner, picked on the same folds, would flatter its own inputs. With
    `out`, finished fits are kept there, so that a run resumes, and so is the report.
    """
    start, names = time.perf_counter(), list(dict.fromkeys([reference, *(learners or LEARNERS)]))
    for given, known in (
        (names, LEARNERS),
        ([budget], BUDGETS),
        ([kinetics], get_args(KineticsName)),
    ):
        if unknown := set(given) - set(known):
            raise InputError(f"{listed(sorted(unknown))} is not one of {', '.join(known)}")
    if set(names) & set(get_args(Network)):
        require("deep", "a network")
    title, experiment = _experiment(Path(challenge_file), budget, kinetics, seed)
    sets: tuple[Inputs, ...] = ("BSL",) if experiment.train.scans is None else get_args(Inputs)
    full: Inputs = "BSL+TK" if "BSL+TK" in sets else "BSL"
    contenders = list(dict.fromkeys([(n, full) for n in names] + [(reference, s) for s in sets]))
    try:
        everyone = experiment.with_inputs(full, np.ones(len(experiment.train.ids), dtype=bool))
        with tempfile.TemporaryDirectory() as scratch:
            results = cross_validate(
                experiment, contenders, Path(out or scratch) / "fits", jobs, progress
            )
    except CannotFit as error:
        raise InputError(str(error)) from None

    scores = {
        pair: np.array([r["c_index"] for r in found], float) for pair, found in results.items()
    }
    by_learner = {name: scores[name, full] for name in names}
    by_set: dict[str, Any] = {inputs: scores[reference, inputs] for inputs in sets}
    folds, pairs = (
        experiment.budget.folds,
        [(later, first) for first, later in itertools.combinations(by_set, 2)],
    )
    ranked = corrected.standings(by_learner, folds)
    found = {
        "title": title,
        "patients": len(experiment.train.ids),
        "events": int(experiment.train.event.sum()),
        "budget": {
            "name": budget,
            "outer": experiment.budget[:2],
            **experiment.budget.search._asdict(),
        },
        "seed": seed,
        "inputs": full,
        "reference": reference,
        "learners": ranked,
        "learner_comparisons": corrected.differences(
            by_learner, [(n, reference) for n in names[1:]], folds
        ),
        "feature_sets": corrected.standings(by_set, folds),
        "feature_set_comparisons": corrected.differences(by_set, pairs, folds),
        "importance": _importance(results[ranked[0]["name"], full], folds),
        "hazard_ratios": effects.hazard_ratios(everyone),
        "cut_points": effects.cut_points(everyone, experiment.horizon),
        "problems": sorted(
            {r["problem"] for rows in results.values() for r in rows if "problem" in r}
        ),
        "seconds": time.perf_counter() - start,
    }
    if out is not None:
        from survarena.report.comparison import write_comparison

        write_comparison(found, Path(out))
    return found


def comparison_text(found: Json) -> str:
    def standings(key: str, *headings: str) -> str:
        return table_text(headings, ([row["name"], estimate_text(row)] for row in found[key][:15]))

    def tests(key: str) -> str:
        rows = (
            [r["name"], r["against"], estimate_text(r), p_text(r["p"]), p_text(r["q"])]
            for r in found[key]
        )
        return table_text(["", "Against", "Difference", "p", "q"], rows) if found[key] else ""

    cuts = (
        [r["feature"], f"{r['cut']:.3g}", p_text(r["p"]), p_text(r["q"])]
        for r in found["cut_points"][:15]
    )
    ratios = (
        [row["term"], estimate_text(row, 2), p_text(row["p"])] for row in found["hazard_ratios"]
    )
    blocks = [
        f"{found['title']}: {found['patients']:,} training patients, {found['events']:,} events",
        standings("learners", f"Learner, on {found['inputs']}", "C-index"),
        tests("learner_comparisons"),
        standings("feature_sets", f"Inputs, to {found['reference']}", "C-index"),
        tests("feature_set_comparisons"),
        standings("importance", f"Shuffled in {found['learners'][0]['name']}", "Fall in C-index"),
        table_text(["Term", "Hazard ratio", "p"], ratios),
        table_text(["Feature", "Best cut", "Corrected p", "q"], cuts),
        *found["problems"],
    ]
    return "\n\n".join(filter(None, blocks))
