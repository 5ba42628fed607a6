"""The pages on which organizers run their challenge."""

from typing import Any

from fastapi import APIRouter, Request, Response

from survarena_cohort.tables import Upload
from survarena_cohort.yaml_file import plain_yaml, yaml_text
from survarena_server import blinding, forms
from survarena_server.access import Access, Caller
from survarena_server.audit.routes import audit
from survarena_server.challenges import corrections
from survarena_server.challenges import routes as challenges
from survarena_server.challenges.release import DEFINITION
from survarena_server.jobs.routes import list_jobs
from survarena_server.leaderboards.routes import Archive, archive
from survarena_server.leaderboards.service import entries
from survarena_server.pages.answers import PER_PAGE, go_to, page
from survarena_server.pages.results import PageNumber
from survarena_server.sites.orders import why_it_stays
from survarena_server.sites.routes import list_sites
from survarena_server.submissions import service as submissions
from survarena_server.teams.routes import list_teams

router = APIRouter(prefix="/challenges/{slug}/manage")


def _page(request: Request, access: Access, slug: str, part: str, **context: Any) -> Response:
    with access.read(slug) as viewer:
        blinding.require_organizer(viewer)
        view = blinding.challenge_view(viewer)
    return page(request, f"manage/{part}.html", challenge=view, **context)


@router.get("")
def progress(request: Request, access: Caller, slug: str) -> Response:
    files = [file["name"] for file in challenges.list_files(access, slug, hidden=True)["files"]]
    found = list_teams(access, slug) | list_jobs(access, slug)
    return _page(request, access, slug, "progress", files=files, **found)


@router.get("/teams")
def teams(request: Request, access: Caller, slug: str, team: str = "") -> Response:
    return _page(request, access, slug, "teams", chosen=team, **list_teams(access, slug))


@router.get("/submissions")
def sent(request: Request, access: Caller, slug: str, number: PageNumber = 1) -> Response:
    with access.read(slug) as viewer:
        blinding.require_organizer(viewer)
        rows = submissions.visible(viewer, PER_PAGE + 1, (number - 1) * PER_PAGE)[::-1]
        views = submissions.views(viewer, rows[:PER_PAGE])
        viewer.audited.clear()  # the page shows no score
    more = len(rows) > PER_PAGE
    return _page(request, access, slug, "submissions", rows=views, number=number, more=more)


@router.get("/sites")
def sites(request: Request, access: Caller, slug: str) -> Response:
    found = list_sites(access, slug)
    with access.read(slug) as viewer:
        challenge = viewer.challenge
        rows = {} if challenge.current_phase else entries(viewer.session, challenge.test_phase)
        stays = {name: why_it_stays(challenge, row) for name, row in sorted(rows.items())}
    return _page(request, access, slug, "sites", stays=stays, **found)


@router.get("/queue")
def queue(request: Request, access: Caller, slug: str) -> Response:
    return _page(request, access, slug, "queue", **list_jobs(access, slug))


@router.get("/audit")
def log(request: Request, access: Caller, slug: str, number: PageNumber = 1) -> Response:
    events = audit(access, slug, PER_PAGE + 1, (number - 1) * PER_PAGE)["events"][::-1]
    more = len(events) > PER_PAGE
    return _page(request, access, slug, "audit", events=events[:PER_PAGE], number=number, more=more)


@router.get("/settings")
def settings(request: Request, access: Caller, slug: str) -> Response:
    return _page(request, access, slug, "settings")


@router.get("/correct")
def correction(request: Request, access: Caller, slug: str) -> Response:
    with access.read(slug) as viewer:
        digest = blinding.download(viewer, DEFINITION)
    content = access.installation.files(viewer.challenge).get(digest)
    text = yaml_text(plain_yaml(Upload(DEFINITION, content)))
    return _page(request, access, slug, "correct", definition=text)


@router.post("/correct", max_body_size=forms.PARCEL_BYTES)
def correct(access: Caller, slug: str, form: challenges.OrganizersForm) -> Response:
    """The form's own fields, where they are filled in, go over those of the challenge file."""
    spec = plain_yaml(Upload(DEFINITION, forms.text_field(form, "definition").encode()))
    keys = ("horizon_months", "primary_metric", "threshold")
    spec |= {key: forms.text_field(form, key) for key in keys if form.get(key)}
    definition = Upload(DEFINITION, yaml_text(spec).encode())
    parcel = forms.Parcel(definition, forms.tables_in(form))
    found = corrections.correct(access, slug, parcel, challenges.reason_in(form))
    said = " ".join(["The correction is made, and all is being scored again.", *found["warnings"]])
    return go_to(f"/challenges/{slug}/manage", said[:900])


@router.get("/archives/{name}")
def prepare(request: Request, access: Caller, slug: str, name: Archive) -> Response:
    ready = archive(access, slug, name, taken=False).ready(access.installation)
    return _page(request, access, slug, "archive", archive=name, ready=ready)
