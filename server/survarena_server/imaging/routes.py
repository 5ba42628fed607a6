import hashlib
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Request
from fastapi.responses import StreamingResponse
from sqlalchemy import select
from starlette.datastructures import UploadFile

from survarena_cohort.imaging.released import HEADER_BYTES, MAX_FILE_BYTES, require_bare
from survarena_cohort.yaml_file import Slug
from survarena_server import blinding, forms
from survarena_server.access import Caller
from survarena_server.challenges import drafts
from survarena_server.challenges.models import Challenge
from survarena_server.columns import Json
from survarena_server.errors import NotFound, Refusal
from survarena_server.imaging.studies import FOLDER, files_in
from survarena_server.storage import SHA256, Storage

router = APIRouter(prefix="/challenges/{slug}/imaging", tags=["challenges"])
Checksum = Annotated[str, Path(pattern=SHA256)]


def _shelf(access: Caller, slug: Slug) -> Storage:
    """An organizer's own challenge, or else the draft of the one that they are about to create."""
    installation, user = access.installation, access.signed_in
    with installation.write() as session:
        if challenge := session.scalar(select(Challenge).filter_by(slug=slug)):
            blinding.require_organizer(blinding.viewer_of(session, challenge, user))
        else:
            blinding.require_creator(user)
        return installation.files(challenge or drafts.touch(session, user, slug)).within(FOLDER)


Shelf = Annotated[Storage, Depends(_shelf)]


async def _spooled(request: Request, _: Shelf) -> AsyncIterator[UploadFile]:
    async with forms.spooled(request) as file:
        yield file


@router.post("")
def begin(shelf: Shelf) -> Json:
    """Begin or resume sending a cohort's images and masks. `held` lists those that have come."""
    return {"held": shelf.keys()}


@router.put("/{sha256}", status_code=204, max_body_size=MAX_FILE_BYTES, openapi_extra=forms.RAW)
def put(shelf: Shelf, sha256: Checksum, body: Annotated[UploadFile, Depends(_spooled)]) -> None:
    """One image or mask, as NRRD with nothing but geometry in its header."""
    require_bare(body.file.read(HEADER_BYTES))
    body.file.seek(0)
    if hashlib.file_digest(body.file, "sha256").hexdigest() != sha256:  # type: ignore[call-overload]
        raise Refusal("the file does not match its checksum; send it again")
    body.file.seek(0)
    shelf.write_from(sha256, body.file)


@router.get("/{sha256}", response_class=StreamingResponse)
def download(access: Caller, slug: str, sha256: Checksum) -> StreamingResponse:
    """An image or mask that is listed in an imaging table which you may download."""
    with access.read(slug) as viewer:
        storage = access.installation.files(viewer.challenge)
        listings = blinding.imaging_listings(viewer)
    if not any(sha256 in files_in(storage, digest) for digest in listings):
        raise NotFound("there is no such file to download now")
    chunks = storage.chunks(f"{FOLDER}/{sha256}", sha256)
    return StreamingResponse(chunks, media_type="application/octet-stream")
