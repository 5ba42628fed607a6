from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import AwareDatetime, BaseModel
from sqlalchemy import select
from starlette.datastructures import FormData, UploadFile

from survarena_cohort import yaml_file
from survarena_cohort.tables import Limits
from survarena_server import blinding, forms
from survarena_server.access import Access, Caller
from survarena_server.challenges import phases
from survarena_server.challenges.creation import create_challenge
from survarena_server.challenges.models import Challenge
from survarena_server.columns import Json
from survarena_server.errors import Refusal

router = APIRouter(prefix="/challenges", tags=["challenges"])


class Deadline(BaseModel):
    closes_at: AwareDatetime


def visible(access: Access) -> list[Json]:
    with access.installation.read() as session:
        challenges = session.scalars(select(Challenge).order_by(Challenge.id.desc()))
        viewers = (blinding.viewer_of(session, found, access.user) for found in challenges)
        return [blinding.challenge_view(viewer) for viewer in viewers if viewer.sees_challenge]


def _may_create(access: Caller) -> None:
    blinding.require_creator(access.signed_in)


@router.get("")
def list_challenges(access: Caller) -> Json:
    return {"challenges": visible(access)}


@router.post(
    "",
    status_code=201,
    max_body_size=2 * Limits.size,
    openapi_extra=forms.documented(
        ["definition", "tables", "paths"],
        definition=forms.BINARY,
        tables={"type": "array", "items": forms.BINARY},
        paths={"type": "array", "items": {"type": "string"}},
        imaging=forms.BINARY,
    ),
)
def create(access: Caller, form: Annotated[FormData, forms.form_after(_may_create, 204)]) -> Json:
    """Send the challenge file, and for each of its tables the file and the path that names it."""
    definition = forms.in_memory(forms.file_field(form, "definition"), yaml_file.MAX_BYTES)
    paths = [path for path in form.getlist("paths") if isinstance(path, str)]
    files = [file for file in form.getlist("tables") if isinstance(file, UploadFile)]
    if len(paths) != len(files):
        raise Refusal("send one `paths` field for each of the `tables`")
    tables = {p: forms.in_memory(file, Limits.size) for p, file in zip(paths, files, strict=True)}
    listing = forms.file_field(form, "imaging") if "imaging" in form else None
    imaging = forms.in_memory(listing, 2**26).content if listing else b"{}"
    findings = create_challenge(access.installation, access.signed_in, definition, tables, imaging)
    with access.read(findings["slug"]) as viewer:
        return blinding.challenge_view(viewer) | {"check": findings}


@router.get("/{slug}")
def show(access: Caller, slug: str) -> Json:
    with access.read(slug) as viewer:
        return blinding.challenge_view(viewer)


@router.get("/{slug}/files")
def list_files(access: Caller, slug: str, hidden: bool = False) -> Json:
    """What may be downloaded now. Organizers add `hidden` for outcomes and the id mapping."""
    with access.read(slug) as viewer:
        files = blinding.downloads(viewer, hidden)
    return {"files": [{"name": name, "sha256": digest} for name, digest in files.items()]}


@router.get("/{slug}/files/{name}", response_class=Response)
def download(access: Caller, slug: str, name: str) -> Response:
    with access.read(slug) as viewer:
        digest = blinding.download(viewer, name)
    return Response(
        access.installation.files(viewer.challenge).get(digest),
        media_type="text/csv" if name.endswith(".csv") else "text/plain",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


@router.post("/{slug}/phases/{phase}/close")
def close(access: Caller, slug: str, phase: str) -> Json:
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, f"closed phase {phase}")
        phases.close(viewer.challenge, phases.named(viewer.challenge, phase))
        return blinding.challenge_view(viewer)


@router.post("/{slug}/phases/{phase}/extend")
def extend(access: Caller, slug: str, phase: str, deadline: Deadline) -> Json:
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, f"extended phase {phase} to {deadline.closes_at}")
        phases.extend(viewer.challenge, phases.named(viewer.challenge, phase), deadline.closes_at)
        return blinding.challenge_view(viewer)


@router.post("/{slug}/publish")
def publish(access: Caller, slug: str) -> Json:
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, "published the results")
        phases.publish(viewer.session, viewer.challenge)
        return blinding.challenge_view(viewer)
