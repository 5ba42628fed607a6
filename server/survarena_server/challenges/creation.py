"""From a challenge file and its tables to an open challenge."""

import secrets
from dataclasses import asdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from survarena_cohort.challenge_file import ChallengeFile
from survarena_cohort.cohort import Cohort, is_number
from survarena_cohort.faults import InputError
from survarena_cohort.reading import Reading, read_cohort
from survarena_cohort.tables import Upload
from survarena_cohort.yaml_file import read_yaml
from survarena_server.accounts.models import User
from survarena_server.audit.models import AuditEvent
from survarena_server.challenges import drafts, fair_play
from survarena_server.challenges.models import (
    Agreement,
    Baseline,
    Challenge,
    Organizer,
    Phase,
    Version,
)
from survarena_server.challenges.release import DEFINITION, from_origin, make_files
from survarena_server.challenges.reuse import refuse_reuse
from survarena_server.columns import Json, now
from survarena_server.errors import Conflict
from survarena_server.forms import Parcel
from survarena_server.imaging.studies import UploadedImages
from survarena_server.installation import Installation
from survarena_server.jobs.queue import queue_preparation, queue_ranking
from survarena_server.storage import Storage, digest_of
from survarena_server.submissions.models import Status, Submission


def _usual(names: list[str], cohort: Cohort, number: bool) -> list[str]:
    """Those of the paper's subgroups, or its feature to correlate with, that the cohort has."""
    found = ((str(name), values) for name, values in cohort.features.items())
    return [
        name
        for name, values in found
        if name.lower() in names
        and is_number(values) == number
        and (number or values.nunique() < 30)
    ]


def findings_of(spec: ChallengeFile, reading: Reading) -> Json:
    from survarena_cohort.checks import check  # loads numba, which nothing else here needs

    return dict(check(spec, reading))


def passed(spec: ChallengeFile, reading: Reading) -> Json:
    if (findings := findings_of(spec, reading))["refusals"]:
        raise InputError(*findings["refusals"])
    return findings


def stored_version(
    storage: Storage, spec: ChallengeFile, definition: Upload, reading: Reading, secret: str
) -> Version:
    """Of the tables, only the listed columns are kept."""
    files = make_files(spec, reading, secret) | {DEFINITION: definition.content}
    version = fair_play.new_version(spec, files[fair_play.OUTCOMES])
    version.files = {name: storage.put(content) for name, content in files.items()}
    return version


def _enter_baselines(session: Session, challenge: Challenge, spec: ChallengeFile) -> None:
    """One that an earlier version had keeps its submissions, which sites may be asked for."""
    earlier = {baseline.name: baseline for baseline in challenge.baselines}
    for base in spec.baselines:
        new = base.name not in earlier
        row = Baseline(challenge_id=challenge.id, name=base.name) if new else earlier.pop(base.name)
        row.settings, row.uses = base.model_dump(), list(base.uses(spec.data.described))
        row.model_digest, row.warnings = None, []
        session.add(row)
        session.flush()
        for phase in challenge.phases if new else []:
            session.add(Submission(phase=phase, baseline_id=row.id, name=row.name))
    for row in earlier.values():
        row.retired = True
        for submission in session.scalars(select(Submission).filter_by(baseline_id=row.id)):
            submission.status = Status.CANCELLED
    session.flush()
    session.expire(challenge, ["baselines"])


def adopt(
    session: Session, challenge: Challenge, spec: ChallengeFile, version: Version, cohort: Cohort
) -> None:
    """Make the version the challenge's own, and queue its baselines and leaderboards."""
    groups, dependence = spec.subgroups, spec.dependence
    challenge.endpoint, challenge.origin = spec.endpoint, str(spec.moment)
    challenge.scoring, challenge.containers = asdict(spec.protocol), spec.containers.model_dump()
    challenge.subgroups = (
        _usual(["site", "sex", "hpv"], cohort, False) if groups is None else groups
    )
    challenge.dependence = _usual(["volume"], cohort, True) if dependence is None else dependence
    challenge.files, challenge.warnings = version.files, []
    challenge.version = version.number = len(challenge.versions) + 1
    challenge.versions.append(version)
    session.add(challenge)
    session.flush()
    _enter_baselines(session, challenge, spec)
    queue_preparation(session, challenge, 0 if cohort.studies is None else len(cohort.ids))
    for phase in challenge.phases:
        queue_ranking(session, phase)


def require_free(session: Session, spec: ChallengeFile) -> None:
    if session.scalar(select(Challenge.id).filter_by(slug=spec.slug)):
        raise Conflict(f"there is already a challenge {spec.slug}; choose another slug")
    for phase in spec.phases:
        if phase.closes_at and phase.closes_at <= now():
            raise InputError(f"phase {phase.name} closes in the past; give a later `closes_at`")


def create_challenge(installation: Installation, user: User, parcel: Parcel) -> Json:
    """Return the findings of the check."""
    spec = read_yaml(parcel.definition, ChallengeFile)
    with installation.write() as session:
        require_free(session, spec)
        draft = drafts.touch(session, user, spec.slug)
    secret, storage = secrets.token_hex(32), installation.files(draft)
    tables = parcel.tables_of(spec.data)
    reading = read_cohort(spec, tables, secret, UploadedImages(storage, parcel.imaging or b"{}"))
    findings, cohort = passed(spec, reading), from_origin(reading)
    digests = [digest_of(table.content) for table in tables.values()]
    with installation.read() as session:  # before any patient is stored, and again under the lock
        refuse_reuse(session, installation, spec.slug, cohort, digests)
    version = stored_version(storage, spec, parcel.definition, reading, secret)
    challenge = Challenge(
        **spec.model_dump(include={"slug", "title", "description", "public"}),
        secret=secret,
        folder=draft.folder,
        table_digests=digests,
        phases=[Phase(**p.model_dump() | {"max_submissions": p.quota}) for p in spec.phases],
        agreements=[Agreement(number=1, text=spec.agreement)] if spec.agreement.strip() else [],
    )
    with installation.write() as session:
        require_free(session, spec)
        refuse_reuse(session, installation, spec.slug, cohort, digests)
        session.delete(session.merge(draft))
        adopt(session, challenge, spec, version, cohort)
        session.add(Organizer(challenge_id=challenge.id, user_id=user.id))
        session.add(AuditEvent.of(challenge, user.email, "created"))
    return findings
