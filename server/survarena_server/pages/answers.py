"""What every page shares: its frame, its redirects, its refusals, and the check on its forms."""

from typing import Any
from urllib.parse import quote, unquote, urlsplit

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from survarena_server.errors import Forbidden
from survarena_server.pages import assets
from survarena_server.pages.rendering import render

_SAID = "survarena_said"
PER_PAGE = 50


async def require_own_form(request: Request) -> None:
    """Against forged requests: the browser must say that one of our pages sent the form."""
    headers = request.headers
    if request.method == "GET" or headers.get("authorization", "").startswith("Bearer "):
        return
    if "sec-fetch-site" in headers:  # which browsers send only over HTTPS and to localhost
        own = headers["sec-fetch-site"] == "same-origin"
    else:
        hosts = (
            headers.get("host"),
            request.app.state.installation.settings.link("").partition("//")[2],
        )
        own = (headers.get("origin", "").partition("//")[2] or None) in filter(None, hosts)
    if not own:
        raise Forbidden("the form was not sent from this site's own page")


def page(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    frame = {
        "user": getattr(request.state, "user", None),
        "path": request.url.path,
        "said": unquote(request.cookies.get(_SAID, "")),
        "assets": assets.stamp(),
        "settings": request.app.state.installation.settings,
    }
    response = HTMLResponse(render(template, **frame | context), status)
    if frame["said"]:
        response.delete_cookie(_SAID)
    return response


def local(path: str) -> str:
    """Never a place on another host."""
    plain = path.startswith("/") and path[1:2] != "/" and "\\" not in path and path.isprintable()
    return path if plain else "/"


def came_from(request: Request) -> str:
    try:
        earlier = urlsplit(request.headers.get("referer", ""))
    except ValueError:
        return "/"
    return local(earlier.path + f"?{earlier.query}" * bool(earlier.query))


def go_to(path: str, said: str = "") -> Response:
    """`said` is shown once, at the top of that page."""
    response = RedirectResponse(local(path), 303)
    if said:
        response.set_cookie(_SAID, quote(said), max_age=60, httponly=True, samesite="strict")
    return response


def refusal_page(request: Request, status: int, problems: list[str]) -> Response:
    """The script shows the problems inside the form that it sent, and asks for status 200."""
    wanted = request.url.path if request.method == "GET" else came_from(request)
    template = "accounts/sign_in.html" if status == 401 else "refusal.html"
    shown = 200 if "x-inline" in request.headers else status
    response = page(request, template, shown, problems=problems, next=wanted)
    response.headers["X-Refused"] = str(status)
    return response
