"""`survarena.score` beside rapidstats, fast-cindex and a scikit-learn and lifelines loop.

Our time is the whole public call on data frames: reading and checking them, resampling, intervals
and ranks. The peers get ready arrays, and rapidstats the fastest of its settings.
"""

import multiprocessing
import os
import resource
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import survarena
from benchmarks.targets import finish, report, seconds
from tests import simulated

# With the default stack, rapidstats 0.4.2 crashes at 10,000 replicates.
os.environ.setdefault("RUST_MIN_STACK", str(2**28))

REPLICATES = 10_000
THREE = ["auroc", "ap", "c_index"]


def field(patients: int, entries: int, early: bool, decimals: int | None = None) -> tuple[Any, Any]:
    rng = np.random.default_rng(patients + entries)
    hazard, time, event = simulated.outcomes(rng, patients, early)
    ids = [f"P{number}" for number in range(patients)]
    models = (
        simulated.entry(rng, "", hazard, rng.uniform(0.3, 2), decimals=decimals)
        for _ in range(entries)
    )
    frames = {f"m{number}": simulated.frame(ids, model) for number, model in enumerate(models)}
    return pd.DataFrame({"id": ids, "time": time, "event": event}), frames


def _arrays(outcomes: Any, frame: Any) -> tuple[Any, ...]:
    """The peers have no censoring weights, so for AUROC they drop the early-censored."""
    time, event = outcomes["time"].to_numpy(), outcomes["event"].to_numpy()
    known = event | (time >= 24)
    return (
        time,
        event,
        frame["risk"].to_numpy(),
        (event & (time <= 24))[known],
        frame["binary"].to_numpy()[known],
    )


def peers(outcomes: Any, frames: Any) -> tuple[float, float]:
    import fast_cindex
    import rapidstats

    arrays = [_arrays(outcomes, frame) for frame in frames.values()]
    time, event, risk, case, binary = arrays[0]
    fast_cindex.bootstrap_cindex(time, risk, event, 10)
    settings = [
        rapidstats.Bootstrap(REPLICATES, seed=0, sampling_method=method, chunksize=size)
        for method in ("multinomial", "poisson")
        for size in (None, 1000)
    ]
    best = min(settings, key=lambda setting: seconds(partial(setting.roc_auc, case, binary)))
    auroc = sum(seconds(partial(best.roc_auc, case, binary)) for *_, case, binary in arrays)
    concordance = partial(fast_cindex.bootstrap_cindex, n_bootstraps=REPLICATES)
    return auroc, sum(seconds(partial(concordance, t, risk, e)) for t, e, risk, *_ in arrays)


def plain_loop(outcomes: Any, frames: Any, replicates: int = 100) -> float:
    """On one core, scaled up from one entry and `replicates`."""
    from lifelines.utils import concordance_index
    from sklearn.metrics import average_precision_score, roc_auc_score

    time, event, risk, case, binary = _arrays(outcomes, frames["m0"])
    rng = np.random.default_rng(0)

    def once() -> None:
        rows, known = (rng.integers(size, size=size) for size in (len(time), len(case)))
        roc_auc_score(case[known], binary[known])
        average_precision_score(case[known], binary[known])
        concordance_index(time[rows], -risk[rows], event[rows])

    return seconds(once, replicates) * REPLICATES * len(frames)


def against_peers(patients: int, early: bool) -> None:
    outcomes, frames = field(patients, 16, early)
    plain = {name: frame[["id", "binary", "risk"]] for name, frame in frames.items()}
    three = partial(survarena.score, outcomes, plain, metrics=THREE, permutations=0, device="cpu")
    everything = partial(survarena.score, outcomes, frames, baselines=["m0", "m1"], device="cpu")
    everything()
    auroc, concordance = peers(outcomes, frames)
    theirs, ours, whole = auroc + concordance, seconds(three, 7), seconds(everything, 3)
    report(f"n = {patients:,}, 16 entries, {'with' if early else 'no'} early censoring")
    report(f"  rapidstats {auroc:.1f} s + fast-cindex {concordance:.1f} s = {theirs:.1f} s")
    report(f"  three metrics: {ours:.3f} s, {theirs / ours:.0f} times as fast", theirs / ours >= 40)
    loop = plain_loop(outcomes, frames)
    report(f"  the loop (scaled up): {loop:,.0f} s, {loop / ours:,.0f} times ours")
    report(
        f"  seven metrics and all tests: {whole:.2f} s, {theirs / whole:.0f} times as fast",
        theirs / whole >= 5,
    )


def large_cohort(entries: int) -> tuple[float, float]:
    outcomes, frames = field(100_000, entries, True)
    taken = seconds(partial(survarena.score, outcomes, frames, baselines="m0", device="cpu"))
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main() -> None:
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        taken, peak = fresh.apply(large_cohort, (16,))
    report(
        f"n = 100,000, 16 entries, everything: {taken:.0f} s, {peak:.2f} GiB with the inputs",
        peak < 2e9 / 2**30,
    )
    for patients in (750, 7500):
        for early in (False, True):
            against_peers(patients, early)
    for early, decimals in ((False, None), (True, None), (True, 3)):
        taken = seconds(
            partial(survarena.score, *field(750, 1000, early, decimals), baselines=["m0", "m1"])
        )
        case = ("early censoring" if early else "no early censoring") + ", tied scores" * bool(
            decimals
        )
        report(f"n = 750, 1,000 entries, everything, {case}: {taken:.1f} s", taken < 15)
    finish()


if __name__ == "__main__":
    main()
