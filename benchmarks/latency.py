"""What people wait for: commands, uploads, routes and pages, on an idle embedded server."""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import httpx
import pandas as pd

from benchmarks.targets import finish, report, seconds
from tests import cohorts
from tests.processes import Server

COMMAND = Path(sys.executable).with_name("survarena")
ENTRIES = 16


def command(*arguments: object) -> float:
    run = partial(subprocess.run, [COMMAND, *map(str, arguments)], check=True, capture_output=True)
    return seconds(run, 3)


def challenge(folder: Path, patients: int) -> None:
    phases = [{"name": "final", "split": "test", "max_submissions": ENTRIES}]
    defaults = {"replicates": 10_000, "permutations": 10_000, "phases": phases}
    path = cohorts.write(folder / "source", cohorts.table(3 * patients), **defaults)
    report(f"n = {patients:,} test patients, {ENTRIES} entries with curves")
    report(f"  challenge check: {command('challenge', 'check', path):.2f} s")
    with Server(folder, env={"SURVARENA_ENGINE": "none"}) as server:
        organizer, member = server.open_challenge(path)
        organizer.download("trial", folder, hidden=True)
        waits, files = [], [folder / f"m{number}.csv" for number in range(ENTRIES)]
        for number, file in enumerate(files):
            rows = cohorts.predictions(pd.read_csv(folder / "test.csv"), 0.5, number)
            curves = {f"survival_{m}": (1 - rows["binary"]) ** (m / 24) for m in range(25)}
            rows.assign(**curves).to_csv(file, index=False)
            organizer.wait_for_jobs("trial")
            time.sleep(0.3)
            waits.append(seconds(partial(member.submit, "trial", file, file.stem, wait=True)))
        median = statistics.median(waits)
        line = f"  upload to scored: median {median:.2f} s, longest {max(waits):.2f} s"
        report(line, median < 0.5 if patients == 750 else None)
        organizer.close_phase("trial")
        organizer.wait_for_jobs("trial")
        organizer.publish("trial")
        token = server.token("x@example.org")
        organizer.add_organizer("trial", "x@example.org")
        with httpx.Client(headers={"Authorization": f"Bearer {token}"}) as http:
            for route in ("/api/v1/challenges/trial/leaderboard", "/challenges/trial"):
                taken = seconds(
                    lambda route=route: http.get(server.url + route).raise_for_status(), 30
                )
                report(f"  GET {route}: {taken * 1000:.0f} ms")
    score = "score", folder / "test_outcomes.csv", *files, "--baseline", "m0"
    report(f"  score: {command(*score):.1f} s; report {command(*score, '--report', folder):.1f} s")


if __name__ == "__main__":
    report(f"survarena --help: {(taken := command('--help')):.2f} s", taken < 0.3)
    for size in (750, 7500):
        with tempfile.TemporaryDirectory() as scratch:
            challenge(Path(scratch), size)
    finish()
