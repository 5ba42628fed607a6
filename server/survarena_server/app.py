"""The web application."""

import logging
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CollectorRegistry
from sqlalchemy.exc import OperationalError, TimeoutError
from starlette.requests import ClientDisconnect

from survarena_cohort.faults import InputError
from survarena_server.accounts import routes as accounts
from survarena_server.audit import routes as audit
from survarena_server.challenges import routes as challenges
from survarena_server.errors import Refusal, Unavailable
from survarena_server.imaging import routes as imaging
from survarena_server.installation import Installation
from survarena_server.jobs import routes as jobs
from survarena_server.jobs.sweeper import keep_sweeping
from survarena_server.leaderboards import routes as leaderboards
from survarena_server.operations import routes as operations
from survarena_server.operations.monitoring import Observed, QueueCollector
from survarena_server.pages import routes as pages
from survarena_server.submissions import routes as submissions
from survarena_server.teams import routes as teams
from survarena_server.uploads import routes as uploads

API = "/api/v1"
log = logging.getLogger(__name__)


def _refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, Refusal)
    if not request.url.path.startswith((API, "/metrics")):
        return pages.refusal_page(error)
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else None
    return JSONResponse({"detail": str(error)}, error.status, headers)


def _bad_input(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:20])
        error = InputError(*(ascii(problem)[1:-1] for problem in problems))
    assert isinstance(error, InputError)
    return JSONResponse({"detail": str(error), "faults": list(map(asdict, error.faults))}, 422)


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
    app.add_middleware(Observed, registry=app.state.registry)
    for feature in (
        accounts,
        challenges,
        imaging,
        teams,
        submissions,
        uploads,
        leaderboards,
        jobs,
        audit,
    ):
        app.include_router(feature.router, prefix=API)
    app.include_router(operations.router)
    app.include_router(pages.router, include_in_schema=False)
    app.add_exception_handler(Refusal, _refused)
    app.add_exception_handler(ClientDisconnect, lambda request, error: Response(status_code=400))
    for kind in (InputError, RequestValidationError):
        app.add_exception_handler(kind, _bad_input)
    for fault in (OperationalError, TimeoutError, OSError):
        app.add_exception_handler(fault, _unavailable)
    return app
