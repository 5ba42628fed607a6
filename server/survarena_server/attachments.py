"""Answers that are files."""

from collections.abc import Iterator

from fastapi import Response
from fastapi.responses import StreamingResponse

_TYPES = {"csv": "text/csv", "yaml": "text/plain", "zip": "application/zip"}


def attachment(name: str, content: bytes | Iterator[bytes]) -> Response:
    """`name` must be ours, or a slug."""
    kind = Response if isinstance(content, bytes) else StreamingResponse
    return kind(
        content,  # type: ignore[arg-type]
        media_type=_TYPES.get(name.rpartition(".")[2], "application/octet-stream"),
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )
