"""Sending and fetching large files. After a cut, the same call goes on where it stopped."""

import csv
import hashlib
import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

from survarena.connection import Connection, Json

if TYPE_CHECKING:
    from survarena_cohort.cohort import Cohort

# Told the stage, the amount done and the amount in all.
Progress = Callable[[str, int, int], None]
Item = TypeVar("Item")
Result = TypeVar("Result")
AT_ONCE = 4


def silent(stage: str, done: int, total: int) -> None:
    pass


def _each(
    work: Callable[[Item], Result], items: Sequence[Item], stage: str, progress: Progress
) -> list[Result]:
    pool, results = ThreadPoolExecutor(AT_ONCE), []
    try:
        for result in pool.map(work, items):
            results.append(result)
            progress(stage, len(results), len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def send_container(server: Connection, slug: str, stream: BinaryIO, progress: Progress) -> str:
    """Return the id of the upload."""
    server.ask("GET", "challenges", slug)  # a wrong address should not cost a long checksum first
    size, whole = os.fstat(stream.fileno()).st_size, hashlib.sha256()
    while chunk := stream.read(2**23):
        whole.update(chunk)
        progress("Checksum", stream.tell(), size)
    route = "challenges", slug, "uploads"
    upload = server.insist("POST", *route, json={"size": size, "sha256": whole.hexdigest()})
    step, missing = upload["part_bytes"], upload["missing"]
    for done, number in enumerate(missing, start=1):
        stream.seek(number * step)
        headers = {"X-Content-SHA256": hashlib.sha256(part := stream.read(step)).hexdigest()}
        server.insist(
            "PUT", *route, upload["id"], "parts", str(number), content=part, headers=headers
        )
        progress("Upload", max(0, size - (len(missing) - done) * step), size)
    return str(upload["id"])


def send_studies(server: Connection, slug: str, cohort: "Cohort", progress: Progress) -> bytes:
    """Return the `imaging` field. Headers are dropped here, so they never reach the server."""
    from survarena_cohort.imaging.workbench import FolderCache

    route, cache = ("challenges", slug, "imaging"), FolderCache()
    held = set(server.ask("POST", *route)["held"])

    def send(study: Any) -> list[str]:
        key = f"released/{study.identity()}"
        digests = (cache.find(key) or b"").decode().split()
        if not (digests and held.issuperset(digests)):
            files = study.released()
            digests = [hashlib.sha256(content).hexdigest() for content in files]
            cache.write(key, " ".join(digests).encode())
            for digest, content in zip(digests, files, strict=True):
                if digest not in held:
                    server.insist("PUT", *route, digest, content=content)
        return digests

    assert cohort.studies is not None
    sent = _each(send, list(cohort.studies), "Upload", progress)
    listing = {
        id: {"image": image, "mask": mask, "volume": volume}
        for id, (image, mask), volume in zip(
            cohort.ids, sent, cohort.features["volume"], strict=True
        )
    }
    return json.dumps(listing).encode()


def fetch_files(server: Connection, slug: str, listing: list[Json], folder: Path) -> list[Path]:
    route = "challenges", slug, "files"
    return [
        server.fetch(folder / Path(file["name"]).name, file["sha256"], *route, file["name"])
        for file in listing
    ]


def fetch_studies(server: Connection, slug: str, tables: list[Path], progress: Progress) -> None:
    """Into `images` and `masks`, beside the imaging tables among `tables`."""
    wanted = {
        table.parent / f"{kind}s" / Path(f"{row['id']}.nrrd").name: row[kind]
        for table in tables
        if table.name.endswith("_imaging.csv")
        for row in csv.DictReader(table.read_text().splitlines())
        for kind in ("image", "mask")
    }

    def fetch(path: Path) -> Path:
        return server.fetch(path, wanted[path], "challenges", slug, "imaging", wanted[path])

    _each(fetch, list(wanted), "Images", progress)
