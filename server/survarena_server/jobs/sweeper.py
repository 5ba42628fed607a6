"""Mends whatever a crash, a lost message or the clock has left undone."""

import logging
import threading

from survarena_server.challenges import drafts
from survarena_server.challenges.phases import close_overdue
from survarena_server.installation import Installation
from survarena_server.jobs import leases, workers
from survarena_server.jobs.models import Job

EVERY_SECONDS = 1
log = logging.getLogger(__name__)


def sweep(installation: Installation) -> None:
    with installation.write() as session:
        leases.release_expired(session)
        close_overdue(session)
    with installation.read() as session:
        # For the others, messages would only pile up: a busy worker looks again when it is done.
        ready = leases.ready(workers.with_a_free_worker(session)).order_by(None)
        queues = session.scalars(ready.with_only_columns(Job.queue).distinct()).all()
    installation.broker.wake(queues)
    installation.broker.tidy()
    drafts.remove_expired(installation)


def keep_sweeping(installation: Installation, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            sweep(installation)
        except Exception as error:  # the database or broker is away, and will be back
            log.warning("the sweep failed: %r", error)
        stop.wait(EVERY_SECONDS)
