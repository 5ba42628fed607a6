"""Measure a share of a challenge's studies. Any number of workers can take a share each."""

import numpy as np
from sqlalchemy import select

from survarena_baselines.imaging.patches import cut_all
from survarena_baselines.imaging.radiomics import extract_all
from survarena_cohort.extras import installed
from survarena_server.challenges.release import splits_of
from survarena_server.jobs.models import UNFINISHED, Job, Kind, Queue, State
from survarena_server.jobs.queue import queue_job
from survarena_worker.context import Assignment


def run(assignment: Assignment) -> None:
    challenge, share = assignment.challenge, assignment.detail
    everyone = [np.asarray(assignment.patients(split).studies) for split in splits_of(challenge)]
    studies = list(np.concatenate(everyone)[share["start"] : share["stop"]])
    if installed("imaging"):  # else the jobs that follow say what is missing
        extract_all(studies, assignment.bench)
        if any(baseline.spec.from_images == "ct" for baseline in challenge.baselines):
            cut_all(studies, assignment.bench)
    with assignment.write() as session:
        others = select(Job.id).filter_by(challenge_id=challenge.id, kind=Kind.EXTRACT)
        if not session.scalar(others.where(Job.state.in_([*UNFINISHED, State.FAILED]))):
            queue_job(session, challenge.id, Kind.TABULATE, Queue.MODELS, subject="radiomics")
