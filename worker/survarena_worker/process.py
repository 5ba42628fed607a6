"""One worker process: find out what it can safely do, say so, and serve.

It has no orderly shutdown. It ends when its supervisor closes its standard input, or dies, and
leases and workspaces make that safe, so the path after a crash is the one that runs every day.
"""

import logging
import os
import sys
import threading
import time

import numpy as np
import platformdirs
from filelock import FileLock

from survarena_sandbox.engine import Engine, EngineError
from survarena_sandbox.probe import failed_limits
from survarena_sandbox.workspace import sweep
from survarena_scoring.entry import Entry
from survarena_scoring.protocol import Device, Protocol
from survarena_server.installation import Installation
from survarena_server.jobs import workers
from survarena_server.jobs.models import Kind, Queue
from survarena_server.operations.logs import configure_logs
from survarena_server.settings import Settings
from survarena_worker import tasks
from survarena_worker.context import Worker
from survarena_worker.gpus import SIMULATOR

PROBE_AGAIN_SECONDS = 60
log = logging.getLogger(__name__)


def _end_with_supervisor() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _beat(worker: Worker, changed: threading.Event) -> None:
    seconds = worker.installation.settings.lease_seconds
    while True:
        changed.clear()
        try:
            with worker.installation.write() as session:
                workers.beat(session, worker.name, worker.queues, worker.problem, seconds)
        except Exception as error:
            log.warning("could not record a heartbeat: %s", type(error).__name__)
        changed.wait(seconds / 4)


def prove_engine(worker: Worker) -> bool:
    """Give the worker an engine only if every limit holds under it."""
    choice = worker.installation.settings.engine
    try:
        if choice == "none":
            raise EngineError("SURVARENA_ENGINE is none")
        sweep(engine := Engine.find(choice))
        if failed := failed_limits(engine):
            raise EngineError(
                f"under {engine.program} these limits do not hold: {', '.join(failed)}"
            )
    except EngineError as error:
        if worker.problem != (problem := f"takes no containers: {error}"):
            log.warning("%s %s", worker.name, problem)
        worker.problem = problem
        return False
    worker.engine, worker.problem = engine, None
    return True


def _sample_board(device: Device) -> list[float]:
    """Loads the kernels, or the first time compiles them, now rather than under a submission."""
    from survarena_scoring.board import score_entries

    scores = np.arange(40) * 7 % 11 / 11
    curves = (1 - scores[:, None]) ** np.arange(3)
    entries = [Entry(str(base), scores, scores, curves, base) for base in (False, True)]
    protocol = Protocol(2, replicates=40, permutations=1)
    board = score_entries(np.arange(40) // 2 / 5, np.arange(40) % 3 > 0, entries, protocol, device)
    tasks.handler_for(Kind.RANK)
    return [found.get("se") or 0 for found in board["entries"][0]["metrics"].values()]


def _take_gpu(worker: Worker, gpu: str) -> None:
    queues = [Queue.GPU]
    if gpu != SIMULATOR and prove_engine(worker):
        worker.gpu = gpu
        queues.append(Queue.GPU_CONTAINERS)
    try:
        np.testing.assert_allclose(_sample_board("cuda"), _sample_board("cpu"), rtol=0, atol=1e-9)
        worker.device = "cuda"
        queues.append(Queue.SCORING)
    except Exception as error:  # no CUDA, a driver that does not fit, or figures that differ
        log.warning("%s does not score: %s", worker.name, error)
    worker.queues = list(map(str, queues))


def main(name: str, queue: str, gpu: str = "") -> None:
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    os.nice(5 if queue == Queue.SCORING else 12)  # pages go first, and then scoring
    settings = Settings()
    configure_logs(settings)
    worker, changed = Worker(Installation(settings), name), threading.Event()
    threading.Thread(target=_beat, args=(worker, changed), daemon=True).start()
    if gpu:
        # Held for life, so that two `survarena worker` commands never share a device.
        folder = platformdirs.user_cache_path("survarena", ensure_exists=True)
        (lock := FileLock(folder / f"{gpu}.lock")).acquire()
        log.info("%s holds %s", name, lock.lock_file)
        _take_gpu(worker, gpu)
    else:
        while queue == Queue.CONTAINERS and not prove_engine(worker):
            changed.set()
            time.sleep(PROBE_AGAIN_SECONDS)
        worker.queues = [queue]
    changed.set()
    if queue == Queue.SCORING:
        _sample_board("cpu")
    log.info("%s serves %s", name, ", ".join(worker.queues))
    tasks.celery_worker(worker).start()
