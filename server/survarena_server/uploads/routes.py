from typing import Annotated

from fastapi import APIRouter, Depends, Header, Path, Request
from pydantic import BaseModel, Field

from survarena_server import forms
from survarena_server.access import Caller
from survarena_server.columns import Json
from survarena_server.storage import SHA256
from survarena_server.uploads import service
from survarena_server.uploads.models import MAX_IMAGE_BYTES, PART_BYTES

router = APIRouter(prefix="/challenges/{slug}/uploads", tags=["submissions"])


class NewUpload(BaseModel):
    size: int = Field(gt=0)
    sha256: str = Field(pattern=SHA256)


def _may_send(access: Caller, slug: str, id: str) -> None:
    with access.read(slug) as viewer:
        service.own(viewer, id)


async def _body(request: Request, _: Annotated[None, Depends(_may_send)]) -> bytes:
    return b"".join([chunk async for chunk in request.stream()])


@router.post("")
def start(access: Caller, request: Request, slug: str, upload: NewUpload) -> Json:
    """Begin or resume an image's upload. Send the `missing` parts, then submit its `id`."""
    return service.start(access, slug, upload.size, upload.sha256, request.state.began)


@router.put(
    "/{id}/parts/{number}",
    status_code=204,
    max_body_size=PART_BYTES,
    openapi_extra=forms.RAW,
)
def put_part(
    access: Caller,
    slug: str,
    id: str,
    number: Annotated[int, Path(ge=0, lt=MAX_IMAGE_BYTES // PART_BYTES)],
    content: Annotated[bytes, Depends(_body)],
    x_content_sha256: Annotated[str, Header(pattern=SHA256)],
) -> None:
    service.put_part(access, slug, id, number, content, x_content_sha256)
