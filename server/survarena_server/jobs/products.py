"""Files that a worker makes when they are first asked for, and that are kept from then on."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from sqlalchemy import Select, select

from survarena_server.challenges.models import Challenge
from survarena_server.columns import Json
from survarena_server.errors import Conflict
from survarena_server.installation import Installation
from survarena_server.jobs.models import UNFINISHED, Job, Kind, Queue, State
from survarena_server.jobs.queue import queue_job
from survarena_server.storage import digest_of

# These take seconds, and must not hold up scoring.
_SLOW = (Kind.TYPESET, Kind.EXPORT)


@dataclass(frozen=True)
class Product:
    """`detail` is what its job is told. `inputs` must change with whatever else would change it."""

    challenge: Challenge
    kind: Kind
    inputs: object
    detail: Json = field(default_factory=dict)

    @property
    def key(self) -> str:
        made_of = json.dumps([self.challenge.version, self.inputs, self.detail])
        return f"derived/{self.kind}/{digest_of(made_of.encode())}"

    def _states(self) -> Select[str]:
        jobs = select(Job.state).filter_by(challenge_id=self.challenge.id, product=self.key)
        return jobs.where(Job.state.in_([*UNFINISHED, State.FAILED]))

    def ready(self, installation: Installation, admit: Callable[[], None] = lambda: None) -> bool:
        """If it is not, a job is queued unless `admit` raises. Call it outside any transaction."""
        if installation.files(self.challenge).holds(self.key):
            return True
        with installation.read() as session:
            state = session.scalar(self._states())
        if state == State.FAILED:
            raise Conflict("the platform failed to compute this; an organizer can retry its job")
        # Its job may have ended between the two looks.
        if state is None and not installation.files(self.challenge).holds(self.key):
            admit()
            with installation.write() as session:
                if session.scalar(self._states()) is None:
                    queue = Queue.MODELS if self.kind in _SLOW else Queue.SCORING
                    job = queue_job(session, self.challenge.id, self.kind, queue, **self.detail)
                    job.product = self.key
        return False

    def json(
        self, installation: Installation, admit: Callable[[], None] = lambda: None
    ) -> Json | None:
        if not self.ready(installation, admit):
            return None
        return dict(json.loads(installation.files(self.challenge).find(self.key) or b""))
