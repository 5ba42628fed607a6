"""What a job is given, and the one way in which it may write."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from sqlalchemy.orm import Session, selectinload

from survarena_cohort.cohort import Cohort
from survarena_cohort.imaging.workbench import Workbench
from survarena_sandbox.engine import Engine
from survarena_scoring.protocol import Device
from survarena_server.challenges.models import Challenge
from survarena_server.challenges.release import read_split
from survarena_server.installation import Installation
from survarena_server.jobs import leases
from survarena_server.jobs.models import Job, State
from survarena_server.storage import Storage
from survarena_server.submissions.models import Submission


@dataclass
class Worker:
    installation: Installation
    name: str
    queues: list[str] = field(default_factory=list)
    problem: str | None = None
    device: Device = "cpu"
    engine: Engine | None = None
    gpu: str | None = None


@dataclass
class Assignment:
    worker: Worker
    job: Job
    lost: threading.Event = field(default_factory=threading.Event)
    progress: str | None = None

    @property
    def installation(self) -> Installation:
        return self.worker.installation

    @cached_property
    def challenge(self) -> Challenge:
        """As it was when the job began. A correction cancels the jobs that it would outdate."""
        with self.installation.read() as session:
            whole = selectinload(Challenge.phases), selectinload(Challenge.baselines)
            if challenge := session.get(Challenge, self.job.challenge_id, options=whole):
                return challenge
        raise leases.LeaseLost

    @property
    def storage(self) -> Storage:
        return self.installation.files(self.challenge)

    @property
    def bench(self) -> Workbench:
        def tell(stage: str, done: int, total: int) -> None:
            self.check()
            self.progress = f"{stage.lower()} {done:,} of {total:,}"

        return Workbench(self.storage, tell)

    def patients(self, split: str) -> Cohort:
        return read_split(self.storage, self.challenge, split)

    def submission(self, session: Session) -> Submission:
        return session.get_one(Submission, self.job.submission_id)

    def check(self) -> None:
        """Raise if the job was cancelled or taken away. Long steps call this as they go."""
        if self.lost.is_set():
            raise leases.LeaseLost

    @contextmanager
    def write(self, finish: bool = True) -> Iterator[Session]:
        """A transaction that happens only under the lease. A result and "done" commit together."""
        with self.installation.write() as session:
            job = leases.held(session, self.job)
            if finish:
                job.state, job.lease, job.error = State.DONE, None, None
            yield session


Handler = Callable[[Assignment], None]
