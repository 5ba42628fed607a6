"""Which workers are alive, and so why a job is waiting."""

from datetime import timedelta

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from survarena_server.columns import now
from survarena_server.jobs.models import Heartbeat, Job, Queue, State

_NEEDS = {
    Queue.SCORING: "scoring",
    Queue.MODELS: "baselines and analyses",
    Queue.GPU: "GPU jobs",
    Queue.CONTAINERS: "containers",
    Queue.GPU_CONTAINERS: "containers on a GPU",
}


def beat(
    session: Session, worker: str, queues: list[str], problem: str | None, seconds: float
) -> None:
    stale = Heartbeat.alive_until < now()
    session.execute(delete(Heartbeat).where(stale | (Heartbeat.worker == worker)))
    until = now() + timedelta(seconds=seconds)
    session.add(Heartbeat(worker=worker, queues=queues, problem=problem, alive_until=until))


def forget(session: Session, prefix: str) -> None:
    session.execute(delete(Heartbeat).where(Heartbeat.worker.startswith(prefix, autoescape=True)))


def alive(session: Session) -> list[Heartbeat]:
    return list(session.scalars(select(Heartbeat).where(Heartbeat.alive_until > now())))


def served(session: Session) -> set[str]:
    return {queue for worker in alive(session) for queue in worker.queues}


def with_a_free_worker(session: Session) -> set[str]:
    busy = set(session.scalars(select(Job.worker).filter_by(state=State.RUNNING)))
    return {queue for one in alive(session) if one.worker not in busy for queue in one.queues}


def unserved(job: Job, queues_served: set[str]) -> str | None:
    if job.state != State.QUEUED or job.queue in queues_served:
        return None
    return f"no running worker takes {_NEEDS[Queue(job.queue)]}; the job will start when one does"
