"""Who sees what. Every route, page and download asks here, and what is not listed is denied.

Views are built by naming the fields to show, never by removing the ones to hide, so a field added
to a model or a result stays hidden until it is listed here.
"""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session, joinedload

from survarena_cohort.downloaded import features_file, imaging_file, scans_file
from survarena_scoring.protocol import direction
from survarena_server.accounts.models import User
from survarena_server.challenges.models import Challenge, Organizer, Phase
from survarena_server.challenges.release import radiomics_file, sample_file
from survarena_server.columns import Json
from survarena_server.errors import Forbidden, NotFound, NotSignedIn
from survarena_server.submissions.models import Status, Submission
from survarena_server.teams.models import Member, Team

# One full-precision Brier score would give away some thirty outcomes.
PUBLISHED_DECIMALS = 3
LADDER_DECIMALS = 2


@dataclass
class Viewer:
    """Someone's standing in one challenge. `audited` collects what must go on the record."""

    session: Session
    challenge: Challenge
    user: User | None
    organizes: bool
    own_team: Team | None
    audited: list[str] = field(default_factory=list)

    @property
    def team(self) -> Team | None:
        """A team that awaits approval has the rights of anyone."""
        return self.own_team if self.own_team and self.own_team.approved else None

    @property
    def sees_challenge(self) -> bool:
        return self.challenge.public or self.organizes or self.team is not None


def viewer_of(session: Session, challenge: Challenge, user: User | None) -> Viewer:
    if user is None:
        return Viewer(session, challenge, None, False, None)
    where = {"challenge_id": challenge.id, "user_id": user.id}
    organizes = session.scalar(select(Organizer.id).filter_by(**where)) is not None
    member = session.scalar(select(Member).filter_by(**where).options(joinedload(Member.team)))
    return Viewer(session, challenge, user, organizes, member.team if member else None)


def no_such_challenge(user: User | None) -> Exception:
    """The same whether it does not exist or may not be seen."""
    if user is None:
        return NotSignedIn("there is no such public challenge; sign in to see private ones")
    return NotFound("there is no such challenge, or you have no team in it yet")


def _denial(viewer: Viewer, message: str) -> Exception:
    if viewer.own_team and not viewer.team:
        return Forbidden(f"your team {viewer.own_team.name} awaits an organizer's approval")
    if not viewer.sees_challenge:
        return no_such_challenge(viewer.user)
    return Forbidden(message) if viewer.user else NotSignedIn(f"sign in: {message}")


def require_sight(viewer: Viewer) -> None:
    if not viewer.sees_challenge:
        raise _denial(viewer, "")


def require_organizer(viewer: Viewer, doing: str | None = None) -> None:
    if not viewer.organizes:
        raise _denial(viewer, "only this challenge's organizers may do that")
    if doing:
        viewer.audited.append(doing)


def require_team(viewer: Viewer) -> Team:
    if viewer.team is None:
        raise _denial(viewer, "only an approved team may do that; see `survarena team create`")
    return viewer.team


def require_creator(user: User) -> None:
    if not user.may_organize:
        raise Forbidden("only organizers may create challenges; ask the administrator")


def challenge_view(viewer: Viewer) -> Json:
    require_sight(viewer)
    challenge, opened = viewer.challenge, viewer.challenge.open_phase
    view = {
        name: getattr(challenge, name)
        for name in ("slug", "title", "description", "endpoint", "origin", "public", "containers")
    }
    view |= {
        "protocol": challenge.scoring,
        "published": challenge.published_at is not None,
        "baselines": [baseline.settings for baseline in challenge.baselines],
        "phases": [
            {
                "name": phase.name,
                "split": phase.split,
                "state": "closed" if phase.closed_at else "open" if phase is opened else "planned",
                "accepts": phase.accepts,
                "max_submissions": phase.max_submissions,
                "closes_at": phase.closes_at and phase.closes_at.isoformat(),
                "grace_minutes": phase.grace_minutes,
            }
            for phase in challenge.phases
        ],
        "role": "organizer" if viewer.organizes else "team" if viewer.team else "visitor",
    }
    if viewer.organizes:
        of_baselines = (text for base in challenge.baselines for text in base.warnings)
        view["warnings"] = [*challenge.warnings, *of_baselines]
    return view


def team_view(viewer: Viewer, team: Team) -> Json:
    if team is not viewer.own_team:
        require_organizer(viewer)
    members = [member.user.email for member in team.members]
    return {"name": team.name, "approved": team.approved, "members": members}


def downloads(viewer: Viewer, hidden: bool = False) -> dict[str, str]:
    """From name to content hash. `hidden` adds what only organizers may have."""
    if hidden or viewer.organizes:
        require_organizer(viewer)
    else:
        require_team(viewer)
    challenge, phase = viewer.challenge, viewer.challenge.open_phase
    splits, names = ["train"], {"dictionary.csv": "dictionary.csv"}
    if any("container" in each.accepts for each in challenge.phases):
        splits.append("trial")
    if phase and "predictions" in phase.accepts:
        splits.append(phase.split)
        names["sample_submission.csv"] = sample_file(phase.split)
    if hidden:
        splits += ["validation", "test"]
        secret = ("validation_outcomes.csv", "test_outcomes.csv", "mapping.csv", "challenge.yaml")
        names |= {name: name for name in secret}
    # Whatever is known of a patient at the moment of prediction goes where their features do.
    kinds = features_file, scans_file, imaging_file, radiomics_file
    names |= {kind(split): kind(split) for split in splits for kind in kinds}
    return {name: challenge.files[at] for name, at in names.items() if at in challenge.files}


def imaging_listings(viewer: Viewer) -> list[str]:
    """The content hashes of the tables whose images the viewer may download."""
    files = downloads(viewer, hidden=viewer.organizes)
    return [digest for name, digest in files.items() if name.endswith(imaging_file(""))]


def download(viewer: Viewer, name: str) -> str:
    digest = downloads(viewer).get(name)
    if digest is None and viewer.organizes and (digest := downloads(viewer, True).get(name)):
        viewer.audited.append(f"downloaded {name}")
    if digest is None:
        raise NotFound("there is no such file to download now")
    return digest


def require_own(viewer: Viewer, submission: Submission) -> None:
    if not (viewer.organizes or (viewer.team and submission.team_id == viewer.team.id)):
        raise NotFound("there is no such submission")


def _ladder_value(value: float | None) -> float | None:
    return None if value is None else round(value, LADDER_DECIMALS)


def submission_view(viewer: Viewer, submission: Submission, logs: bool = False) -> Json:
    """A team learns nothing here that depends on a test outcome, nor how long a hidden run took."""
    require_own(viewer, submission)
    phase, scored = submission.phase, submission.status == Status.SCORED
    view: Json = {
        "id": submission.public_id,
        "challenge": viewer.challenge.slug,
        "phase": phase.name,
        "team": submission.team and submission.team.name,
        "name": submission.name,
        "kind": submission.kind,
        "status": submission.status,
        "cause": submission.cause,
        "uses_quota": submission.team_id is not None and submission.holds_a_place,
        "notices": submission.notices,
        "received_at": submission.received_at.isoformat(),
    }
    if phase.split == "validation" and scored:
        view["shown_score"] = _ladder_value(submission.leader_value)
    if logs and submission.kind == "container":
        view["trial"] = submission.trial
    if viewer.organizes:
        view["metrics"] = submission.metrics if scored else None
        if logs and submission.kind == "container":
            view["hidden_run"] = submission.hidden_run
        if view["metrics"] or view.get("hidden_run"):
            viewer.audited.append(f"saw exact results of submissions to phase {phase.name}")
    return view


def may_see_board(viewer: Viewer, phase: Phase) -> bool:
    published = viewer.challenge.published_at is not None
    return viewer.organizes or (viewer.sees_challenge and (published or phase.split != "test"))


def require_board(viewer: Viewer, phase: Phase) -> None:
    if not may_see_board(viewer, phase):
        raise _denial(viewer, "test results stay hidden until the organizers publish them")


def _coarse(source: Json, *keys: str) -> Json:
    def rounded(key: str, value: Any) -> Any:
        if not isinstance(value, float):
            return value
        floor = 10**-PUBLISHED_DECIMALS if key in ("p", "q", "p_chance") else -1
        return max(round(value, PUBLISHED_DECIMALS), floor) + 0.0

    return {key: rounded(key, source[key]) for key in keys if key in source}


def _coarse_metrics(metrics: Json) -> Json:
    """The reason for a missing interval counts replicates, which would tell of event counts."""
    return {
        key: _coarse(found, "value", "low", "high", "p_chance")
        | (_coarse(found, "reason") if found["value"] is None else {})
        for key, found in metrics.items()
    }


def _coarse_comparisons(rows: list[Json]) -> list[Json]:
    shown = ("entry", "against", "metric", "difference", "low", "high", "p", "q", "significant")
    return [_coarse(row, *shown) for row in rows]


def exact_board_view(viewer: Viewer, phase: Phase, board: Json) -> Json:
    """A stored board: whole for organizers, coarse for others once the test phase is published."""
    require_board(viewer, phase)
    if viewer.organizes:
        viewer.audited.append(f"saw the exact leaderboard of phase {phase.name}")
        return board | {"precision": "exact"}
    if phase.split != "test":
        raise _denial(viewer, "only organizers see exact validation scores")
    shown = ("name", "team", "baseline", "rank", "rank_interval", "tied_with_best", "notices")
    ensemble = board["ensemble"]
    return {
        "precision": "coarse",
        "protocol": board["protocol"],
        "cohort": _coarse(board["cohort"], "patients", "events"),
        "entries": [
            _coarse(entry, *shown) | {"metrics": _coarse_metrics(entry["metrics"])}
            for entry in board["entries"]
        ],
        "comparisons": _coarse_comparisons(board["comparisons"]),
        "ensemble": ensemble
        and {
            "members": ensemble["members"],
            "metrics": _coarse_metrics(ensemble["metrics"]),
            "comparisons": _coarse_comparisons(ensemble["comparisons"]),
        },
    }


def ladder_view(viewer: Viewer, phase: Phase, latest: list[Submission]) -> Json:
    """Each team's Ladder value. Order and ranks follow the shown value, not the exact one."""
    require_sight(viewer)
    if phase.split != "validation":
        raise _denial(viewer, "the Ladder gives feedback on the validation split only")
    metric = viewer.challenge.protocol.ranking[0]
    sign = direction(metric)
    shown = sorted(
        (-sign * value, row.team.name if row.team else row.name, row.team is None)
        for row in latest
        if (value := _ladder_value(row.leader_value)) is not None
    )
    merits = [merit for merit, _, _ in shown]
    return {
        "precision": "ladder",
        "protocol": viewer.challenge.scoring,
        "entries": [
            {
                "name": name,
                "team": None if baseline else name,
                "baseline": baseline,
                "rank": merits.index(merit) + 1,
                "rank_interval": None,
                "tied_with_best": None,
                "notices": [],
                "metrics": {metric: {"value": abs(merit), "low": None, "high": None}},
            }
            for merit, name, baseline in shown
        ],
        "comparisons": [],
    }
