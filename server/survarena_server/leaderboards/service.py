"""Which submissions are on a phase's leaderboard, and reading the stored result."""

import json
from collections import Counter

from sqlalchemy import select
from sqlalchemy.orm import Session

from survarena_server import blinding
from survarena_server.blinding import Viewer
from survarena_server.challenges import phases
from survarena_server.challenges.models import Phase
from survarena_server.columns import Json
from survarena_server.leaderboards.models import StoredBoard
from survarena_server.names import key_of
from survarena_server.storage import Storage
from survarena_server.submissions.models import Status, Submission


def _scored(session: Session, phase: Phase) -> list[Submission]:
    scored = select(Submission).filter_by(phase_id=phase.id, status=Status.SCORED)
    return list(session.scalars(scored.order_by(Submission.rung, Submission.id)))


def _latest(scored: list[Submission]) -> list[Submission]:
    return list({(row.team_id, row.baseline_id): row for row in scored}.values())


def entries(session: Session, phase: Phase) -> dict[str, Submission]:
    """By name on the board: every scored test entry, or whichever holds a team's Ladder value."""
    rows = _scored(session, phase)
    if phase.split == "validation":
        leaders = {(row.team_id, row.leader_rung) for row in _latest(rows)}
        rows = [row for row in rows if (row.team_id, row.rung) in leaders]
    uses = Counter(key_of(row.name) for row in rows)
    return {
        f"{row.team.name}/{row.name}" if row.team and uses[key_of(row.name)] > 1 else row.name: row
        for row in rows
    }


def _chosen_phase(viewer: Viewer, name: str | None) -> Phase:
    """By default, the latest phase that has opened and whose results the viewer may see."""
    blinding.require_sight(viewer)
    challenge = viewer.challenge
    if name is not None:
        return phases.named(challenge, name)
    opened = [p for p in challenge.phases if p.closed_at or p is challenge.open_phase]
    return next((p for p in reversed(opened) if blinding.may_see_board(viewer, p)), opened[-1])


def _with_analyses(viewer: Viewer, phase: Phase, board: Json, storage: Storage) -> Json:
    blinding.require_organizer(viewer, f"saw the analyses of phase {phase.name}")
    digests = {row.public_id: row.analyses_digest for row in _scored(viewer.session, phase)}
    for entry in board["entries"]:
        if digest := digests.get(entry["id"]):
            entry["analyses"] = json.loads(storage.get(digest))
    return board


def leaderboard(viewer: Viewer, phase_name: str | None, analyses: Storage | None = None) -> Json:
    """`updating` is true while a worker has yet to take in the latest change."""
    phase, challenge = _chosen_phase(viewer, phase_name), viewer.challenge
    blinding.require_board(viewer, phase)
    heading = {"challenge": challenge.slug, "title": challenge.title, "phase": phase.name}
    if phase.split == "validation" and not viewer.organizes and not analyses:
        latest = _latest(_scored(viewer.session, phase))
        return heading | {"updating": False} | blinding.ladder_view(viewer, phase, latest)
    stored = viewer.session.scalar(select(StoredBoard).filter_by(phase_id=phase.id))
    empty: Json = {"protocol": challenge.scoring, "cohort": {}, "entries": [], "comparisons": []}
    board = stored.result if stored else empty | {"ensemble": None}
    if analyses:
        board = _with_analyses(viewer, phase, board, analyses)
    updating = stored is None or stored.revision != phase.revision
    return heading | {"updating": updating} | blinding.exact_board_view(viewer, phase, board)
