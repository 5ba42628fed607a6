"""The pages that anyone who sees a challenge may open."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from survarena_cohort.baselines import Uses
from survarena_scoring.protocol import Metric, direction
from survarena_server import blinding
from survarena_server.access import Caller
from survarena_server.challenges import routes as challenges
from survarena_server.columns import Json
from survarena_server.leaderboards import entries, service
from survarena_server.pages.answers import PER_PAGE, page
from survarena_server.sites.results import results

router = APIRouter()

PageNumber = Annotated[int, Query(alias="page", ge=1, le=10**6)]


@router.get("/")
def home(request: Request, access: Caller) -> Response:
    return page(request, "home.html", challenges=challenges.visible(access))


@router.get("/challenges/{slug}")
def overview(request: Request, access: Caller, slug: str) -> Response:
    """Organizers are not shown unpublished scores unless they ask for them."""
    with access.read(slug) as viewer:
        if viewer.user and not viewer.sees_challenge:
            return outside(request, viewer)
        view, phase = blinding.challenge_view(viewer), service.chosen_phase(viewer, None)
        asked = view["published"] or not viewer.organizes
        shown = asked and blinding.may_see_board(viewer, phase)
        board = service.leaderboard(viewer, phase).board if shown else None
    return page(request, "challenge/overview.html", challenge=view, board=board)


def outside(request: Request, viewer: blinding.Viewer) -> Response:
    """For someone who knows a private challenge's slug, and no more."""
    team = viewer.member and blinding.team_view(viewer, viewer.member.team)
    context: Json = {"slug": viewer.challenge.slug, "team": team, "obstacle": viewer.obstacle}
    return page(request, "challenge/outside.html", **context)


def _chosen(rows: list[Json], metric: str, uses: list[Uses], search: str) -> list[Json]:
    def wanted(entry: Json) -> bool:
        inputs = set((entry.get("about") or {}).get("inputs", []))
        named = search.casefold() in f"{entry['name']} {entry['team'] or ''}".casefold()
        return named and (not uses or (bool(inputs) and inputs <= set(uses)))

    def merit(entry: Json) -> float:
        value = entry["metrics"].get(metric, {}).get("value")
        return 9 if value is None else -direction(metric) * value

    return sorted(filter(wanted, rows), key=merit)


@router.get("/challenges/{slug}/leaderboard")
def leaderboard(
    request: Request,
    access: Caller,
    slug: str,
    phase: str | None = None,
    sort: Metric | None = None,
    uses: Annotated[list[Uses], Query()] = [],  # noqa: B006
    search: str = "",
    number: PageNumber = 1,
) -> Response:
    with access.read(slug) as viewer:
        view, chosen = blinding.challenge_view(viewer), service.chosen_phase(viewer, phase)
        if not blinding.may_see_board(viewer, chosen):
            return page(
                request, "challenge/leaderboard.html", challenge=view, board=None, phase=chosen.name
            )
        shown = service.leaderboard(viewer, chosen)
    board = shown.board
    metric = (
        sort if sort and board["precision"] != "ladder" else board["protocol"]["primary_metric"]
    )
    rows = _chosen(board["entries"], metric, uses, search.strip())
    return page(
        request,
        "challenge/leaderboard.html",
        challenge=view,
        board=board,
        phase=chosen.name,
        linked=chosen.split == "test",
        rows=rows[(number - 1) * PER_PAGE : number * PER_PAGE],
        comparisons=shown.stored.comparisons,
        choice={"phase": chosen.name, "sort": metric, "uses": uses, "search": search},
        number=number,
        more=len(rows) > number * PER_PAGE,
    )


@router.get("/challenges/{slug}/entries/{id}")
def entry(request: Request, access: Caller, slug: str, id: str) -> Response:
    found, view = entries.entry(access, slug, id), challenges.show(access, slug)
    return page(request, "challenge/entry.html", challenge=view, entry=found)


@router.get("/challenges/{slug}/compare")
def compare(
    request: Request, access: Caller, slug: str, first: str = "", second: str = ""
) -> Response:
    with access.read(slug) as viewer:
        view = blinding.challenge_view(viewer)
        rows = service.leaderboard(viewer, viewer.challenge.test_phase).board["entries"]
    found = entries.comparison(access, slug, first, second) if first and second else None
    context = {"rows": rows, "found": found, "first": first, "second": second}
    return page(request, "challenge/compare.html", challenge=view, **context)


@router.get("/challenges/{slug}/validation")
def validation(
    request: Request, access: Caller, slug: str, metric: Metric | None = None
) -> Response:
    found, view = results(access, slug), challenges.show(access, slug)
    metric = metric or found["protocol"]["primary_metric"]
    return page(request, "challenge/validation.html", challenge=view, found=found, metric=metric)
