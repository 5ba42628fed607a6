"""Run a team's container: first on a sample of training patients, then on the hidden ones."""

import hashlib
import io
from collections.abc import Iterator
from typing import Any

from survarena_cohort.predictions import packed
from survarena_sandbox.archives import BadImage
from survarena_sandbox.images import load_archive
from survarena_sandbox.runner import Run, Sandbox
from survarena_sandbox.workspace import open_workspace, sweep
from survarena_server.storage import Storage
from survarena_server.submissions.intake import attach_predictions
from survarena_server.submissions.models import Status
from survarena_server.uploads.models import ImageUpload
from survarena_worker.context import Assignment
from survarena_worker.trial import Attempt, limits_of, run_on


class _Archive(io.RawIOBase):
    """An upload's parts as one stream, with one part in memory at a time."""

    def __init__(self, storage: Storage, upload: ImageUpload) -> None:
        self._parts = self._read_parts(storage, upload)
        self._current = io.BytesIO()

    @staticmethod
    def _read_parts(storage: Storage, upload: ImageUpload) -> Iterator[bytes]:
        whole = hashlib.sha256()
        for part in upload.parts:
            whole.update(content := storage.read(upload.key_of(part), part.digest))
            if part is upload.parts[-1] and whole.hexdigest() != upload.digest:
                raise BadImage("it does not match its checksum; did it change during the upload?")
            yield content

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (size := self._current.readinto(buffer)):
            self._current = io.BytesIO(next(self._parts, b""))
        return size or self._current.readinto(buffer)


def _fail(assignment: Assignment, stage: str, attempt: Attempt, cause: str | None) -> None:
    with assignment.write() as session:
        submission = assignment.submission(session)
        setattr(submission, stage, attempt.report() | {"cause": cause})
        submission.status, submission.cause = Status.FAILED, cause


def run(assignment: Assignment) -> None:
    worker, storage = assignment.worker, assignment.storage
    with assignment.installation.read() as session:
        submission = assignment.submission(session)
        challenge, split, upload = (
            submission.phase.challenge,
            submission.phase.split,
            submission.upload,
        )
        assert worker.engine and upload and upload.parts

    def attempt(split: str) -> Attempt:
        patients, horizon = assignment.patients(split), challenge.protocol.horizon
        return run_on(patients, sandbox, image, horizon, assignment.check)

    sweep(worker.engine)
    with open_workspace(worker.engine) as workspace:
        try:
            archive = io.BufferedReader(_Archive(storage, upload), 2**16)
            image = load_archive(workspace, archive, assignment.check)
        except BadImage as error:
            refused = Attempt(Run(None, f"the archive was refused: {error}", "", 0))
            return _fail(assignment, "trial", refused, "invalid image")
        sandbox = Sandbox(workspace, limits_of(challenge.containers), worker.gpu)
        trial = attempt("trial")
        if trial.entry is None:
            return _fail(assignment, "trial", trial, trial.run.cause)
        with assignment.write(finish=False) as session:
            submission = assignment.submission(session)
            submission.trial, submission.notices = trial.report(), list(trial.entry.notices)
            submission.charged = True
        hidden = attempt(split)
    if hidden.entry is None:
        return _fail(assignment, "hidden_run", hidden, hidden.run.cause)
    digest = storage.put(packed(hidden.entry))
    with assignment.write() as session:
        submission = assignment.submission(session)
        submission.hidden_run = hidden.report()
        return attach_predictions(session, submission, digest)
