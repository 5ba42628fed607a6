from typing import Literal

import pandas as pd
from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic_core import to_json

from survarena_cohort.tables import csv_bytes
from survarena_scoring.rows import entry_row
from survarena_server import blinding
from survarena_server.access import Access, Caller
from survarena_server.attachments import attachment
from survarena_server.challenges import phases
from survarena_server.columns import Json
from survarena_server.jobs.models import Kind
from survarena_server.jobs.products import Product
from survarena_server.leaderboards import entries, service
from survarena_server.sites.service import every

router = APIRouter(prefix="/challenges/{slug}", tags=["leaderboards"])

Archive = Literal["report", "export"]


@router.get("/leaderboard", response_class=JSONResponse)
def leaderboard(
    access: Caller, slug: str, phase: str | None = None, analyses: bool = False
) -> Response:
    """Exact for organizers, who may add `analyses`.

    Others get the Ladder of a validation phase, and three decimals of a published test phase.
    """
    with access.read(slug) as viewer:
        chosen = service.chosen_phase(viewer, phase)
        if analyses:
            storage = access.installation.files(viewer.challenge)
            content = to_json(service.with_analyses(viewer, chosen, storage))
        else:
            content = service.leaderboard(viewer, chosen).json()
    return Response(content, media_type="application/json")


@router.get("/leaderboard.csv", response_class=Response)
def leaderboard_table(access: Caller, slug: str, phase: str | None = None) -> Response:
    with access.read(slug) as viewer:
        board = service.leaderboard(viewer, service.chosen_phase(viewer, phase)).board
    table = pd.DataFrame(map(entry_row, board["entries"]), dtype=object)
    return attachment(f"{slug}-{board['phase']}.csv", csv_bytes(table))


@router.get("/entries/{id}")
def entry(access: Caller, slug: str, id: str) -> Json:
    """A test entry with its curves and subgroups: exact for organizers, and else coarse."""
    return entries.entry(access, slug, id)


@router.get("/compare")
def compare(access: Caller, slug: str, first: str, second: str) -> Json:
    """Paired differences between two test entries, by their ids. Ask again while `updating`."""
    return entries.comparison(access, slug, first, second)


def archive(access: Access, slug: str, name: Archive, taken: bool) -> Product:
    """For final results only, so that nothing provisional ends up in a paper."""
    with access.read(slug) as viewer:
        blinding.require_organizer(viewer)
        session, challenge = viewer.session, viewer.challenge
        phases.require_final(session, challenge)
        reports = (
            blinding.site_reports(viewer, every(session, challenge)) if name == "report" else {}
        )
        viewer.audited = [f"downloaded the {name}"] * taken
        state = service.stored_state(session, challenge.test_phase)
    detail = {"reports": [report.id for report in reports.values()], "subject": f"the {name}"}
    kind = Kind.TYPESET if name == "report" else Kind.EXPORT
    return Product(challenge, kind, [state, challenge.title], detail)


@router.get("/archives/{name}", response_class=Response)
def download_archive(access: Caller, slug: str, name: Archive) -> Response:
    """A zip file: the paper's `report`, or the `export` to verify. Status 202 until it is made."""
    if not archive(access, slug, name, taken=False).ready(access.installation):
        return JSONResponse({"updating": True}, 202)
    product = archive(access, slug, name, taken=True)
    chunks = access.installation.files(product.challenge).chunks(product.key)
    return attachment(f"{slug}-{name}.zip", chunks)
