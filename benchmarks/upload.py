"""A 2 GB upload, cut halfway by killing the server: its memory, and what is sent twice."""

import os
import tempfile
import time
from pathlib import Path

import httpx

from benchmarks.targets import finish, report
from tests import cohorts
from tests.processes import Server

SIZE = 2 * 2**30


def peak_megabytes(server: Server, reset: bool = False) -> float:
    """The kernel's own high-water mark, which no sampling could miss."""
    folder = Path(f"/proc/{server.process.pid}")
    if reset:
        (folder / "clear_refs").write_text("5")
    return int((folder / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def main(folder: Path) -> None:
    with (archive := folder / "image.tar.gz").open("wb") as file:
        for _ in range(SIZE // 2**24):
            file.write(b"\x1f\x8b" + os.urandom(2**24 - 2))
    phases = [{"name": "final", "split": "test", "accepts": ["container"]}]
    with Server(folder, "--no-workers") as server:
        organizer, member = server.open_challenge(cohorts.write(folder / "source", phases=phases))
        before, growth, parts, start = (
            peak_megabytes(server, reset=True),
            [],
            0,
            time.perf_counter(),
        )

        def progress(stage: str, done: int, total: int) -> None:
            nonlocal before, parts
            parts += stage == "Upload"
            if stage == "Upload" and done >= total / 2 and not growth:
                growth.append(peak_megabytes(server) - before)
                server.kill()
                before = peak_megabytes(server.start(), reset=True)
                raise ConnectionAbortedError

        try:
            member.submit("trial", archive, "large", progress=progress)
        except ConnectionAbortedError:
            status = member.submit("trial", archive, "large", progress=progress)["status"]
        growth.append(peak_megabytes(server) - before)
        report(
            f"in parts: {time.perf_counter() - start:.0f} s, +{max(growth):.0f} MB",
            max(growth) < 100,
        )
        report(
            f"resumed: {parts} parts sent of {SIZE // 2**23}, then {status}", parts == SIZE // 2**23
        )

        with archive.open("r+b") as file:
            file.write(b"\x1f\x8b another image")
            headers = {"Authorization": f"Bearer {server.token('second@example.org')}"}
            organizer.add_member("trial", "team0", "second@example.org")
            before = peak_megabytes(server, reset=True)
            url = f"{server.url}/api/v1/challenges/trial/submissions"
            httpx.post(
                url, files={"file": file}, data={"name": "whole"}, headers=headers, timeout=600
            ).raise_for_status()
        report(f"in one request: +{(added := peak_megabytes(server) - before):.0f} MB", added < 100)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
    finish()
