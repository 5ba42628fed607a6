"""Train a baseline, and enter it in every phase."""

from sqlalchemy import select, update

from survarena_baselines import fit_baseline
from survarena_baselines.interface import CannotFit, at_chance
from survarena_cohort import challenge_file
from survarena_cohort.predictions import packed
from survarena_server.challenges.models import Baseline, Challenge
from survarena_server.challenges.release import COHORT, read_split
from survarena_server.submissions.intake import attach_predictions
from survarena_server.submissions.models import PENDING, Status, Submission
from survarena_worker.context import Assignment


def _leave_out(assignment: Assignment, why: str) -> None:
    """Trying again would end the same way, and the challenge can go on without it."""
    with assignment.write() as session:
        session.get_one(Baseline, assignment.job.baseline_id).warnings = [why]
        entered = update(Submission).filter_by(baseline_id=assignment.job.baseline_id)
        session.execute(entered.values(status=Status.CANCELLED, cause="not fitted", notices=[why]))


def run(assignment: Assignment) -> None:
    storage, baseline_id = assignment.installation.storage, assignment.job.baseline_id
    with assignment.installation.read() as session:
        settings = challenge_file.Baseline(**session.get_one(Baseline, baseline_id).settings)
        challenge = session.get_one(Challenge, assignment.job.challenge_id)
        splits = {phase.split for phase in challenge.phases}
    cohort, horizon = challenge.files[COHORT], challenge.protocol.horizon
    try:
        model = fit_baseline(settings, read_split(storage, cohort, "train"), horizon)
    except CannotFit as error:
        return _leave_out(assignment, f"{settings.name} is not entered: {error}")
    saved = model.saved()
    model_digest = None if saved is None else storage.put(saved)
    predictions = {
        split: storage.put(packed(model.predict("", read_split(storage, cohort, split))))
        for split in splits
    }

    with assignment.write() as session:
        baseline = session.get_one(Baseline, baseline_id)
        baseline.model_digest, baseline.warnings = (
            model_digest,
            at_chance(baseline.name, model.learner),
        )
        for row in session.scalars(select(Submission).filter_by(baseline_id=baseline_id)).all():
            if row.status in PENDING:
                attach_predictions(session, row, predictions[row.phase.split])
    return None
