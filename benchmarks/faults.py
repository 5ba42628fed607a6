"""500 submissions on PostgreSQL, Redis and two workers, while each of them is killed in turn."""

import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
import psycopg

from benchmarks.targets import finish, report
from survarena import Client, ServerError
from tests import cohorts
from tests.processes import COMMAND, Daemon, Server
from tests.services import Postgres, Redis

TEAMS, EACH = 10, 50
SENDING_SECONDS = 120


def send_all(team: int, client: Client, features: pd.DataFrame, pause: float) -> list[str]:
    """As a team would: an upload that got no answer is sent again."""
    ids = []
    for number in range(team * EACH, (team + 1) * EACH):
        time.sleep(pause)
        for _ in range(600):
            try:
                ids.append(
                    client.submit("trial", cohorts.predictions(features, 1, number), f"m{number}")[
                        "id"
                    ]
                )
                break
            except ServerError as error:
                if error.status not in (None, 503):
                    raise
                time.sleep(0.2)
    return ids


def wreak(victims: dict[str, Daemon], stop: threading.Event, kills: Counter[str]) -> None:
    rng = random.Random(0)
    while not stop.is_set():
        for name in rng.sample(list(victims), len(victims)):
            if stop.wait(rng.uniform(1, 4)):
                return
            victims[name].kill()
            kills[name] += 1
            time.sleep(rng.uniform(0.2, 2))
            victims[name].start()


def run(folder: Path, faults: bool) -> dict[str, Any]:
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        env = {"SURVARENA_DATABASE_URL": postgres.new_database(), "SURVARENA_BROKER_URL": redis.url}
        env["SURVARENA_ENGINE"] = "none"
        server = stack.enter_context(Server(folder, "--no-workers", env=env))
        victims: dict[str, Daemon] = {"PostgreSQL": postgres, "Redis": redis, "server": server}
        for name in ("worker 1", "worker 2"):
            victims[name] = stack.enter_context(
                Daemon([*COMMAND, "worker", "--home", server.home], folder / name, env)
            )
        phases = [{"name": "final", "split": "test", "max_submissions": EACH}]
        # Every time differs, so the replicates do not depend on each run's own pseudonyms.
        frame = cohorts.table(2250).drop_duplicates("months")
        organizer, *members = server.open_challenge(
            cohorts.write(folder / "source", frame, phases=phases), TEAMS
        )
        organizer.download("trial", folder, hidden=True)
        features = (
            pd.read_csv(folder / "test.csv")
            .merge(pd.read_csv(folder / "mapping.csv"))
            .sort_values("source_id")
        )

        stop, kills, start = threading.Event(), Counter[str](), time.monotonic()
        with ThreadPoolExecutor(TEAMS + 1) as pool:
            chaos = pool.submit(wreak, victims, stop, kills) if faults else None
            pause = faults * SENDING_SECONDS / EACH
            sending = [
                pool.submit(send_all, n, member, features, pause)
                for n, member in enumerate(members)
            ]
            try:
                accepted = [id for team in sending for id in team.result()]
            finally:
                stop.set()
            if chaos:
                chaos.result()
        failed = organizer.wait_for_jobs("trial", 1500)
        rows = [row for row in organizer.submissions("trial") if row["team"]]
        with psycopg.connect(env["SURVARENA_DATABASE_URL"]) as database:
            # A score and its analysis job commit together, so these count the scorings.
            counts = "SELECT count(*) FROM jobs WHERE kind = 'analyse' GROUP BY submission_id"
            scorings = {count for (count,) in database.execute(counts)}
            [(retried,)] = database.execute("SELECT count(*) FROM jobs WHERE attempts > 1")
        board = organizer.leaderboard("trial").to_dict()
    report(f"kills: {dict(kills)}; {retried} jobs were run again; {time.monotonic() - start:.0f} s")
    scored = sorted(row["id"] for row in rows if row["status"] == "scored")
    whole = scored == sorted(accepted) and len(rows) == TEAMS * EACH and not failed
    report(f"  {len(accepted)} accepted, {len(scored)} scored", whole)
    report(f"  scorings for each submission: {scorings}", scorings == {1})
    return {entry["name"]: entry for entry in board["entries"] if not entry["baseline"]}


def figures(entry: dict[str, Any]) -> tuple[Any, ...]:
    return entry["metrics"], entry["rank"], entry["rank_interval"]


if __name__ == "__main__":
    boards = []
    for with_faults in (False, True):
        with tempfile.TemporaryDirectory() as scratch:
            boards.append(run(Path(scratch), with_faults))
    same = sum(figures(entry) == figures(boards[1][name]) for name, entry in boards[0].items())
    report(
        f"{same} entries have the same figures and ranks as in the quiet run", same == TEAMS * EACH
    )
    finish()
