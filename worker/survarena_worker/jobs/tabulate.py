"""Gather the radiomics into a table for each split, and let the imaging baselines start."""

import pandas as pd

from survarena_baselines.imaging.radiomics import extract_all
from survarena_cohort.extras import MissingExtra
from survarena_cohort.tables import csv_bytes
from survarena_server.challenges.models import Challenge
from survarena_server.challenges.release import radiomics_file, splits_of
from survarena_server.jobs.queue import queue_training
from survarena_worker.context import Assignment


def run(assignment: Assignment) -> None:
    files, warnings = {}, []
    try:
        for split in splits_of(assignment.challenge):
            patients = assignment.patients(split)
            assert patients.studies is not None
            table, faults = extract_all(list(patients.studies), assignment.bench)
            content = csv_bytes(pd.concat([pd.Series(patients.ids, name="id"), table], axis=1))
            files[radiomics_file(split)] = assignment.storage.put(content)
            warnings += [
                f"{patients.ids[row]} has no radiomics: {why}" for row, why in faults.items()
            ]
    except MissingExtra as error:
        warnings = [f"the worker extracted no radiomics: {error}"]
    with assignment.write() as session:
        challenge = session.get_one(Challenge, assignment.job.challenge_id)
        challenge.files, challenge.warnings = challenge.files | files, warnings[:100]
        for baseline in challenge.baselines:
            if baseline.spec.from_images:
                queue_training(session, baseline)
