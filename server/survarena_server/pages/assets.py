"""The stylesheet and the script. Their address changes with them, so browsers may keep them."""

from functools import cache
from importlib.resources import files
from typing import Literal

from fastapi import APIRouter, Response

from survarena_server.storage import digest_of

router = APIRouter()

_TYPES = {"style.css": "text/css", "app.js": "text/javascript"}


@cache
def _content(name: str) -> bytes:
    return (files("survarena_server.pages") / "templates" / name).read_bytes()


@cache
def stamp() -> str:
    return digest_of(b"".join(map(_content, _TYPES)))[:10]


@router.get("/assets/{asset}")
async def asset(asset: Literal["style.css", "app.js"]) -> Response:
    kept = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(_content(asset), media_type=_TYPES[asset], headers=kept)
