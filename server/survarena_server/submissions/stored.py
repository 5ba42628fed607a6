"""Stored predictions, as entries under the challenge's present version."""

from dataclasses import replace

import numpy as np

from survarena_cohort.predictions import unpacked
from survarena_scoring.entry import Entry
from survarena_server.challenges.models import Challenge
from survarena_server.challenges.release import ids_file, read_ids
from survarena_server.storage import Storage
from survarena_server.submissions.models import Submission


def entry_of(
    storage: Storage, challenge: Challenge, submission: Submission, name: str = ""
) -> Entry:
    """A correction may since have left patients out, or moved the horizon."""
    content = storage.get(submission.predictions_digest or "")
    entry = unpacked(content, name, baseline=submission.team_id is None)
    if submission.version == challenge.version:
        return entry
    then = challenge.versions[submission.version - 1]
    [split] = (phase.split for phase in challenge.phases if phase.id == submission.phase_id)
    old, new = (
        read_ids(storage, files[ids_file(split)]) for files in (then.files, challenge.files)
    )
    rows = np.searchsorted(old, new)
    assert (old[rows] == new).all()
    entry = entry.take(rows).noting([f"It was made for version {then.number} of the challenge."])
    if (horizon := then.protocol["scoring"]["horizon"]) == challenge.protocol.horizon:
        return entry
    return replace(entry, curves=None).noting([f"It predicts for a horizon of {horizon:g} months."])
