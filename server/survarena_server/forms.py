"""Multipart bodies, read only after the caller has been allowed to send one.

FastAPI's own form parameters would spool a stranger's gigabytes before checking the token.
"""

from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import PureWindowsPath
from tempfile import SpooledTemporaryFile
from typing import Any

from fastapi import Depends, Request
from starlette.datastructures import FormData, UploadFile

from survarena_cohort import yaml_file
from survarena_cohort.data_block import DataBlock
from survarena_cohort.tables import Limits, Upload
from survarena_server.errors import Refusal, TooLarge

BINARY = {"type": "string", "format": "binary"}
RAW = {"requestBody": {"content": {"application/octet-stream": {"schema": BINARY}}}}


def documented(required: list[str], **fields: Any) -> dict[str, Any]:
    schema = {"type": "object", "required": required, "properties": fields}
    return {
        "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}
    }


def form_after(
    gate: Callable[..., object], most_files: int, part: int = 8192, fields: int = 250
) -> Any:
    """A dependency that yields the form. No thread waits while a slow sender sends it."""

    async def parse(request: Request, _: object = Depends(gate)) -> AsyncIterator[FormData]:
        async with request.form(
            max_files=most_files, max_fields=fields, max_part_size=part
        ) as form:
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


@dataclass(frozen=True)
class Parcel:
    """A challenge file or a site's cohort file, with what it names."""

    definition: Upload
    tables: dict[str, Upload]
    imaging: bytes | None = None

    def tables_of(self, data: DataBlock) -> dict[str, Upload]:
        """A browser sends no paths, so a file's own name serves where that is unambiguous."""
        short = {path: PureWindowsPath(path).name for path in data.files}
        uses = Counter(short.values())
        keys = {p: p if p in self.tables or uses[short[p]] > 1 else short[p] for p in short}
        if len(keys) == len(self.tables) == 1:  # a corrected table often has a new name
            return dict(zip(keys, self.tables.values(), strict=True))
        return {path: self.tables[key] for path, key in keys.items() if key in self.tables}


PARCEL: dict[str, Any] = {
    "definition": BINARY,
    "tables": {"type": "array", "items": BINARY},
    "paths": {"type": "array", "items": {"type": "string"}},
    "imaging": BINARY,
}
PARCEL_FILES, PARCEL_BYTES = 204, 2 * Limits.size


def tables_in(form: FormData) -> dict[str, Upload]:
    """By the `paths` that were sent beside them, or else by their names."""
    files = (f for f in form.getlist("tables") if isinstance(f, UploadFile) and f.filename)
    tables = [in_memory(file, Limits.size) for file in files]
    paths = [path for path in form.getlist("paths") if isinstance(path, str)]
    if paths and len(paths) != len(tables):
        raise Refusal("send one `paths` field for each of the `tables`")
    return dict(zip(paths or [table.name for table in tables], tables, strict=True))


def parcel_in(form: FormData) -> Parcel:
    definition = in_memory(file_field(form, "definition"), yaml_file.MAX_BYTES)
    listing = in_memory(file_field(form, "imaging"), 2**26).content if "imaging" in form else None
    return Parcel(definition, tables_in(form), listing)
