"""What people wait for: commands, routes and pages, the first time and afterwards.

`python -m benchmarks.waits [usual] [patients] [entries]`
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from benchmarks.stage import API, Stage, prediction_file, staged, write_challenge
from benchmarks.targets import finish, report, seconds
from tests.processes import run


class Size(NamedTuple):
    patients: int
    features: int
    entries: int
    teams: int


SIZES = {
    "usual": Size(2500, 10, 16, 8),
    "patients": Size(25_000, 1316, 16, 8),
    "entries": Size(2500, 10, 1000, 200),
}
AT = "/challenges/trial"
Command = Callable[..., str]


def commands_on(stage: Stage, folder: Path) -> Command:
    def command(who: str, words: str, *paths: object, again: bool = False) -> str:
        env = {"SURVARENA_URL": stage.server.url, "SURVARENA_TOKEN": stage.tokens[who]}
        times, said = [], ""
        for _ in range(1 + again):
            start = time.perf_counter()
            said = run(*words.split(), *paths, env=env, cwd=folder).stdout
            times.append(f"{time.perf_counter() - start:.1f} s")
        report(f"  survarena {words}: {', then '.join(times)}")
        return said

    return command


def until_the_close(stage: Stage, command: Command, folder: Path, size: Size) -> list[Path]:
    path = write_challenge(folder / "source", size.patients, size.features)
    command("organizer", "--help", again=True)
    command("organizer", "challenge check", path)
    command("organizer", "challenge create", path)
    report(f"  the baselines: {seconds(lambda: stage.organizer.wait_for_jobs('trial')):.1f} s")
    test = stage.enrol()
    command("team0", "download trial --to own", again=True)
    files = [folder / f"m{number}.csv" for number in range(size.entries)]
    for number, file in enumerate(files):
        file.write_bytes(prediction_file(test, number))
    command("team0", "submit trial m0.csv --dry-run")
    command("team0", "submit trial m0.csv --wait")

    def scored(team: str, file: Path) -> None:
        id = stage.submit(team, file.read_bytes(), file.stem).json()["id"]
        while stage.call(team, "GET", f"/api/v1/submissions/{id}").json()["status"] != "scored":
            time.sleep(0.02)

    waits = []
    for number, file in enumerate(files[1:], start=1):
        team = stage.teams[number % size.teams]
        if number < 4:
            stage.organizer.wait_for_jobs("trial")
            waits.append(seconds(partial(scored, team, file)))
        else:
            stage.submit(team, file.read_bytes(), file.stem).raise_for_status()
    median = statistics.median(waits)
    report(f"  upload to scored: {median:.2f} s", median < 0.5 if size.patients == 2500 else None)
    command("organizer", "challenge close trial --yes")
    report(f"  the analyses: {seconds(lambda: stage.organizer.wait_for_jobs('trial')):.0f} s more")
    return files


def at_a_site(stage: Stage, command: Command, folder: Path) -> None:
    stage.tokens["site"] = command("organizer", "site register trial north").split()[-1]
    command("organizer", "site request trial north --entry base0 base3")
    spec = yaml.safe_load((folder / "source" / "challenge.yaml").read_text())
    data = spec["data"] | {"include": [{"column": "part", "in": ["test"]}]}
    site = {"challenge": "trial", "endpoint": "death", "origin": "diagnosis", "data": data}
    (folder / "source" / "site.yaml").write_text(yaml.safe_dump(site))
    for words in (
        "init source/cohort.csv",
        "check source/site.yaml",
        "run source/site.yaml",
        "send --yes",
    ):
        command("site", f"site {words}")
    command("organizer", "site export trial north --to jobs.tar")
    command("organizer", "site results trial", again=True)
    command("organizer", "site release trial north --yes")


def reads(stage: Stage) -> None:
    first, second = (
        e["id"] for e in stage.organizer.leaderboard("trial").to_dict()["entries"][-2:]
    )
    shared = ["", "/leaderboard", "/leaderboard.csv", f"/entries/{first}", "/validation"]
    shared += [f"/compare?first={first}&second={second}", "/files/train.csv"]
    managing = "", "/teams", "/submissions", "/sites", "/queue", "/audit", "/settings", "/correct"
    paths = {
        "team0": ["/", "/account", f"{AT}/team", f"{AT}/leaderboard?sort=ap&page=2"]
        + [f"{API}/{end}" for end in ("files", "submissions")]
        + [start + end for start in (AT, API) for end in shared],
        "organizer": [f"{AT}/manage{end}" for end in managing]
        + [f"{API}/{end}" for end in ("teams", "submissions", "jobs", "audit", "sites")]
        + [start + end for start in (AT, API) for end in shared[1:4]]
        + [f"/submissions/{first}", "/readyz"],
    }
    for who, path in ((role, each) for role in paths for each in paths[role]):

        def get(who: str = who, path: str = path) -> None:
            stage.call(who, "GET", path).raise_for_status()

        cold = 1000 * seconds(get)
        stage.organizer.wait_for_jobs("trial")
        warm = 1000 * np.quantile([seconds(get) for _ in range(60 if cold < 300 else 20)], 0.95)
        line = f"  {who} GET {path[:60]}: {cold:.0f} ms, then {warm:.0f} ms at the 95th percentile"
        report(line, bool(warm < 100) if path.endswith("/leaderboard") else None)


def measure(folder: Path, size: Size) -> None:
    report(str(size))
    with staged(folder, size.teams) as stage:
        command = commands_on(stage, folder)
        files = until_the_close(stage, command, folder, size)
        command("organizer", "challenge publish trial --yes")
        at_a_site(stage, command, folder)
        reads(stage)
        for words in (
            "challenge list",
            "team list trial",
            "submission list trial",
            "challenge audit trial",
        ):
            command("organizer", words)
        command("team0", "leaderboard trial")
        command("organizer", "leaderboard trial --report results")
        command("organizer", "challenge report trial", again=True)
        command("organizer", "challenge export trial", again=True)
        command("organizer", "verify trial.zip")
        command("team0", "baseline run base3 --data data")
        command("team0", "score data/test_outcomes.csv --baseline m0", *files)
        command("team0", "score data/test_outcomes.csv --report results", *files[:16])
        command("organizer", "admin backup copy --home home")
        command("organizer", "challenge correct trial source/challenge.yaml --reason test --yes")
        command("organizer", "challenge delete trial --yes")


if __name__ == "__main__":
    for name in sys.argv[1:] or SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), SIZES[name])
    finish()
