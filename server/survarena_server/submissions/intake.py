"""Accepting a submission. It is durable, with its job, before the team hears "accepted"."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from survarena_cohort.predictions import (
    against_baselines,
    limits_for,
    packed,
    read_predictions,
    unpacked,
)
from survarena_cohort.tables import Limits, Upload
from survarena_scoring.entry import Entry
from survarena_server import blinding
from survarena_server.access import Access
from survarena_server.blinding import Viewer
from survarena_server.challenges import phases
from survarena_server.challenges.models import Phase
from survarena_server.challenges.release import ids_file, read_ids
from survarena_server.columns import Json
from survarena_server.errors import Conflict
from survarena_server.jobs.models import Kind
from survarena_server.jobs.queue import queue_for
from survarena_server.names import checked_name
from survarena_server.storage import Storage, digest_of
from survarena_server.submissions import quota
from survarena_server.submissions.models import Status, Submission
from survarena_server.uploads import service as uploads


def attach_predictions(session: Session, submission: Submission, digest: str) -> None:
    """Give the submission its predictions and the next rung of its team's Ladder, and score it."""
    own = select(func.max(Submission.rung)).filter_by(phase_id=submission.phase.id)
    if digest != submission.predictions_digest:
        submission.version = submission.phase.challenge.version
    top = session.scalar(own.where(Submission.team_id == submission.team_id))
    submission.rung, submission.predictions_digest = (top or 0) + 1, digest
    submission.status = Status.QUEUED
    queue_for(session, submission, Kind.SCORE)


def baseline_digests(session: Session, phase: Phase) -> list[str]:
    found = select(Submission.predictions_digest).filter_by(phase_id=phase.id, team_id=None)
    return list(filter(None, session.scalars(found.order_by(Submission.id))))


def baseline_notices(storage: Storage, entry: Entry, digests: list[str]) -> list[str]:
    return against_baselines(entry, [unpacked(storage.get(digest), "") for digest in digests])


def _admit(viewer: Viewer, phase: Phase, name: str, digest: str) -> Submission | None:
    """Refuse, or return the same submission from before, or None where there is room."""
    own = quota.of_team(viewer.session, phase, blinding.require_team(viewer).id)
    if earlier := quota.same_bytes(own, digest):
        return earlier
    quota.require_place(phase, own)
    quota.require_free_name(phase, own, name)
    return None


def _receipt(viewer: Viewer, submission: Submission, duplicate: bool) -> Json:
    own = quota.of_team(viewer.session, submission.phase, submission.team_id)
    extra = {"duplicate": duplicate, "places_left": quota.places_left(submission.phase, own)}
    return blinding.submission_view(viewer, submission) | extra


@dataclass(frozen=True)
class Intake:
    """One upload. `began` is when the server began to receive it, which is what deadlines go by."""

    access: Access
    slug: str
    began: datetime
    about: Json | None = None

    def limits(self) -> Limits:
        with self.access.read(self.slug) as viewer:
            challenge = viewer.challenge
            split = phases.accepting(challenge, "predictions", self.began).split
        ids = read_ids(self.access.installation.files(challenge), challenge.files[ids_file(split)])
        return limits_for(len(ids), challenge.protocol.horizon)

    def predictions(self, file: Upload, name: str, dry_run: bool) -> Json:
        name = checked_name(name, "an entry's")
        with self.access.read(self.slug) as viewer:
            team, challenge = blinding.require_team(viewer), viewer.challenge
            phase = phases.accepting(challenge, "predictions", self.began)
            baselines = baseline_digests(viewer.session, phase)
            left = quota.places_left(phase, quota.of_team(viewer.session, phase, team.id))
        storage = self.access.installation.files(challenge)
        ids = read_ids(storage, challenge.files[ids_file(phase.split)])
        horizon = challenge.protocol.horizon
        entry = read_predictions(file, name, ids, horizon, limits=limits_for(len(ids), horizon))
        notices = [*entry.notices, *baseline_notices(storage, entry, baselines)]
        if dry_run:
            return {"dry_run": True, "name": name, "notices": notices, "places_left": left}

        digest = digest_of(file.content)
        with self.access.read(self.slug) as viewer:  # so that a refused file is never stored
            if earlier := _admit(viewer, self._phase(viewer, "predictions"), name, digest):
                return _receipt(viewer, earlier, duplicate=True)
        storage.put(file.content)
        arrays = storage.put(packed(entry))
        with self.access.write(self.slug) as viewer:
            phase = self._phase(viewer, "predictions")
            if viewer.challenge.version != challenge.version:
                raise Conflict("the challenge was corrected during the upload; send it again")
            if earlier := _admit(viewer, phase, name, digest):
                return _receipt(viewer, earlier, duplicate=True)
            submission = self._add(viewer, phase, name, digest)
            submission.notices = notices
            attach_predictions(viewer.session, submission, arrays)
            return _receipt(viewer, submission, duplicate=False)

    def container(self, upload_id: str, name: str) -> Json:
        name = checked_name(name, "an entry's")
        with self.access.write(self.slug) as viewer:
            upload = uploads.own(viewer, upload_id)
            phase = phases.accepting(viewer.challenge, "container", upload.started_at)
            if len(upload.parts) < upload.part_count:
                raise Conflict("the upload lacks parts; submit the same file again to resume it")
            if earlier := _admit(viewer, phase, name, upload.digest):
                return _receipt(viewer, earlier, duplicate=True)
            submission = self._add(viewer, phase, name, upload.digest)
            submission.kind, submission.upload = "container", upload
            queue_for(viewer.session, submission, Kind.RUN)
            return _receipt(viewer, submission, duplicate=False)

    def _phase(self, viewer: Viewer, kind: str) -> Phase:
        return phases.accepting(viewer.challenge, kind, self.began)

    def _add(self, viewer: Viewer, phase: Phase, name: str, digest: str) -> Submission:
        team = blinding.require_team(viewer)
        submission = Submission(phase=phase, team=team, team_id=team.id, name=name, digest=digest)
        submission.received_at, submission.about = self.began, self.about
        viewer.session.add(submission)
        return submission
