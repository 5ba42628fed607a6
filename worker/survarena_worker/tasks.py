"""The Celery task: take jobs from the database until none is ready."""

import importlib
import logging
import threading
import time
from contextlib import suppress
from typing import Any

from sqlalchemy.exc import OperationalError

from survarena_server.jobs import leases
from survarena_server.jobs.broker import TASK
from survarena_server.jobs.models import Job
from survarena_worker.context import Assignment, Handler, Worker

# A cancellation takes effect within this long.
RENEW_SECONDS = 1
log = logging.getLogger(__name__)


def handler_for(kind: str) -> Handler:
    """Imported on use, so that a worker loads only the libraries of the jobs that it takes."""
    handler: Handler = importlib.import_module(f"survarena_worker.jobs.{kind}").run
    return handler


def _keep_lease(assignment: Assignment, done: threading.Event) -> None:
    seconds = assignment.installation.settings.lease_seconds
    while not done.wait(min(RENEW_SECONDS, seconds / 4)):
        try:
            with assignment.installation.write() as session:
                leases.renew(session, assignment.job, seconds, assignment.progress)
        except leases.LeaseLost:
            assignment.lost.set()
            return
        except Exception as error:  # the lease outlasts a short absence of the database
            log.warning("could not renew a lease: %s", type(error).__name__)


def _claim(worker: Worker) -> Job | None:
    installation = worker.installation
    with installation.write() as session:
        return leases.claim(
            session, worker.queues, worker.name, installation.settings.lease_seconds
        )


def carry_out(assignment: Assignment) -> None:
    job, start, done = assignment.job, time.perf_counter(), threading.Event()
    fields = {
        "job": job.id,
        "kind": job.kind,
        "attempt": job.attempts,
        "device": assignment.worker.device,
    }
    threading.Thread(target=_keep_lease, args=(assignment, done), daemon=True).start()
    try:
        _ = assignment.challenge  # before anything else is read, so that it is never the newer
        handler_for(job.kind)(assignment)
        seconds = round(time.perf_counter() - start, 3)
        log.info(
            "%s job %s took %s s", job.kind, job.id, seconds, extra=fields | {"seconds": seconds}
        )
    except leases.LeaseLost:
        log.info("%s job %s was cancelled or reassigned", job.kind, job.id, extra=fields)
    except Exception as error:
        log.exception("%s job %s failed", job.kind, job.id, extra=fields)
        delay = assignment.installation.settings.retry_seconds * 4 ** (job.attempts - 1)
        # If this cannot be written either, the lease runs out and the sweeper does the same.
        with (
            suppress(leases.LeaseLost, OperationalError),
            assignment.write(finish=False) as session,
        ):
            leases.release(session, leases.held(session, job), repr(error)[:500], delay)
    finally:
        done.set()


def drain(worker: Worker) -> int:
    """Return how many jobs were taken."""
    taken = 0
    while job := _claim(worker):
        carry_out(Assignment(worker, job))
        taken += 1
    return taken


def celery_worker(worker: Worker) -> Any:
    app = worker.installation.broker.app

    @app.task(name=TASK, ignore_result=True)
    def work() -> None:
        try:
            drain(worker)
        except OperationalError:
            log.warning("the database is away; the sweeper will wake this worker again")

    # Solo, because forking fits badly with numba's threads and with CUDA.
    return app.WorkController(
        hostname=worker.name,
        queues=worker.queues,
        pool_cls="solo",
        concurrency=1,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
