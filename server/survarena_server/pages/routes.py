from importlib.resources import files
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from survarena_server import blinding
from survarena_server.access import Access
from survarena_server.challenges.routes import visible
from survarena_server.errors import Forbidden, NotSignedIn, Refusal
from survarena_server.leaderboards.service import leaderboard
from survarena_server.pages.rendering import render

router = APIRouter()
# Only pages honour it, and none of them changes a challenge, so a forged request gains nothing.
COOKIE = "survarena_token"


def _by_cookie(request: Request) -> Access:
    installation = request.app.state.installation
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    try:
        return Access.by_token(
            installation, bearer if scheme == "Bearer" else request.cookies.get(COOKIE)
        )
    except NotSignedIn:  # a revoked token
        return Access(installation, None)


Visitor = Annotated[Access, Depends(_by_cookie)]


def _page(template: str, status: int = 200, **context: Any) -> HTMLResponse:
    return HTMLResponse(render(template, **context), status)


def refusal_page(error: Refusal) -> HTMLResponse:
    template = "sign_in.html" if isinstance(error, NotSignedIn) else "refusal.html"
    return _page(template, error.status, message=str(error), user=None)


@router.get("/")
def home(access: Visitor) -> HTMLResponse:
    return _page("home.html", challenges=visible(access), user=access.user)


@router.get("/challenges/{slug}")
@router.get("/challenges/{slug}/leaderboard")
def challenge(access: Visitor, slug: str, phase: str | None = None) -> HTMLResponse:
    with access.read(slug) as viewer:
        view = blinding.challenge_view(viewer)
        try:
            board = leaderboard(viewer, phase)
        except (Forbidden, NotSignedIn):
            board = None
    return _page("challenge.html", challenge=view, board=board, user=access.user)


@router.get("/sign-in")
def sign_in_form() -> HTMLResponse:
    return _page("sign_in.html", message=None, user=None)


@router.post("/sign-in")
def sign_in(request: Request, token: Annotated[str, Form()]) -> Response:
    if request.headers.get("sec-fetch-site") == "cross-site":
        raise Forbidden("sign in from this site's own page")
    Access.by_token(request.app.state.installation, token)
    response = RedirectResponse("/", 303)
    secure = request.url.scheme == "https"
    response.set_cookie(COOKIE, token.strip(), httponly=True, samesite="strict", secure=secure)
    return response


@router.post("/sign-out")
def sign_out() -> Response:
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE)
    return response


@router.get("/style.css")
def stylesheet() -> Response:
    content = (files("survarena_server.pages") / "templates" / "style.css").read_bytes()
    return Response(content, media_type="text/css")
