from fastapi import APIRouter

from survarena_server import blinding
from survarena_server.access import Caller
from survarena_server.columns import Json
from survarena_server.jobs import service, workers

router = APIRouter(tags=["challenges"])


@router.get("/challenges/{slug}/jobs")
def list_jobs(access: Caller, slug: str) -> Json:
    """The jobs that are unfinished or failed, and the workers that are alive."""
    with access.read(slug) as viewer:
        blinding.require_organizer(viewer)
        session, challenge = viewer.session, viewer.challenge
        served, jobs = workers.served(session), service.outstanding(session, challenge)
        return {
            "jobs": [service.describe(job, challenge, served) for job in jobs],
            "workers": [
                {"name": worker.worker, "queues": worker.queues, "problem": worker.problem}
                for worker in workers.alive(session)
            ],
        }


@router.post("/challenges/{slug}/jobs/retry")
def retry_jobs(access: Caller, slug: str) -> Json:
    """Start afresh the training, analysis and ranking that the platform gave up on."""
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, "retried the failed jobs")
        return {"retried": service.retry_failed(viewer.session, viewer.challenge)}
