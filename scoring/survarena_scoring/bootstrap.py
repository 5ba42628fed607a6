"""Every entry's metrics in every replicate."""

from collections.abc import Sequence

import numpy as np

from survarena_scoring.devices import runner_for
from survarena_scoring.entry import Entry, Floats
from survarena_scoring.machine import batches
from survarena_scoring.plans import make_plan
from survarena_scoring.protocol import METRICS, Device, Metric, curve_months
from survarena_scoring.timeline import Timeline


def bootstrap(
    timeline: Timeline,
    entries: Sequence[Entry],
    metrics: Sequence[Metric],
    replicates: int = 0,
    seed: int = 0,
    device: Device = "cpu",
) -> Floats:
    """Values of shape (entries, metrics, 1 + replicates), NaN where undefined.

    Column 0 is the cohort as it is. The other columns are the same resamples of patients for
    every entry and metric, so any difference between two entries is paired.
    """
    values = np.empty((len(entries), len(metrics), 1 + replicates))
    wanted = np.array([METRICS.index(metric) for metric in metrics])
    months = len(curve_months(timeline.horizon)) if "ibs" in metrics else 0
    for batch in batches(len(entries), timeline.patients * (48 + 16 * months), most=32):
        size = batch.stop - batch.start
        job = (timeline.layout, make_plan(timeline, entries[batch], metrics), size, wanted, seed)
        sums = runner_for(device, job, 1 + replicates)(*job, 1 + replicates)
        np.divide(sums[1:], np.where(sums[0] > 0, sums[0], np.nan), out=values[batch])
    if "auroc" in metrics:
        wrong_pairs = values[:, metrics.index("auroc")]
        np.subtract(1, wrong_pairs, out=wrong_pairs)
    if "ibs" in metrics:
        values[[entry.curves is None for entry in entries], metrics.index("ibs")] = np.nan
    return np.clip(values, 0, 1, out=values)  # a sum's rounding can pass either end
