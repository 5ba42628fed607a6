"""Starts worker processes, starts them again when they die, and frees the jobs that they held."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from survarena_server.errors import Refusal
from survarena_server.installation import Installation
from survarena_server.jobs import leases, workers
from survarena_server.jobs.models import Queue
from survarena_worker.gpus import find_gpus

QUEUES = (Queue.SCORING, Queue.MODELS, Queue.GPU)
RESTART_SECONDS = 2
log = logging.getLogger(__name__)


@dataclass
class _Child:
    name: str
    queue: str
    gpu: str = ""
    process: subprocess.Popen[bytes] | None = None
    started: float = 0


def _plan(installation: Installation, queues: Collection[str], prefix: str) -> list[_Child]:
    """A process for each kind of work, so that a long job never holds up a short one.

    Scoring has two, since one of them may be busy with a large leaderboard.
    """
    if unknown := set(queues) - set(QUEUES):
        raise Refusal(f"there is no queue {min(unknown)!r}; the queues are {', '.join(QUEUES)}")
    roles: list[tuple[str, str]] = []
    if Queue.SCORING in queues:
        roles += [(Queue.SCORING, "")] * 2
    if Queue.MODELS in queues:
        roles.append((Queue.MODELS, ""))
        if installation.settings.engine != "none":
            roles.append((Queue.CONTAINERS, ""))
    if Queue.GPU in queues:
        if not (gpus := find_gpus()):
            raise Refusal("the gpu queue needs a GPU, and nvidia-smi lists none")
        roles += [(Queue.GPU, gpu) for gpu in gpus]
    return [_Child(f"{prefix}{n:02}-{role[0]}", *role) for n, role in enumerate(roles, start=1)]


def _free(installation: Installation, prefix: str, blameless: bool) -> None:
    try:
        with installation.write() as session:
            leases.release_from(session, prefix, blameless)
            workers.forget(session, prefix)
    except Exception as error:  # their leases will run out instead
        log.warning("could not free the jobs of %s: %s", prefix, type(error).__name__)


def _start(installation: Installation, child: _Child) -> None:
    # Idle OpenMP threads would spin, on cores that the other workers need.
    environment = {"OMP_WAIT_POLICY": "passive"} | os.environ | installation.settings.environment()
    if child.gpu:
        environment["CUDA_VISIBLE_DEVICES"] = child.gpu
    child.started = time.monotonic()
    child.process = subprocess.Popen(
        [sys.executable, "-P", "-m", "survarena_worker", child.name, child.queue, child.gpu],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env=environment,
        # Out of reach of Ctrl-C, but without setsid, across which Linux ignores niceness.
        process_group=0,
    )


def _watch(installation: Installation, children: list[_Child], stop: threading.Event) -> None:
    while not stop.wait(0.2):
        for child in children:
            rested = time.monotonic() - child.started > RESTART_SECONDS
            if rested and child.process and child.process.poll() is not None:
                log.warning("%s ended with code %s", child.name, child.process.returncode)
                child.process.communicate()
                _free(installation, child.name, blameless=False)
                _start(installation, child)


@contextmanager
def running_workers(
    installation: Installation, queues: Collection[str], name: str
) -> Iterator[None]:
    """`name` must be no other live supervisor's: whatever was leased under it is freed at once."""
    prefix, stop = f"{name}-", threading.Event()
    children = _plan(installation, queues, prefix)
    installation.broker.prepare()
    _free(installation, prefix, blameless=True)
    for child in children:
        _start(installation, child)
    watcher = threading.Thread(target=_watch, args=(installation, children, stop), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
        for process in filter(None, (child.process for child in children)):
            process.kill()
            process.communicate()
        _free(installation, prefix, blameless=True)
