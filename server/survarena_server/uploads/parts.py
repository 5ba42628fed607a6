"""An upload's parts, read back in order."""

import hashlib
import io
from collections.abc import Iterable, Iterator
from typing import Any

from survarena_server.storage import Storage
from survarena_server.uploads.models import ImageUpload


class Mismatch(Exception):
    """The parts are not the file that their sender announced."""


def parts_of(storage: Storage, upload: ImageUpload) -> Iterator[bytes]:
    whole = hashlib.sha256()
    for part in upload.parts:
        whole.update(content := storage.read(upload.key_of(part), part.digest))
        if part is upload.parts[-1] and whole.hexdigest() != upload.digest:
            raise Mismatch("it does not match its checksum; did it change during the upload?")
        yield content


class _Joined(io.RawIOBase):
    def __init__(self, parts: Iterable[bytes]) -> None:
        self._parts, self._current = iter(parts), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (size := self._current.readinto(buffer)):
            self._current = io.BytesIO(next(self._parts, b""))
        return size or self._current.readinto(buffer)


def as_stream(parts: Iterable[bytes]) -> "io.BufferedReader[Any]":
    """With one part in memory at a time."""
    return io.BufferedReader(_Joined(parts), 2**16)
