"""Run by test_cuda.py in a process of its own, since numba picks its simulator on import."""

import sys
from types import SimpleNamespace

import numpy as np

from survarena_scoring import gpu
from survarena_scoring.bootstrap import bootstrap
from survarena_scoring.plans import make_plan
from survarena_scoring.protocol import METRICS
from survarena_scoring.timeline import Timeline
from tests import simulated


def field(patients):
    rng = np.random.default_rng(0)
    hazard, time, event = simulated.outcomes(rng, patients, mean_months=20)
    entries = [simulated.entry(rng, str(k), hazard, horizon=12, decimals=k) for k in (1, 9)]
    return time.round(), event, entries


def equals_cpu(patients, replicates):
    time, event, entries = field(int(patients))
    gpu.MOST_BYTES = 1  # many launches
    for method, metrics in (("standard", METRICS), ("radcure", ("c_index", "ap"))):
        job = Timeline(time, event, 12, method), entries, metrics, int(replicates), 11
        np.testing.assert_allclose(bootstrap(*job, "cuda"), bootstrap(*job, "cpu"), 0, 1e-9)


def compiles():
    """With NVIDIA's real compiler, which needs no device once told which one to aim at."""
    from numba import cuda
    from numba.cuda import dispatcher
    from numba.cuda.typing.typeof import typeof

    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
    time, event, entries = field(20)
    timeline = Timeline(time, event, 12)
    counts, inverse = np.zeros((2, 2), np.uint8), np.zeros((2, 2))
    trees, sums = np.zeros((2, 2, 2), np.float32), np.zeros((2, 2, 2))
    plan = make_plan(timeline, entries, METRICS)
    for kernel, arguments in (
        (gpu.draw, (timeline.layout, 1, 1, counts, inverse, sums)),
        (gpu.score, (timeline.layout, plan, counts, inverse, trees, sums)),
    ):
        types = tuple(map(typeof, arguments))
        ptx, _ = cuda.compile_ptx(kernel, types, cc=(9, 0), device=False, abi="numba")
        assert ".entry" in ptx


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
