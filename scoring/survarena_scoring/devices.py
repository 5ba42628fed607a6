"""Choosing between the CPU and a GPU."""

import time
from collections.abc import Callable
from functools import cache

from survarena_scoring import cpu
from survarena_scoring.entry import Floats, Indices
from survarena_scoring.plans import Plan
from survarena_scoring.protocol import Device, ScoringError
from survarena_scoring.timeline import Layout

Runner = Callable[[Layout, Plan, int, Indices, int, int], Floats]
Job = tuple[Layout, Plan, int, Indices, int]

# Patients × entries × replicates. Below this the CPU has finished, in a second or two, before
# CUDA has started and compiled.
WORTH_A_TRIAL = 5 * 10**9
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


def _seconds(runner: Runner, job: Job) -> float:
    runner(*job, 1)  # compiles
    start = time.perf_counter()
    runner(*job, TRIAL_REPLICATES)
    return time.perf_counter() - start


def runner_for(device: Device, job: Job, replicates: int) -> Runner:
    """`auto` takes the GPU only for a large job on whose first replicates it beats the CPU."""
    if device == "cuda":
        return _cuda()
    if device not in ("auto", "cpu"):
        raise ScoringError("device must be auto, cpu or cuda")
    cohort, _, entries, _, _ = job
    large = cohort.patients * entries * replicates >= WORTH_A_TRIAL
    if device == "auto" and large and cuda_available():
        return min((cpu.run, _cuda()), key=lambda runner: _seconds(runner, job))
    return cpu.run
