from fastapi import APIRouter
from pydantic import BaseModel

from survarena_server import blinding
from survarena_server.access import Caller
from survarena_server.accounts import tickets
from survarena_server.blinding import Viewer
from survarena_server.challenges.phases import current_phase
from survarena_server.columns import Json
from survarena_server.fields import Named, Ruling, Short
from survarena_server.jobs.queue import queue_ranking
from survarena_server.teams import service
from survarena_server.teams.models import Team

router = APIRouter(prefix="/challenges/{slug}", tags=["teams"])


class Person(BaseModel):
    email: Short


class Approval(BaseModel):
    members: list[Short] | None = None


def _own_or_any(viewer: Viewer, name: str) -> Team:
    blinding.require_member(viewer, name)
    return service.find(viewer.session, viewer.challenge, name)


@router.post("/teams", status_code=201)
def create(access: Caller, slug: str, team: Named) -> Json:
    """Anyone with an account and the slug may ask to take part."""
    user = access.signed_in
    with access.write(slug) as viewer:
        created = service.create(viewer.session, viewer.challenge, user, team.name)
        viewer.member = created.members[0]
        return blinding.team_view(viewer, created)


@router.post("/join", status_code=201)
def ask_to_join(access: Caller, slug: str, team: Named) -> Json:
    """One of the team accepts the request, and then an organizer approves it."""
    user = access.signed_in
    with access.write(slug) as viewer:
        session, challenge = viewer.session, viewer.challenge
        current_phase(challenge)
        found = service.find(session, challenge, team.name)
        service.add_member(session, challenge, found, user, approved=False, accepted=False)
        viewer.member = found.members[-1]
        return blinding.team_view(viewer, found)


@router.get("/teams")
def list_teams(access: Caller, slug: str) -> Json:
    """Every team for organizers; for a participant, their own."""
    with access.read(slug) as viewer:
        if viewer.member:
            return {"teams": [blinding.team_view(viewer, viewer.member.team)]}
        blinding.require_organizer(viewer)
        teams = service.every(viewer.session, viewer.challenge)
        return {
            "teams": [blinding.team_view(viewer, team) for team in teams],
            "organizers": [u.email for u in service.organizers(viewer.session, viewer.challenge)],
        }


@router.post("/teams/{name}/approve")
def approve(access: Caller, slug: str, name: str, approval: Approval = Approval()) -> Json:  # noqa: B008
    """The team, with the listed `members` or else all whom it has accepted."""
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer)
        team = service.find(viewer.session, viewer.challenge, name)
        service.approve(viewer.session, viewer.challenge, team, approval.members)
        view = blinding.team_view(viewer, team)
        people = ", ".join(member.user.email for member in team.members if member.approved)
        viewer.audited.append(f"approved team {team.name}: {people}")
        return view


@router.post("/teams/{name}/members")
def add_member(access: Caller, slug: str, name: str, person: Person) -> Json:
    """By an organizer, since it gives the person access to patient data."""
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, f"added {person.email} to team {name}")
        team = service.find(viewer.session, viewer.challenge, name)
        user = service.known_user(viewer.session, person.email)
        service.add_member(viewer.session, viewer.challenge, team, user, approved=True)
        return blinding.team_view(viewer, team)


@router.post("/teams/{name}/members/accept")
def accept_member(access: Caller, slug: str, name: str, person: Person) -> Json:
    with access.write(slug) as viewer:
        team = _own_or_any(viewer, name)
        member = service.member_of(team, person.email)
        service.accept(viewer.session, viewer.challenge, team, member)
        return blinding.team_view(viewer, team)


@router.post("/teams/{name}/members/remove")
def remove_member(access: Caller, slug: str, name: str, person: Person) -> Json:
    """Leave, or turn down a request. Only an organizer removes an approved member."""
    with access.write(slug) as viewer:
        member = viewer.member
        if not (member and member.user.email == person.email):
            member = service.member_of(_own_or_any(viewer, name), person.email)
        viewer.audited.append(f"took {member.user.email} out of team {member.team.name}")
        service.remove(viewer.session, member.team, member, viewer.organizes)
        return {"email": member.user.email}


@router.post("/teams/{name}/invitations", status_code=201)
def invite(access: Caller, slug: str, name: str, person: Person) -> Json:
    """It is mailed; or, where the server sends no e-mail, the answer has the `link` to pass on."""
    with access.write(slug) as viewer:
        team = _own_or_any(viewer, name)
        viewer.audited.append(f"invited {person.email} to team {team.name}")
        return tickets.invite(access, viewer.session, person.email, viewer.challenge, team)


def _rule(access: Caller, slug: str, name: str, reason: str, out: bool) -> Json:
    with access.write(slug) as viewer:
        ruling = f"{'disqualified' if out else 'reinstated'} team {name}: {reason}"
        blinding.require_organizer(viewer, ruling)
        team = service.find(viewer.session, viewer.challenge, name)
        team.disqualified = reason if out else None
        service.tell_of_ruling(viewer.session, viewer.challenge, team, f"The organizers {ruling}")
        for phase in viewer.challenge.phases:
            queue_ranking(viewer.session, phase)
        return blinding.team_view(viewer, team)


@router.post("/teams/{name}/disqualify")
def disqualify(access: Caller, slug: str, name: str, ruling: Ruling) -> Json:
    """Its entries leave the ranking, and the leaderboard lists them with the reason."""
    return _rule(access, slug, name, ruling.reason, out=True)


@router.post("/teams/{name}/reinstate")
def reinstate(access: Caller, slug: str, name: str, ruling: Ruling) -> Json:
    return _rule(access, slug, name, ruling.reason, out=False)


@router.post("/organizers")
def add_organizer(access: Caller, slug: str, person: Person) -> Json:
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, f"made {person.email} an organizer")
        user = service.known_user(viewer.session, person.email)
        service.add_organizer(viewer.session, viewer.challenge, user)
        return {"email": user.email}


@router.post("/organizers/invitations", status_code=201)
def invite_organizer(access: Caller, slug: str, person: Person) -> Json:
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, f"invited {person.email} to organize")
        return tickets.invite(access, viewer.session, person.email, viewer.challenge, None)
