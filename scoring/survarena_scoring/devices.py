"""Choosing between the CPU and a GPU."""

import time
from collections.abc import Callable
from functools import cache

import numpy as np

from survarena_scoring import cpu
from survarena_scoring.entry import Floats, Indices
from survarena_scoring.plans import Plan
from survarena_scoring.protocol import Device, ScoringError
from survarena_scoring.timeline import Layout

Runner = Callable[[Layout, Plan, int, Indices, int, int], Floats]
Job = tuple[Layout, Plan, int, Indices, int]

# Patients × entries × replicates in a batch. Below this the CPU has finished, in a second, before
# CUDA has started and compiled.
WORTH_A_TRIAL = 2 * 10**9
TRIAL_REPLICATES = 512


@cache
def cuda_available() -> bool:
    try:
        from numba import cuda
    except ImportError:
        return False
    return bool(cuda.is_available())


def _cuda() -> Runner:
    if not cuda_available():
        raise ScoringError(
            "no CUDA device was found: it needs an NVIDIA driver and `pip install '.[gpu]'` "
            "in a clone of survarena"
        )
    from survarena_scoring import gpu

    return gpu.run


def _trial(runner: Runner, job: Job) -> tuple[float, Floats]:
    runner(*job, 1)  # compiles
    start = time.perf_counter()
    sums = runner(*job, TRIAL_REPLICATES)
    return time.perf_counter() - start, sums


def runner_for(device: Device, job: Job, replicates: int) -> Runner:
    """`auto` takes the GPU for a large job if, on its first replicates, it agrees and is faster."""
    if device == "cuda":
        return _cuda()
    if device not in ("auto", "cpu"):
        raise ScoringError("device must be auto, cpu or cuda")
    cohort, _, entries, _, _ = job
    large = cohort.patients * entries * replicates >= WORTH_A_TRIAL
    if device == "auto" and large and cuda_available():
        (on_cpu, expected), (on_gpu, found) = _trial(cpu.run, job), _trial(_cuda(), job)
        if on_gpu < on_cpu and np.allclose(found, expected, rtol=1e-10, atol=0):
            return _cuda()
    return cpu.run
