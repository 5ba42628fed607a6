"""The bootstrap on a GPU beside the same machine's CPU cores. Needs a GPU."""

from functools import partial

import numpy as np

from benchmarks.targets import finish, report, seconds
from survarena_scoring.bootstrap import bootstrap
from survarena_scoring.protocol import METRICS
from survarena_scoring.timeline import Timeline
from tests import simulated

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    hazard, time, event = simulated.outcomes(rng, 100_000)
    entries = [simulated.entry(rng, str(number), hazard) for number in range(100)]
    timeline, values, taken = Timeline(time, event, 24), [], []
    for device in ("cuda", "cpu"):
        bootstrap(timeline, entries[:1], METRICS, 40, 0, device)
        run = partial(bootstrap, timeline, entries, METRICS, 10_000, 0, device)
        taken.append(seconds(lambda run=run: values.append(run())))
    gap = float(np.abs(values[0] - values[1]).max())
    report(f"largest difference in any replicate: {gap:.1e}", gap <= 1e-9)
    report(
        f"100 entries, n = 100,000: GPU {taken[0]:.1f} s, CPU {taken[1]:.1f} s",
        taken[1] >= 10 * taken[0],
    )
    finish()
