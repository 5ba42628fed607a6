"""Phases open in turn, close once, and the last is published."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from survarena_cohort.faults import listed
from survarena_server.challenges.models import Challenge, Phase
from survarena_server.columns import now
from survarena_server.errors import Conflict, NotFound
from survarena_server.jobs import service as jobs
from survarena_server.jobs.models import DECISIVE


def named(challenge: Challenge, name: str) -> Phase:
    phase = next((phase for phase in challenge.phases if phase.name == name), None)
    if phase is None:
        raise NotFound(f"the phases are {listed(phase.name for phase in challenge.phases)}")
    return phase


def current_phase(challenge: Challenge) -> Phase:
    if challenge.current_phase is None:
        raise Conflict("the challenge is closed")
    return challenge.current_phase


def open_phase(challenge: Challenge) -> Phase:
    if (phase := current_phase(challenge)) is not challenge.open_phase:
        raise Conflict(f"phase {phase.name} opens at {phase.opens_at:%Y-%m-%d %H:%M} UTC")
    return phase


def accepting(challenge: Challenge, kind: str, began: datetime) -> Phase:
    """The phase for an upload that the server `began` to receive then, and has by now."""
    phase = open_phase(challenge)
    earlier = challenge.phases[: challenge.phases.index(phase)]
    if earlier and earlier[-1].closed_at and began < earlier[-1].closed_at:
        raise Conflict(f"phase {earlier[-1].name} closed during the upload")
    if (
        phase.closes_at
        and phase.grace_ends
        and (began > phase.closes_at or now() > phase.grace_ends)
    ):
        raise Conflict(
            f"the deadline of phase {phase.name} was {phase.closes_at:%Y-%m-%d %H:%M} UTC"
        )
    if kind not in phase.accepts:
        wanted = "container images" if kind == "predictions" else "uncompressed prediction files"
        raise Conflict(f"phase {phase.name} takes {wanted} only")
    return phase


def close(challenge: Challenge, phase: Phase) -> None:
    """Closing twice is harmless, so a repeated request cannot close the next phase too."""
    if phase.closed_at is None:
        if phase is not challenge.open_phase:
            raise Conflict(f"phase {phase.name} has not opened yet")
        phase.closed_at = now()


def close_overdue(session: Session) -> None:
    due = select(Phase).where(Phase.closed_at.is_(None), Phase.closes_at <= now())
    for phase in session.scalars(due.order_by(Phase.id)):
        if phase is phase.challenge.current_phase and phase.grace_ends and phase.grace_ends < now():
            phase.closed_at = now()


def extend(challenge: Challenge, phase: Phase, until: datetime) -> None:
    if phase.closed_at is not None:
        raise Conflict(f"phase {phase.name} has closed, and a phase never reopens")
    if until <= max(filter(None, (now(), phase.opens_at, phase.closes_at))):
        raise Conflict(
            "the new deadline must lie in the future, after the present one and the opening"
        )
    later = challenge.phases[challenge.phases.index(phase) + 1 :]
    if clash := next((p for p in later if p.closes_at and p.closes_at <= until), None):
        raise Conflict(f"phase {clash.name} would close first; extend it before this one")
    phase.closes_at = until


def require_final(session: Session, challenge: Challenge) -> None:
    """Nothing that could still change the test results may be outstanding."""
    if phase := challenge.current_phase:
        raise Conflict(f"phase {phase.name} is still open; close it first")
    blocking = [
        "{kind} {subject} is {state}".format(**jobs.describe(job, challenge, set()))
        for job in jobs.outstanding(session, challenge)
        if job.kind in DECISIVE and job.phase_id in (None, challenge.test_phase.id)
    ]
    if blocking:
        raise Conflict(f"the results are not final: {listed(blocking)}")
