"""`survarena worker`, apart from its server."""

import json

import pandas as pd
import pytest

import survarena
from survarena_sandbox.engine import Engine
from survarena_server.installation import Installation
from survarena_server.settings import Settings
from survarena_worker import process, supervisor
from survarena_worker.context import Worker
from survarena_worker.gpus import find_gpus
from tests import cohorts
from tests.processes import COMMAND, Daemon, Server, run


def test_a_gpu_worker_scores_on_the_cuda_path_and_logs_json(tmp_path, backend):
    changes = {"baselines": [], "permutations": 0, "horizon_months": 3}
    changes["split"] = cohorts.definition()["split"] | {"allow_small": True}
    frame = cohorts.table(36).assign(months=lambda rows: rows["months"] / 8)
    with Server(tmp_path, "--no-workers", env=backend) as server:
        organizer, member = server.open_challenge(
            cohorts.write(tmp_path / "source", frame, **changes)
        )
        organizer.download("trial", tmp_path, hidden=True)
        predictions = cohorts.predictions(pd.read_csv(tmp_path / "test.csv"))
        id = member.submit("trial", predictions, "model")["id"]
        assert "no running worker" in member.submission(id)["waiting"]
        env = backend | {"NUMBA_ENABLE_CUDASIM": "1", "SURVARENA_LOG_FORMAT": "json"}
        with Daemon(
            [*COMMAND, "worker", "--queues", "gpu", "--home", server.home],
            tmp_path / "gpu.log",
            env,
        ) as gpu:
            assert member.wait(id, 200)["status"] == "scored"
            gpu.wait_for(lambda: '"kind": "score"' in gpu.log.read_text())
            assert organizer.jobs("trial")["workers"][0]["queues"] == ["gpu", "scoring"]
        found = organizer.submission(id)["metrics"]
    lines = [json.loads(line) for line in gpu.log.read_text().splitlines()]
    assert [line["device"] for line in lines if line.get("kind") == "score"] == ["cuda"]
    on_cpu = survarena.score(
        tmp_path / "test_outcomes.csv", {"m": predictions}, 3, replicates=1000, permutations=0
    )
    for metric, estimate in on_cpu.to_dict()["entries"][0]["metrics"].items():
        assert found[metric] == pytest.approx(estimate, abs=1e-9)


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    """A stand-in for nvidia-smi."""
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho '0, GPU-aaaa'; echo '1, GPU-bbbb'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_each_gpu_gets_a_process_of_its_own(two_gpus, tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(
        supervisor.subprocess, "Popen", lambda command, env, **_: started.append(env)
    )
    monkeypatch.setattr(supervisor, "find_gpus", lambda: ["GPU-aaaa", "GPU-bbbb"])
    installation = Installation(Settings(home=tmp_path))
    for child in supervisor._plan(installation, ["gpu"], "w-"):
        supervisor._start(installation, child)
    assert [env["CUDA_VISIBLE_DEVICES"] for env in started] == ["GPU-aaaa", "GPU-bbbb"]


@pytest.mark.parametrize(
    ("allowed", "expected"),
    [(None, ["GPU-aaaa", "GPU-bbbb"]), ("1", ["GPU-bbbb"]), ("GPU-aa", ["GPU-aaaa"]), ("", [])],
)
def test_gpus_are_found_as_far_as_they_are_allowed(two_gpus, monkeypatch, allowed, expected):
    if allowed is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", allowed)
    assert find_gpus() == expected


def test_a_queue_that_cannot_be_served_is_refused_at_once(tmp_path):
    for queues, message in (("gpu", "needs a GPU"), ("scoring,fast", "no queue 'fast'")):
        env = {"CUDA_VISIBLE_DEVICES": ""}
        assert (
            message
            in run("worker", "--queues", queues, "--home", tmp_path, env=env, ok=False).stderr
        )


def test_a_worker_whose_limits_do_not_hold_takes_no_container(tmp_path, monkeypatch):
    monkeypatch.setattr(Engine, "find", lambda choice: Engine("podman"))
    monkeypatch.setattr(process, "sweep", lambda engine: None)
    monkeypatch.setattr(process, "failed_limits", lambda engine: ["memory"])
    worker = Worker(Installation(Settings(home=tmp_path, engine="auto")), "w")
    process._take_gpu(worker, "GPU-aaaa")
    assert (worker.engine, "gpu.containers" in worker.queues) == (None, False)
    assert worker.problem == "takes no containers: under podman these limits do not hold: memory"
