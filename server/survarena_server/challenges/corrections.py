"""A correction of the data or the protocol: a new, visible version, with all scored again."""

import json
from dataclasses import replace

import numpy as np
from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from survarena_cohort.challenge_file import ChallengeFile
from survarena_cohort.cohort import Cohort
from survarena_cohort.data_block import VOLUME
from survarena_cohort.downloaded import features_file, imaging_file, scans_file
from survarena_cohort.faults import InputError
from survarena_cohort.reading import Reading, read_cohort
from survarena_cohort.tables import Upload
from survarena_cohort.yaml_file import read_yaml
from survarena_server import blinding
from survarena_server.access import Access
from survarena_server.challenges import creation, notices, release
from survarena_server.challenges.models import Challenge, Phase, Version
from survarena_server.challenges.reuse import refuse_reuse
from survarena_server.columns import Json
from survarena_server.errors import Conflict
from survarena_server.forms import Parcel
from survarena_server.imaging.studies import UploadedImages, with_studies
from survarena_server.jobs.models import Job, Kind, State
from survarena_server.jobs.queue import queue_for
from survarena_server.leaderboards.models import StoredBoard
from survarena_server.storage import Storage, digest_of
from survarena_server.submissions.models import PENDING, Status, Submission

# What decides who the patients are and what is known of them.
_COHORT_KEYS = {"data", "split", "landmark_months", "post_progression"}


def definition_of(storage: Storage, challenge: Challenge) -> Upload:
    return Upload(release.DEFINITION, storage.get(challenge.files[release.DEFINITION]))


def _as_stored(storage: Storage, challenge: Challenge) -> Reading:
    """The present patients, under their source ids."""
    files = challenge.files
    source, cohort = (
        Cohort.from_bytes(storage.get(files[name]))
        for name in (release.SOURCE_PATIENTS, release.COHORT)
    )
    listings = (files.get(imaging_file(split)) for split in release.splits_of(challenge))
    rows = np.searchsorted(cohort.ids, source.features["id"].to_numpy(dtype=object))
    cohort = replace(with_studies(storage, cohort, *listings).take(rows), ids=source.ids)
    return Reading(cohort, len(rows), [], [], source.time - cohort.time)


def _listing(cohort: Cohort) -> bytes:
    """So that a corrected table needs no image sent again."""
    if cohort.studies is None:
        return b"{}"
    found = zip(cohort.ids, cohort.studies, cohort.features[VOLUME], strict=True)
    sent = {id: {"image": s.image, "mask": s.mask, "volume": volume} for id, s, volume in found}
    return json.dumps(sent).encode()


def _read(
    storage: Storage, challenge: Challenge, spec: ChallengeFile, old: ChallengeFile, parcel: Parcel
) -> Reading:
    if spec.slug != old.slug:
        raise InputError(f"the file is for {spec.slug}, and a correction keeps the slug {old.slug}")
    if [(p.name, p.split) for p in spec.phases] != [(p.name, p.split) for p in old.phases]:
        raise InputError("a correction keeps the phases' names, splits and order")
    stored = _as_stored(storage, challenge)
    if not parcel.tables:
        if spec.model_dump(include=_COHORT_KEYS) != old.model_dump(include=_COHORT_KEYS):
            raise InputError("this changes how the tables are read, so send the tables too")
        return stored
    frozen: dict[str, str] = {}
    for version in challenge.versions:
        earlier = Cohort.from_bytes(storage.get(version.files[release.SOURCE_PATIENTS]))
        frozen |= dict(zip(earlier.ids, earlier.split, strict=True))
    imager = UploadedImages(storage, parcel.imaging or _listing(stored.cohort))
    reading = read_cohort(spec, parcel.tables_of(spec.data), challenge.secret, imager, frozen)
    # Renamed patients would be split afresh, and hidden ones be released.
    if np.isin(stored.cohort.ids, reading.cohort.ids).mean() < 0.5:
        raise InputError("most patients' ids are gone; a correction must keep the ids as they were")
    return reading


def _score_again(session: Session, storage: Storage, phase: Phase, new: Version) -> None:
    """Call this while the challenge still has its old files."""
    old, split = phase.challenge.files, phase.split
    after, before = (
        release.read_ids(storage, f[release.ids_file(split)]) for f in (new.files, old)
    )
    joined = set(after) - set(before)
    inputs = features_file(split), scans_file(split), imaging_file(split)
    other_input = any(old.get(name) != new.files.get(name) for name in inputs)
    for row in session.scalars(select(Submission).filter_by(phase_id=phase.id)).all():
        if joined and row.team_id and row.kind == "predictions" and row.status != Status.CANCELLED:
            raise Conflict(
                f"this adds {len(joined):,} patients to the {split} split, for whom the files that "
                "teams have sent hold no prediction; leave them out with an `include` rule"
            )
        if row.team_id and row.status not in (*PENDING, Status.SCORED):
            continue
        row.status, row.cause = Status.QUEUED, None
        row.metrics = row.analyses_digest = row.leader_rung = row.leader_value = None
        if row.team_id is None:
            row.predictions_digest, row.notices = None, []
        elif row.kind == "container" and (other_input or row.predictions_digest is None):
            row.rung = row.predictions_digest = row.hidden_run = None
            queue_for(session, row, Kind.RUN)
        else:
            queue_for(session, row, Kind.SCORE)


def _take_over(challenge: Challenge, spec: ChallengeFile, old: ChallengeFile) -> None:
    """Only what the file changes, since these can have been edited on their own pages."""
    for key in ("title", "description", "public"):
        if getattr(spec, key) != getattr(old, key):
            setattr(challenge, key, getattr(spec, key))
    if spec.agreement != old.agreement and spec.agreement.strip():
        notices.revise_agreement(challenge, spec.agreement)
    for phase, new, before in zip(challenge.phases, spec.phases, old.phases, strict=True):
        changed = {key: value for key, value in new if value != getattr(before, key)}
        if changed and phase.closed_at:
            raise Conflict(f"phase {phase.name} has closed, and its terms stand")
        if "closes_at" in changed:
            raise Conflict(f"to move the deadline of phase {phase.name}, extend it")
        for key, value in changed.items():
            setattr(phase, key, new.quota if key == "max_submissions" else value)


def correct(access: Access, slug: str, parcel: Parcel, reason: str) -> Json:
    """Return the findings of the check. Published results are hidden until published again."""
    installation, spec = access.installation, read_yaml(parcel.definition, ChallengeFile)
    with access.read(slug) as viewer:
        blinding.require_organizer(viewer)
        before, storage = viewer.challenge, installation.files(viewer.challenge)
        _ = before.versions
    old = read_yaml(definition_of(storage, before), ChallengeFile)
    reading = _read(storage, before, spec, old, parcel)
    findings, cohort = creation.passed(spec, reading), release.from_origin(reading)
    digests = [*before.table_digests, *(digest_of(t.content) for t in parcel.tables.values())]
    version = creation.stored_version(storage, spec, parcel.definition, reading, before.secret)
    version.reason = reason
    with access.write(slug) as viewer:
        session, challenge = viewer.session, viewer.challenge
        blinding.require_organizer(viewer, f"made version {challenge.version + 1}: {reason}")
        if (challenge.folder, challenge.version) != (before.folder, before.version):
            raise Conflict("the challenge was corrected meanwhile; look at it and try again")
        refuse_reuse(session, installation, slug, cohort, digests)
        outdated = update(Job).where(Job.challenge_id == challenge.id, Job.state != State.DONE)
        session.execute(outdated.values(state=State.CANCELLED, lease=None))
        challenge.containers = spec.containers.model_dump()  # which choose a container's queue
        for phase in challenge.phases:
            session.execute(delete(StoredBoard).filter_by(phase_id=phase.id))
            _score_again(session, storage, phase, version)
        _take_over(challenge, spec, old)
        challenge.table_digests, challenge.published_at = list(set(digests)), None
        creation.adopt(session, challenge, spec, version, cohort)
        news = f"Version {version.number} corrects the challenge, and all is scored again: {reason}"
        notices.announce(session, challenge, news)
    return findings
