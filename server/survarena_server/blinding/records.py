"""What is shown of challenges, teams, files and submissions."""

from survarena_cohort.downloaded import features_file, imaging_file, scans_file
from survarena_server.blinding.results import ladder_value
from survarena_server.blinding.roles import (
    Viewer,
    require_agreed_team,
    require_organizer,
    require_own,
    require_sight,
)
from survarena_server.challenges.fair_play import protocol_hash
from survarena_server.challenges.models import Version
from survarena_server.challenges.release import radiomics_file, sample_file
from survarena_server.columns import Json
from survarena_server.errors import NotFound
from survarena_server.submissions.models import Status, Submission
from survarena_server.teams.models import Member, Team


def version_view(version: Version) -> Json:
    return {
        "number": version.number,
        "reason": version.reason,
        "created_at": version.created_at.isoformat(),
        "protocol": version.protocol,
        "protocol_hash": protocol_hash(version.protocol),
        "outcomes_hash": version.outcomes_hash,
    }


def challenge_view(viewer: Viewer) -> Json:
    require_sight(viewer)
    challenge, opened = viewer.challenge, viewer.challenge.open_phase
    agreement = challenge.agreement
    roles = {"organizer": viewer.organizes, "team": viewer.team, "site": viewer.site, "visitor": 1}
    view = {
        name: getattr(challenge, name)
        for name in ("slug", "title", "description", "endpoint", "origin", "public", "containers")
    }
    view |= {
        "protocol": challenge.scoring,
        "version": challenge.version,
        "versions": [version_view(version) for version in challenge.versions],
        "announcements": [
            {"at": a.at.isoformat(), "text": a.text} for a in challenge.announcements
        ],
        "agreement": agreement
        and {"version": agreement.number, "text": agreement.text, "accepted": viewer.has_agreed},
        "published": challenge.published_at is not None,
        "baselines": [baseline.settings for baseline in challenge.baselines],
        "phases": [
            {
                "name": phase.name,
                "split": phase.split,
                "state": "closed" if phase.closed_at else "open" if phase is opened else "planned",
                "accepts": phase.accepts,
                "max_submissions": phase.max_submissions,
                "opens_at": phase.opens_at and phase.opens_at.isoformat(),
                "closes_at": phase.closes_at and phase.closes_at.isoformat(),
                "grace_minutes": phase.grace_minutes,
            }
            for phase in challenge.phases
        ],
        "role": next(role for role, held in roles.items() if held),
    }
    if viewer.organizes:
        of_baselines = (text for base in challenge.baselines for text in base.warnings)
        view["warnings"] = [*challenge.warnings, *of_baselines]
    return view


def _state(member: Member) -> str:
    if not member.accepted:
        return "asks to join"
    return "approved" if member.approved and member.team.approved else "awaits approval"


def team_view(viewer: Viewer, team: Team) -> Json:
    """Someone who has only asked to join is not told who the others are."""
    own = viewer.member if viewer.member and viewer.member.team is team else None
    if own is None:
        require_organizer(viewer)
    members = [own] if own and not own.accepted else team.members
    return {
        "name": team.name,
        "approved": team.approved,
        "disqualified": team.disqualified if len(members) == len(team.members) else None,
        "members": [member.user.email for member in members if member.accepted],
        "people": [
            {"email": member.user.email, "verified": member.user.verified, "state": _state(member)}
            for member in members
        ],
    }


def downloads(viewer: Viewer, hidden: bool = False) -> dict[str, str]:
    """From name to content hash. `hidden` adds what only organizers may have."""
    if hidden or viewer.organizes:
        require_organizer(viewer)
    else:
        require_agreed_team(viewer)
    challenge, phase = viewer.challenge, viewer.challenge.open_phase
    if not (phase or challenge.phases[0].closed_at or viewer.organizes):
        return {}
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
        "about": submission.about,
        "disqualified": submission.disqualified,
        "received_at": submission.received_at.isoformat(),
    }
    if phase.split == "validation" and scored:
        view["shown_score"] = ladder_value(submission.leader_value)
    if logs and submission.kind == "container":
        view["trial"] = submission.trial
    if viewer.organizes:
        view["metrics"] = submission.metrics if scored else None
        if logs and submission.kind == "container":
            view["hidden_run"] = submission.hidden_run
        if view["metrics"] or view.get("hidden_run"):
            viewer.audited.append(f"saw exact results of submissions to phase {phase.name}")
    return view
