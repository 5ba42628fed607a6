"""Train a baseline, and enter it in every phase."""

from sqlalchemy import select, update

from survarena_baselines.fitting import fit_baseline
from survarena_baselines.interface import CannotFit, at_chance
from survarena_cohort.extras import MissingExtra
from survarena_cohort.predictions import packed
from survarena_server.challenges.models import Baseline
from survarena_server.submissions.intake import attach_predictions
from survarena_server.submissions.models import NO_EXTRA, PENDING, Status, Submission
from survarena_worker.context import Assignment


def _leave_out(assignment: Assignment, cause: str, why: str) -> None:
    """Trying again would end the same way, and the challenge can go on without it."""
    with assignment.write() as session:
        session.get_one(Baseline, assignment.job.baseline_id).warnings = [why]
        entered = update(Submission).filter_by(baseline_id=assignment.job.baseline_id)
        session.execute(entered.values(status=Status.CANCELLED, cause=cause, notices=[why]))


def run(assignment: Assignment) -> None:
    challenge, storage, bench = assignment.challenge, assignment.storage, assignment.bench
    [spec] = (base.spec for base in challenge.baselines if base.id == assignment.job.baseline_id)
    try:
        model = fit_baseline(spec, assignment.patients("train"), challenge.protocol.horizon, bench)
        predictions = {
            split: storage.put(packed(model.predict("", assignment.patients(split), bench)))
            for split in {phase.split for phase in challenge.phases}
        }
    except (CannotFit, MissingExtra) as error:
        cause = NO_EXTRA if isinstance(error, MissingExtra) else "not fitted"
        return _leave_out(assignment, cause, f"{spec.name} is not entered: {error}")
    saved = model.saved()
    model_digest = None if saved is None else storage.put(saved)

    with assignment.write() as session:
        baseline = session.get_one(Baseline, assignment.job.baseline_id)
        baseline.model_digest, baseline.warnings = model_digest, at_chance(spec.name, model.learner)
        for row in session.scalars(select(Submission).filter_by(baseline_id=baseline.id)).all():
            if row.status in PENDING:
                attach_predictions(session, row, predictions[row.phase.split])
    return None
