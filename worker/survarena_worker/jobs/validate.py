"""Validate entries on an external cohort that the organizers hold."""

from survarena_cohort.cohort import Cohort
from survarena_cohort.external.report import About
from survarena_sandbox.engine import Engine
from survarena_server.challenges.models import Challenge
from survarena_server.imaging.studies import with_studies
from survarena_server.sites import service
from survarena_server.sites.models import Site
from survarena_server.sites.orders import Shipment
from survarena_server.uploads.parts import as_stream
from survarena_worker.context import Assignment
from survarena_worker.validation import Validation


def run(assignment: Assignment) -> None:
    worker, storage, challenge = assignment.worker, assignment.storage, assignment.challenge
    with assignment.installation.read() as session:
        site = session.get_one(Site, assignment.detail["site"])
        shipment, hosted = Shipment.of(storage, challenge, site), site.hosted or {}

    def engine() -> Engine:
        assert worker.engine  # such a job waits in a queue for containers
        return worker.engine

    cohort = Cohort.from_bytes(storage.get(hosted["cohort"]))
    validation = Validation(
        shipment.order,
        with_studies(storage, cohort, hosted["imaging"]),
        About(**hosted["about"]),
        f"{challenge.secret} {site.id}",
        assignment.bench,
        lambda model: as_stream(shipment.model(model.sha256)[1]),
        engine,
        worker.gpu,
        assignment.check,
    )
    report = validation.report([validation.outcome(model) for model in shipment.order.models])
    with assignment.write() as session:
        rows = session.get_one(Challenge, challenge.id), session.get_one(Site, site.id)
        service.receive(session, *rows, report)
