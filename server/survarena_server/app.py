"""The web application."""

import json
import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CollectorRegistry
from sqlalchemy.exc import OperationalError, TimeoutError
from starlette.exceptions import HTTPException
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import ClientDisconnect

from survarena_cohort.faults import Fault, InputError
from survarena_server.access import API
from survarena_server.accounts import oidc
from survarena_server.accounts import routes as accounts
from survarena_server.audit import routes as audit
from survarena_server.challenges import routes as challenges
from survarena_server.columns import Json
from survarena_server.errors import Refusal, Unavailable
from survarena_server.imaging import routes as imaging
from survarena_server.installation import Installation
from survarena_server.jobs import routes as jobs
from survarena_server.jobs.sweeper import keep_sweeping
from survarena_server.leaderboards import routes as leaderboards
from survarena_server.operations import routes as operations
from survarena_server.operations.monitoring import Observed, QueueCollector
from survarena_server.pages import accounts as account_pages
from survarena_server.pages import actions, assets, organizers, results, wizard
from survarena_server.pages import teams as team_pages
from survarena_server.pages.answers import refusal_page, require_own_form
from survarena_server.rates import Rates
from survarena_server.settings import Settings
from survarena_server.sites import routes as sites
from survarena_server.storage import digest_of
from survarena_server.submissions import routes as submissions
from survarena_server.teams import routes as teams
from survarena_server.uploads import routes as uploads

log = logging.getLogger(__name__)


def _answer(request: Request, status: int, faults: list[Fault], listed: bool = False) -> Response:
    if not request.url.path.startswith((API, "/metrics")):
        return refusal_page(request, status, list(map(str, faults)))
    body: Json = {"detail": "\n".join(map(str, faults))}
    body |= {"faults": list(map(asdict, faults))} if listed else {}
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "60"}}.get(status)
    return Response(json.dumps(body), status, headers, "application/json")


def _refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, Refusal)
    return _answer(request, error.status, [Fault(str(error))])


def _not_routed(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = _answer(request, error.status_code, [Fault(error.detail)])
    response.headers.update(error.headers or {})
    return response


def _bad_input(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        problems = (
            ".".join(map(str, found["loc"])).removeprefix("body.")
            + f": {found['msg'].removeprefix('Value error, ')}"
            for found in error.errors()[:20]
        )
        error = InputError(*(ascii(problem)[1:-1] for problem in problems))
    assert isinstance(error, InputError)
    return _answer(request, 422, error.faults, listed=True)


def _add_oidc(app: FastAPI, settings: Settings) -> None:
    """The signed cookie holds only a sign-in's state and nonce, for ten minutes."""
    app.state.provider = oidc.provider(settings) if settings.oidc_issuer else None
    if settings.oidc_issuer:
        app.add_middleware(
            SessionMiddleware,
            secret_key=digest_of(f"cookie {settings.oidc_client_secret}".encode()),
            session_cookie="survarena_oidc",
            max_age=600,
            path="/oidc",
            https_only=settings.link("").startswith("https"),
        )


def _unavailable(request: Request, error: Exception) -> Response:
    log.error("the database or file store failed: %r", error)
    return _refused(request, Unavailable("the server cannot reach its storage; try again shortly"))


def create_app(installation: Installation) -> FastAPI:
    @asynccontextmanager
    async def sweeping(app: FastAPI) -> AsyncIterator[None]:
        stop = threading.Event()
        sweeper = threading.Thread(target=keep_sweeping, args=(installation, stop), daemon=True)
        sweeper.start()
        yield
        stop.set()
        sweeper.join(10)

    app = FastAPI(
        title="survarena",
        version=version("survarena"),
        lifespan=sweeping,
        max_body_size=2**20,
        openapi_url=f"{API}/openapi.json",
        # The interactive pages load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        telemetry={"auto_configure": False},
    )
    app.state.installation, app.state.registry = installation, CollectorRegistry()
    app.state.registry.register(QueueCollector(installation))
    app.state.rates = Rates(installation.settings)
    _add_oidc(app, installation.settings)
    app.add_middleware(Observed, registry=app.state.registry)
    for feature in (
        accounts,
        challenges,
        imaging,
        teams,
        submissions,
        uploads,
        leaderboards,
        sites,
        jobs,
        audit,
    ):
        app.include_router(feature.router, prefix=API)
    app.include_router(operations.router)
    for pages in (assets, results, account_pages, team_pages, organizers, wizard, actions):
        guard = [Depends(require_own_form)]
        app.include_router(pages.router, include_in_schema=False, dependencies=guard)
    app.add_exception_handler(HTTPException, _not_routed)
    app.add_exception_handler(Refusal, _refused)
    app.add_exception_handler(ClientDisconnect, lambda request, error: Response(status_code=400))
    for kind in (InputError, RequestValidationError):
        app.add_exception_handler(kind, _bad_input)
    for fault in (OperationalError, TimeoutError, OSError):
        app.add_exception_handler(fault, _unavailable)
    return app
