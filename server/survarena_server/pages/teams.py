"""A participant's own pages."""

from fastapi import APIRouter, Request, Response

from survarena_server import blinding
from survarena_server.access import Caller
from survarena_server.pages.answers import go_to, page
from survarena_server.pages.results import outside
from survarena_server.submissions import quota, service
from survarena_server.submissions import routes as api

router = APIRouter()


@router.get("/challenges/{slug}/team")
def team(request: Request, access: Caller, slug: str) -> Response:
    _ = access.signed_in
    with access.read(slug) as viewer:
        if viewer.organizes:
            return go_to(f"/challenges/{slug}/manage/teams")
        if not viewer.sees_challenge:
            return outside(request, viewer)
        own, phase = viewer.team, viewer.challenge.open_phase
        sent = quota.of_team(viewer.session, phase, own.id) if own and phase else []
        return page(
            request,
            "challenge/team.html",
            challenge=blinding.challenge_view(viewer),
            team=viewer.member and blinding.team_view(viewer, viewer.member.team),
            obstacle=viewer.obstacle,
            files=list(blinding.downloads(viewer)) if own and viewer.has_agreed else [],
            submissions=service.views(viewer, service.visible(viewer))[::-1] if own else [],
            places_left=phase and quota.places_left(phase, sent),
        )


@router.get("/submissions/{id}")
def submission(request: Request, access: Caller, where: api.Its, id: str) -> Response:
    found = api.show(access, where, id)
    with access.read(where) as viewer:
        view = blinding.challenge_view(viewer)
    return page(request, "challenge/submission.html", challenge=view, submission=found)
