"""Files in a folder or in S3. A file is whole and durable before any row refers to it."""

import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from survarena_cohort.extras import MissingExtra

CHUNK = 2**20
SHA256 = "^[0-9a-f]{64}$"


class DamagedFile(OSError):
    def __init__(self, key: str) -> None:
        super().__init__(f"the stored file {key} is missing or does not match its checksum")


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def key_of(digest: str) -> str:
    return f"sha256/{digest[:2]}/{digest}"


def _hand_over(path: Path) -> None:
    """A worker may run as root, for its engine's sake, beside a server that does not."""
    if os.name == "posix" and os.geteuid() == 0:
        owner = path.parent.stat()
        os.chown(path, owner.st_uid, owner.st_gid)


def _write_durably(path: Path, source: IO[bytes]) -> None:
    for parent in reversed([parent for parent in path.parents if not parent.exists()]):
        parent.mkdir(mode=0o700, exist_ok=True)
        _hand_over(parent)
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(handle, "wb") as file:
            shutil.copyfileobj(source, file, CHUNK)
            file.flush()
            os.fsync(handle)
        _hand_over(Path(draft))
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)


@contextmanager
def _as_os_error() -> Iterator[None]:
    """An S3 server that is away raises botocore's own errors, which callers should not know."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        raise OSError(f"the file store failed: {type(error).__name__}") from error


@dataclass(frozen=True)
class Storage:
    url: str

    def within(self, folder: str) -> "Storage":
        return Storage(f"{self.url.rstrip('/')}/{folder}")

    @cached_property
    def _place(self) -> tuple[Any, str]:
        try:
            system, root = fsspec.url_to_fs(self.url, use_listings_cache=False)
        except ImportError:
            raise MissingExtra("cluster", "S3 storage") from None
        return system, root.rstrip("/")

    def write(self, key: str, content: bytes) -> None:
        self.write_from(key, io.BytesIO(content))

    def write_from(self, key: str, source: IO[bytes]) -> None:
        system, root = self._place
        if isinstance(system, LocalFileSystem):  # fsspec does not flush to the disk
            return _write_durably(Path(root, key), source)
        with _as_os_error():
            target = system.open(f"{root}/{key}", "wb", block_size=8 * CHUNK)
            try:
                shutil.copyfileobj(source, target, CHUNK)
            except BaseException:
                target.discard()  # closing would publish the part that was written
                target.closed = True
                raise
            return target.close()  # type: ignore[no-any-return]

    def open(self, key: str) -> IO[bytes]:
        system, root = self._place
        with _as_os_error():
            file: IO[bytes] = system.open(f"{root}/{key}", "rb", block_size=8 * CHUNK)
        return file

    def find(self, key: str) -> bytes | None:
        system, root = self._place
        with suppress(FileNotFoundError), _as_os_error():
            return bytes(system.cat_file(f"{root}/{key}"))
        return None

    def holds(self, key: str) -> bool:
        system, root = self._place
        with _as_os_error():
            return bool(system.isfile(f"{root}/{key}"))

    def chunks(self, key: str, digest: str | None = None) -> Iterator[bytes]:
        """A missing file fails now, before any answer has begun; a damaged one at its end."""
        file, whole = self.open(key), hashlib.sha256()

        def read() -> Iterator[bytes]:
            with file:
                while chunk := file.read(CHUNK):
                    whole.update(chunk)
                    yield chunk
            if digest not in (None, whole.hexdigest()):
                raise DamagedFile(key)

        return read()

    def read(self, key: str, digest: str) -> bytes:
        content = self.find(key)
        if content is None or digest_of(content) != digest:
            raise DamagedFile(key)
        return content

    def keys(self) -> list[str]:
        """Of every whole file."""
        system, root = self._place
        with _as_os_error():
            listing = system.find(root, detail=True)  # in which s3fs may list an emptied folder
        files = (path for path, found in listing.items() if found["type"] != "directory")
        return [
            path.removeprefix(f"{root}/") for path in files if not Path(path).name.startswith(".")
        ]

    def remove(self) -> None:
        system, root = self._place
        with suppress(FileNotFoundError), _as_os_error():
            system.rm(root, recursive=True)
        if self.keys():  # s3fs is silent about the keys that S3 refuses to delete
            raise OSError("the file store kept files that it was told to delete")

    def put(self, content: bytes) -> str:
        """Store by content hash, and return the hash."""
        digest = digest_of(content)
        self.write(key_of(digest), content)
        return digest

    def get(self, digest: str) -> bytes:
        return self.read(key_of(digest), digest)
