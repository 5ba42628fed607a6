"""Files in a folder or in S3. A file is whole and durable before any row refers to it."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from survarena_server.errors import missing_extra
from survarena_server.settings import Settings


class DamagedFile(OSError):
    pass


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def key_of(digest: str) -> str:
    return f"sha256/{digest[:2]}/{digest}"


def _hand_over(path: Path) -> None:
    """A worker may run as root, for its engine's sake, beside a server that does not."""
    if os.name == "posix" and os.geteuid() == 0:
        owner = path.parent.stat()
        os.chown(path, owner.st_uid, owner.st_gid)


def _write_durably(path: Path, content: bytes) -> None:
    for parent in reversed([parent for parent in path.parents if not parent.exists()]):
        parent.mkdir(mode=0o700, exist_ok=True)
        _hand_over(parent)
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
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


class Storage:
    def __init__(self, settings: Settings) -> None:
        self._url = settings.storage_url or str(settings.home / "files")

    @cached_property
    def _place(self) -> tuple[Any, str]:
        try:
            system, root = fsspec.url_to_fs(self._url, use_listings_cache=False)
        except ImportError:
            raise missing_extra("S3 storage") from None
        return system, root.rstrip("/")

    def write(self, key: str, content: bytes) -> None:
        system, root = self._place
        if isinstance(system, LocalFileSystem):  # fsspec does not flush to the disk
            _write_durably(Path(root, key), content)
        else:
            with _as_os_error():
                system.pipe_file(f"{root}/{key}", content)

    def read(self, key: str, digest: str) -> bytes:
        system, root = self._place
        with _as_os_error():
            content: bytes = system.cat_file(f"{root}/{key}")
        if digest_of(content) != digest:
            raise DamagedFile(f"the stored file {key} does not match its checksum")
        return content

    def remove_folder(self, key: str) -> None:
        system, root = self._place
        with suppress(FileNotFoundError), _as_os_error():
            system.rm(f"{root}/{key}", recursive=True)

    def put(self, content: bytes) -> str:
        """Store by content hash, and return the hash."""
        digest = digest_of(content)
        self.write(key_of(digest), content)
        return digest

    def get(self, digest: str) -> bytes:
        return self.read(key_of(digest), digest)
