"""Deadline day: 200 teams submit within a minute to the embedded server, while others browse."""

import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.stage import Stage, prediction_file, staged, write_challenge
from benchmarks.targets import finish, report

TEAMS, MINUTE = 200, 60
PAGES = "/", "/challenges/trial", "/challenges/trial/team", "/challenges/trial/leaderboard"


def rush(stage: Stage, files: list[bytes]) -> None:
    """Uploads crowd towards the end. Each team then watches its page, as the page's script does."""
    statuses: list[int] = []
    pages: list[float] = []
    start, done = time.monotonic(), threading.Event()

    def read(who: str, path: str) -> str:
        began = time.monotonic()
        answer = stage.call(who, "GET", path)
        pages.append(time.monotonic() - began)
        statuses.append(answer.status_code)
        return answer.text

    def take_part(team: str, file: bytes, at: float) -> float:
        time.sleep(max(0, start + at - time.monotonic()))
        began = time.monotonic()
        statuses.append(stage.submit(team, file, team).status_code)
        while ">scored<" not in read(team, PAGES[2]):
            time.sleep(1.5)
        return time.monotonic() - began

    def browse() -> None:
        for team, path in zip(cycle(stage.teams), cycle(PAGES), strict=False):
            if done.wait(0.1):
                return
            read(team, path)
            if path == PAGES[-1]:
                read("organizer", path)

    moments = MINUTE * np.sqrt(np.random.default_rng(0).random(TEAMS))
    with ThreadPoolExecutor(TEAMS + 1) as pool:
        browsing = pool.submit(browse)
        try:
            waits = list(pool.map(take_part, stage.teams, files, moments))
        finally:
            done.set()
        browsing.result()
    failed, slow = sum(status >= 400 for status in statuses), 1000 * np.quantile(pages, 0.95)
    report(f"{len(statuses):,} requests, {failed} failed", failed == 0)
    line = f"upload to seen as scored: median {np.median(waits):.1f} s, longest {max(waits):.1f} s"
    report(line, max(waits) < 30)
    report(f"{len(pages):,} pages: {slow:.0f} ms at the 95th percentile", bool(slow < 300))
    stage.organizer.wait_for_jobs("trial")
    report(
        f"leaderboard and analyses done {time.monotonic() - start - MINUTE:.0f} s after the minute"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, staged(Path(scratch), TEAMS) as stage:
        stage.organizer.create_challenge(write_challenge(Path(scratch, "source"), 2500, 10))
        test = stage.enrol()
        stage.organizer.wait_for_jobs("trial")
        rush(stage, [prediction_file(test, seed) for seed in range(TEAMS)])
    finish()
