"""Run a team's container: first on a sample of training patients, then on the hidden ones."""

from survarena_cohort.predictions import packed
from survarena_sandbox.archives import BadImage
from survarena_sandbox.images import load_archive
from survarena_sandbox.runner import Run
from survarena_sandbox.sandboxes import sandbox_in
from survarena_sandbox.workspace import open_workspace, sweep
from survarena_server.submissions.intake import attach_predictions
from survarena_server.submissions.models import Status
from survarena_server.uploads.parts import Mismatch, as_stream, parts_of
from survarena_worker.context import Assignment
from survarena_worker.trial import Attempt, limits_of, run_on


def _fail(assignment: Assignment, stage: str, attempt: Attempt, cause: str | None) -> None:
    with assignment.write() as session:
        submission = assignment.submission(session)
        setattr(submission, stage, attempt.report() | {"cause": cause})
        submission.status, submission.cause = Status.FAILED, cause


def run(assignment: Assignment) -> None:
    worker, storage = assignment.worker, assignment.storage
    with assignment.installation.read() as session:
        submission = assignment.submission(session)
        challenge, split, upload = assignment.challenge, submission.phase.split, submission.upload
        assert worker.engine and upload and upload.parts

    def attempt(split: str) -> Attempt:
        patients, horizon = assignment.patients(split), challenge.protocol.horizon
        return run_on(patients, sandbox, image, horizon, assignment.check)

    sweep(worker.engine)
    with open_workspace(worker.engine) as workspace:
        try:
            archive = as_stream(parts_of(storage, upload))
            image = load_archive(workspace, archive, assignment.check)
        except (BadImage, Mismatch) as error:
            refused = Attempt(Run(None, f"the archive was refused: {error}", "", 0))
            return _fail(assignment, "trial", refused, "invalid image")
        sandbox = sandbox_in(workspace, limits_of(challenge.containers), worker.gpu)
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
