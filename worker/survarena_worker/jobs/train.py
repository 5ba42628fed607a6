"""Train a baseline, and enter it in every phase."""

from sqlalchemy import select

from survarena_baselines import fit_baseline
from survarena_baselines.interface import at_chance
from survarena_cohort import challenge_file
from survarena_cohort.predictions import packed
from survarena_server.challenges.models import Baseline, Challenge
from survarena_server.challenges.release import COHORT, read_split
from survarena_server.submissions.intake import attach_predictions
from survarena_server.submissions.models import PENDING, Submission
from survarena_worker.context import Assignment


def run(assignment: Assignment) -> None:
    storage, baseline_id = assignment.installation.storage, assignment.job.baseline_id
    with assignment.installation.read() as session:
        settings = challenge_file.Baseline(**session.get_one(Baseline, baseline_id).settings)
        challenge = session.get_one(Challenge, assignment.job.challenge_id)
        splits = {phase.split for phase in challenge.phases}
    cohort = challenge.files[COHORT]
    model = fit_baseline(settings, read_split(storage, cohort, "train"), challenge.protocol.horizon)
    model_digest = storage.put(model.model_dump_json().encode())
    predictions = {
        split: storage.put(packed(model.predict("", read_split(storage, cohort, split).features)))
        for split in splits
    }

    with assignment.write() as session:
        baseline = session.get_one(Baseline, baseline_id)
        baseline.model_digest, baseline.warnings = model_digest, at_chance(baseline.name, model)
        for row in session.scalars(select(Submission).filter_by(baseline_id=baseline_id)).all():
            if row.status in PENDING:
                attach_predictions(session, row, predictions[row.phase.split])
