"""Multipart bodies, read only after the caller has been allowed to send one.

FastAPI's own form parameters would spool a stranger's gigabytes before checking the token.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import Any

from fastapi import Depends, Request
from starlette.datastructures import FormData, UploadFile

from survarena_cohort.tables import Upload
from survarena_server.errors import Refusal, TooLarge

BINARY = {"type": "string", "format": "binary"}
RAW = {"requestBody": {"content": {"application/octet-stream": {"schema": BINARY}}}}


def documented(required: list[str], **fields: Any) -> dict[str, Any]:
    schema = {"type": "object", "required": required, "properties": fields}
    return {
        "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}
    }


def form_after(gate: Callable[..., object], most_files: int) -> Any:
    """A dependency that yields the form. No thread waits while a slow sender sends it."""

    async def parse(request: Request, _: object = Depends(gate)) -> AsyncIterator[FormData]:
        async with request.form(max_files=most_files, max_fields=200, max_part_size=4096) as form:
            yield form

    return Depends(parse)


def text_field(form: FormData, name: str) -> str:
    value = form.get(name)
    if not isinstance(value, str):
        raise Refusal(f"send the multipart text field `{name}`")
    return value


def file_field(form: FormData, name: str) -> UploadFile:
    value = form.get(name)
    if not isinstance(value, UploadFile):
        raise Refusal(f"send the multipart file field `{name}`")
    return value


def in_memory(file: UploadFile, most_bytes: int) -> Upload:
    name = "".join(filter(str.isprintable, file.filename or ""))[-200:] or "the file"
    if (file.size or 0) > most_bytes:
        raise TooLarge(f"{name} has over {most_bytes:,} bytes, the limit")
    return Upload(name, file.file.read())


@asynccontextmanager
async def spooled(request: Request) -> AsyncIterator[UploadFile]:
    """The whole body as one file, which is in memory only while it is small."""
    with SpooledTemporaryFile(2**20) as file:
        body = UploadFile(file, size=0)  # type: ignore[arg-type]
        async for chunk in request.stream():
            await body.write(chunk)
        await body.seek(0)
        yield body
