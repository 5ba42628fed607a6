"""Which submissions are on a phase's leaderboard, and reading the stored result."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache

from pydantic_core import from_json
from sqlalchemy import func, select
from sqlalchemy.orm import Session, defer

from survarena_server import blinding
from survarena_server.blinding import Viewer
from survarena_server.challenges import phases
from survarena_server.challenges.models import Phase
from survarena_server.columns import Json
from survarena_server.leaderboards.models import StoredBoard
from survarena_server.names import key_of
from survarena_server.storage import Storage
from survarena_server.submissions.models import Status, Submission
from survarena_server.teams.models import Team


def scored(session: Session, phase: Phase) -> list[Submission]:
    """Those that were disqualified too."""
    rows = select(Submission).filter_by(phase_id=phase.id, status=Status.SCORED)
    rows = rows.options(defer(Submission.metrics)).order_by(Submission.rung, Submission.id)
    return list(session.scalars(rows))


def ruled_out(row: Submission) -> str | None:
    return row.disqualified or (row.team.disqualified if row.team else None)


def entries(session: Session, phase: Phase) -> dict[str, Submission]:
    """By name on the board: every scored test entry, or whichever holds a team's Ladder value."""
    rows = [row for row in scored(session, phase) if not ruled_out(row)]
    if phase.split == "validation":
        leaders = {(row.team_id, row.baseline_id): row.leader_rung for row in rows}
        rows = [row for row in rows if leaders[row.team_id, row.baseline_id] == row.rung]
    uses = Counter(key_of(row.name) for row in rows)
    return {
        f"{row.team.name}/{row.name}" if row.team and uses[key_of(row.name)] > 1 else row.name: row
        for row in rows
    }


def _ladder(viewer: Viewer, phase: Phase) -> Json:
    own = Submission.team_id, Submission.baseline_id
    age = func.row_number().over(partition_by=own, order_by=-Submission.rung).label("age")
    rows = (
        select(Team.name.label("team"), Submission.name, Submission.leader_value, age)
        .select_from(Submission)
        .filter_by(phase_id=phase.id, status=Status.SCORED)
        .outerjoin(Team)
        .where(Team.disqualified.is_(None))
        .subquery()
    )
    latest = select(rows.c.team, rows.c.name, rows.c.leader_value).where(rows.c.age == 1)
    return blinding.ladder_view(
        viewer, phase, [tuple(row) for row in viewer.session.execute(latest)]
    )


def chosen_phase(viewer: Viewer, name: str | None) -> Phase:
    """By default, the latest phase that has opened and whose results the viewer may see."""
    blinding.require_sight(viewer)
    challenge = viewer.challenge
    if name is not None:
        return phases.named(challenge, name)
    begun = [p for p in challenge.phases if p.closed_at or p is challenge.open_phase]
    begun = begun or challenge.phases[:1]
    return next((p for p in reversed(begun) if blinding.may_see_board(viewer, p)), begun[-1])


class Stored:
    """A board's JSON, parsed once for however many pages read it. Nobody may change it."""

    content = b""

    @cached_property
    def board(self) -> Json:
        return dict(from_json(self.content))

    @cached_property
    def comparisons(self) -> dict[str, list[Json]]:
        """By the name of the first entry of each."""
        found = defaultdict(list)
        for row in self.board["comparisons"]:
            found[row["entry"]].append(row)
        return dict(found)


@lru_cache(maxsize=8)
def _kept(*identity: object) -> Stored:
    return Stored()


@dataclass(frozen=True)
class Shown:
    heading: Json
    stored: Stored

    @property
    def board(self) -> Json:
        return self.heading | self.stored.board

    def json(self) -> bytes:
        return json.dumps(self.heading).encode()[:-1] + b"," + self.stored.content[1:]


def stored_state(session: Session, phase: Phase) -> tuple[int, str] | None:
    """Changes whenever the stored board does."""
    found = select(StoredBoard.revision, StoredBoard.inputs).filter_by(phase_id=phase.id)
    return next(((revision, inputs) for revision, inputs in session.execute(found)), None)


def leaderboard(viewer: Viewer, phase: Phase) -> Shown:
    """`updating` is true while a worker has yet to take in the latest change."""
    challenge, stored = viewer.challenge, Stored()
    heading: Json = {"challenge": challenge.slug, "title": challenge.title, "phase": phase.name}
    heading |= {"version": challenge.version, "updating": False}
    if phase.split == "validation" and not viewer.organizes:
        stored.content = json.dumps(_ladder(viewer, phase)).encode()
        return Shown(heading, stored)
    exact = blinding.sees_exactly(viewer, phase, f"the exact leaderboard of phase {phase.name}")
    if state := stored_state(viewer.session, phase):
        stored = _kept(challenge.folder, phase.id, state, exact)
        column = select(StoredBoard.exact if exact else StoredBoard.coarse)
        stored.content = (
            stored.content or viewer.session.scalars(column.filter_by(phase_id=phase.id)).one()
        )
    else:
        empty: Json = {"cohort": {}, "entries": [], "comparisons": [], "disqualified": []}
        empty |= {"protocol": challenge.scoring, "precision": "exact" if exact else "coarse"}
        stored.content = json.dumps(empty | {"ensemble": None}).encode()
    return Shown(heading | {"updating": not state or state[0] != phase.revision}, stored)


def with_analyses(viewer: Viewer, phase: Phase, storage: Storage) -> Json:
    blinding.require_organizer(viewer, f"saw the analyses of phase {phase.name}")
    digests = {row.public_id: row.analyses_digest for row in scored(viewer.session, phase)}
    board = leaderboard(viewer, phase).board
    found = [
        entry | {"analyses": from_json(storage.get(at))}
        if (at := digests.get(entry["id"]))
        else entry
        for entry in board["entries"]
    ]
    return board | {"entries": found}
