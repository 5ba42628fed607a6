import importlib.util
import os
import subprocess
import sys
import time

import pytest

from survarena_scoring import cpu, devices
from survarena_scoring.protocol import ScoringError
from survarena_scoring.timeline import Layout
from tests.conftest import ROOT


def on_cuda(*arguments, **environment):
    command = [sys.executable, "-m", "tests.scoring.on_cuda", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]


def test_the_simulator_gives_the_cpus_replicates():
    on_cuda("equals_cpu", "45", "70", NUMBA_ENABLE_CUDASIM="1")


@pytest.mark.skipif(not importlib.util.find_spec("numba_cuda"), reason="needs the gpu extra")
def test_the_kernels_compile_for_a_real_gpu():
    on_cuda("compiles")


@pytest.mark.skipif(not devices.cuda_available(), reason="needs a GPU")
def test_a_gpu_gives_the_cpus_replicates():
    on_cuda("equals_cpu", "5000", "2000")


def job(patients):
    return Layout(patients, 0, 0, None, None, None), None, 100, None, 0


def test_asking_for_a_missing_gpu_names_the_install_command(monkeypatch):
    monkeypatch.setattr(devices, "cuda_available", lambda: False)
    with pytest.raises(ScoringError, match=r"pip install '\.\[gpu\]'"):
        devices.runner_for("cuda", job(10), 100)
    assert devices.runner_for("auto", job(10**6), 10_000) is cpu.run


@pytest.mark.parametrize(
    ("patients", "gpu_seconds", "gpu_sum", "expected"),
    [
        (100_000, 0.1, 7, "gpu"),
        (100_000, 3.0, 7, "cpu"),
        (750, 0.1, 7, "cpu"),
        (100_000, 0.1, 8, "cpu"),
    ],
)
def test_auto_takes_the_gpu_only_where_a_trial_shows_it_to_win(
    monkeypatch, patients, gpu_seconds, gpu_sum, expected
):
    clock = []
    runners = {
        "cpu": lambda *_: clock.append(1.0) or 7,
        "gpu": lambda *_: clock.append(gpu_seconds) or gpu_sum,
    }
    with monkeypatch.context() as patch:
        patch.setattr(time, "perf_counter", lambda: sum(clock))
        patch.setattr(cpu, "run", runners["cpu"])
        patch.setattr(devices, "cuda_available", lambda: True)
        patch.setattr(devices, "_cuda", lambda: runners["gpu"])
        assert devices.runner_for("auto", job(patients), 10_000) is runners[expected]
