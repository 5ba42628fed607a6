"""What a job is given, and the one way in which it may write."""

import io
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO

from sqlalchemy import select
from sqlalchemy.orm import Session, selectinload

from survarena_cohort.cohort import Cohort
from survarena_cohort.imaging.workbench import Workbench
from survarena_sandbox.engine import Engine
from survarena_scoring.entry import Entry
from survarena_scoring.protocol import Device
from survarena_server.challenges.models import Challenge
from survarena_server.challenges.release import read_split
from survarena_server.columns import Json
from survarena_server.installation import Installation
from survarena_server.jobs import leases
from survarena_server.jobs.models import Job, State
from survarena_server.leaderboards.models import StoredBoard
from survarena_server.storage import Storage
from survarena_server.submissions.models import Submission
from survarena_server.submissions.stored import entry_of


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
            whole = [
                selectinload(p) for p in (Challenge.phases, Challenge.baselines, Challenge.versions)
            ]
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

    def entry(self, submission: Submission, name: str = "") -> Entry:
        return entry_of(self.storage, self.challenge, submission, name)

    @property
    def detail(self) -> Json:
        return self.job.detail or {}

    def board(self) -> Json:
        """The exact test leaderboard, as it is stored."""
        stored = select(StoredBoard.exact).filter_by(phase_id=self.challenge.test_phase.id)
        with self.installation.read() as session:
            return dict(json.loads(session.scalar(stored) or b'{"entries": []}'))

    def deliver(self, product: bytes | IO[bytes]) -> None:
        stream = io.BytesIO(product) if isinstance(product, bytes) else product
        self.storage.write_from(self.job.product or "", stream)
        with self.write():
            pass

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
