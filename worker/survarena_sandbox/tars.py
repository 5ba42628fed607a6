"""Reading tar streams that a stranger made. Nothing is ever extracted by its own name."""

import gzip
import lzma
import tarfile
import zlib
from collections.abc import Iterator
from io import BufferedReader
from typing import IO, Any, cast

import zstandard

CHUNK = 2**20
DAMAGE = (
    tarfile.TarError,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    zstandard.ZstdError,
    EOFError,
    RecursionError,
)


class _Header(tarfile.TarInfo):
    """tarfile holds extended headers and sparse maps in memory, whatever their size."""

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if self.size < 0 or (self.type in b"xXgLK" and self.size > CHUNK):
            raise tarfile.ReadError("a header has an impossible size")
        return super()._proc_member(archive)  # type: ignore[misc]

    def _refuse(self, *arguments: Any) -> None:
        raise tarfile.ReadError("it holds a sparse file")

    _proc_sparse = _proc_gnusparse_00 = _proc_gnusparse_01 = _proc_gnusparse_10 = _refuse


def decompressed(stream: "BufferedReader[Any]") -> IO[bytes]:
    opening = stream.peek(8)
    if opening.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.GzipFile(fileobj=stream))
    if opening.startswith(b"\x28\xb5\x2f\xfd"):
        return zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
    return lzma.LZMAFile(stream) if opening.startswith(b"\xfd7zXZ") else stream


def members(stream: Any) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    """Each member, with its content if it is a plain file. Memory does not grow with them."""
    with tarfile.open(fileobj=stream, mode="r|", tarinfo=_Header, bufsize=2**16) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            archive.pax_headers = {}
            if member.size < 0:
                raise tarfile.ReadError("a member has an impossible size")
            yield member, archive.extractfile(member) if member.isreg() else None
