from fastapi import APIRouter
from pydantic import BaseModel

from survarena_server import blinding
from survarena_server.access import Caller
from survarena_server.accounts.service import find_user
from survarena_server.columns import Json
from survarena_server.teams import service

router = APIRouter(prefix="/challenges/{slug}", tags=["teams"])


class NewTeam(BaseModel):
    name: str


class Person(BaseModel):
    email: str


@router.post("/teams", status_code=201)
def create(access: Caller, slug: str, team: NewTeam) -> Json:
    """Anyone with an account and the slug may ask to take part."""
    user = access.signed_in
    with access.write(slug) as viewer:
        viewer.own_team = service.create(viewer.session, viewer.challenge, user, team.name)
        return blinding.team_view(viewer, viewer.own_team)


@router.get("/teams")
def list_teams(access: Caller, slug: str) -> Json:
    """Every team for organizers; for a participant, their own."""
    with access.read(slug) as viewer:
        if viewer.own_team:
            return {"teams": [blinding.team_view(viewer, viewer.own_team)]}
        blinding.require_organizer(viewer)
        teams = service.every(viewer.session, viewer.challenge)
        return {"teams": [blinding.team_view(viewer, team) for team in teams]}


@router.post("/teams/{name}/approve")
def approve(access: Caller, slug: str, name: str) -> Json:
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, f"approved team {name}")
        team = service.find(viewer.session, viewer.challenge, name)
        team.approved = True
        return blinding.team_view(viewer, team)


@router.post("/teams/{name}/members")
def add_member(access: Caller, slug: str, name: str, person: Person) -> Json:
    """By an organizer, since it gives the person access to patient data."""
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, f"added {person.email} to team {name}")
        team = service.find(viewer.session, viewer.challenge, name)
        user = find_user(viewer.session, person.email)
        service.add_member(viewer.session, viewer.challenge, team, user)
        return blinding.team_view(viewer, team)


@router.post("/organizers")
def add_organizer(access: Caller, slug: str, person: Person) -> Json:
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, f"made {person.email} an organizer")
        user = find_user(viewer.session, person.email)
        service.add_organizer(viewer.session, viewer.challenge, user)
        return {"email": user.email}
