"""From a challenge file and its tables to an open challenge."""

import secrets
from collections.abc import Mapping
from dataclasses import asdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from survarena_cohort.challenge_file import ChallengeFile
from survarena_cohort.cohort import Cohort, is_number
from survarena_cohort.faults import InputError
from survarena_cohort.reading import read_cohort
from survarena_cohort.tables import Upload
from survarena_cohort.yaml_file import read_yaml
from survarena_server.accounts.models import User
from survarena_server.audit.models import AuditEvent
from survarena_server.challenges import drafts
from survarena_server.challenges.models import Baseline, Challenge, Organizer, Phase
from survarena_server.challenges.release import from_origin, make_files
from survarena_server.challenges.reuse import refuse_reuse
from survarena_server.columns import Json, now
from survarena_server.errors import Conflict
from survarena_server.imaging.studies import UploadedImages
from survarena_server.installation import Installation
from survarena_server.jobs.queue import queue_preparation, queue_ranking
from survarena_server.storage import digest_of
from survarena_server.submissions.models import Submission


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


def _rows(spec: ChallengeFile, cohort: Cohort) -> Challenge:
    subgroups, dependence = spec.subgroups, spec.dependence
    return Challenge(
        **spec.model_dump(include={"slug", "title", "description", "endpoint", "public"}),
        origin=str(spec.moment),
        scoring=asdict(spec.protocol),
        containers=spec.containers.model_dump(),
        subgroups=_usual(["site", "sex", "hpv"], cohort, False) if subgroups is None else subgroups,
        dependence=_usual(["volume"], cohort, True) if dependence is None else dependence,
        phases=[
            Phase(**phase.model_dump() | {"max_submissions": phase.quota}) for phase in spec.phases
        ],
        baselines=[
            Baseline(
                name=base.name, settings=base.model_dump(), uses=base.uses(spec.data.described)
            )
            for base in spec.baselines
        ],
    )


def _refuse_taken(session: Session, slug: str) -> None:
    if session.scalar(select(Challenge.id).filter_by(slug=slug)):
        raise Conflict(f"there is already a challenge {slug}; choose another slug")


def create_challenge(
    installation: Installation,
    user: User,
    definition: Upload,
    tables: Mapping[str, Upload],
    imaging: bytes,
) -> Json:
    """Return the findings of the check. Of the tables, only the listed columns are kept."""
    from survarena_cohort.checks import check  # loads numba, which nothing else here needs

    spec = read_yaml(definition, ChallengeFile)
    for phase in spec.phases:
        if phase.closes_at and phase.closes_at <= now():
            raise InputError(f"phase {phase.name} closes in the past; give a later `closes_at`")
    with installation.write() as session:
        _refuse_taken(session, spec.slug)
        draft = drafts.touch(session, user, spec.slug)
    secret, storage = secrets.token_hex(32), installation.files(draft)
    reading = read_cohort(spec, tables, secret, UploadedImages(storage, imaging))
    findings = check(spec, reading)
    if findings["refusals"]:
        raise InputError(*findings["refusals"])

    cohort = from_origin(reading)
    challenge = _rows(spec, cohort)
    challenge.secret, challenge.folder = secret, draft.folder
    challenge.table_digests = [digest_of(tables[name].content) for name in spec.data.files]
    with installation.read() as session:  # before any patient is stored, and again under the lock
        refuse_reuse(session, installation, cohort, challenge.table_digests)
    files = make_files(spec, reading, secret) | {"challenge.yaml": definition.content}
    challenge.files = {name: storage.put(content) for name, content in files.items()}
    with installation.write() as session:
        _refuse_taken(session, spec.slug)
        refuse_reuse(session, installation, cohort, challenge.table_digests)
        session.delete(session.merge(draft))
        session.add(challenge)
        session.flush()
        session.add(Organizer(challenge_id=challenge.id, user_id=user.id))
        session.add(AuditEvent(challenge_id=challenge.id, user_id=user.id, action="created"))
        for baseline in challenge.baselines:
            for row in challenge.phases:
                session.add(Submission(phase=row, baseline_id=baseline.id, name=baseline.name))
        queue_preparation(session, challenge, 0 if cohort.studies is None else len(cohort.ids))
        for row in challenge.phases:
            queue_ranking(session, row)
    return dict(findings)
