import hmac
import logging
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy import select

from survarena_server.columns import Json
from survarena_server.errors import NotSignedIn
from survarena_server.installation import Installation
from survarena_server.jobs.models import Job

router = APIRouter(tags=["operations"])
log = logging.getLogger(__name__)


@router.get("/healthz")
async def alive() -> Json:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
def ready(request: Request, response: Response) -> Json:
    """The database, the file store and the broker all answer; otherwise status 503."""
    installation: Installation = request.app.state.installation

    def query() -> None:
        with installation.read() as session:
            session.execute(select(Job.id).limit(1))

    def state(name: str, check: Callable[[], object]) -> str:
        try:
            check()
        except Exception as error:
            log.warning("the %s is not ready: %s", name, type(error).__name__)
            response.status_code = 503
            return "down"
        return "ok"

    checks = {
        "database": query,
        "storage": lambda: installation.storage.write("ready", b""),
        "broker": installation.broker.check,
    }
    return {name: state(name, check) for name, check in checks.items()}


@router.get("/metrics", response_class=Response)
def metrics(request: Request, authorization: Annotated[str, Header()] = "") -> Response:
    """For Prometheus, which sends SURVARENA_METRICS_TOKEN as its bearer token."""
    token = request.app.state.installation.settings.metrics_token
    if not (token and hmac.compare_digest(authorization.encode(), f"Bearer {token}".encode())):
        raise NotSignedIn("metrics need the token that SURVARENA_METRICS_TOKEN sets")
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)
