"""`kill -9`, and what a restart makes of it."""

import sqlite3
from contextlib import closing

import pandas as pd

from tests import cohorts
from tests.processes import Server, wait_until


def query(server, sql):
    with closing(sqlite3.connect(server.home / "survarena.db", timeout=30)) as connection:
        return connection.execute(sql).fetchall()


def busy_server(server, folder, count):
    """It has had no workers so far, so that they start with all the submissions before them."""
    phases = [{"name": "final", "split": "test", "max_submissions": count}]
    changes = {"phases": phases, "replicates": 40_000, "permutations": 0, "subgroups": []}
    organizer, member = server.open_challenge(
        cohorts.write(folder / "source", cohorts.table(4500), **changes)
    )
    member.download("trial", folder)
    features = pd.read_csv(folder / "test.csv")
    ids = [
        member.submit("trial", cohorts.predictions(features, 1, n), f"m{n}")["id"]
        for n in range(count)
    ]
    server.stop()
    server.arguments.remove("--no-workers")
    server.start()
    wait_until(
        lambda: query(server, "SELECT 1 FROM jobs WHERE kind = 'score' AND state = 'running'")
    )
    return organizer, member, ids


def test_after_kill_9_of_everything_a_restart_scores_each_accepted_submission_once(tmp_path):
    # So long a lease that only the restart itself can free the running jobs.
    with Server(tmp_path, "--no-workers", env={"SURVARENA_LEASE_SECONDS": "3600"}) as server:
        organizer, member, ids = busy_server(server, tmp_path, 10)
        server.kill()
        states = query(server, "SELECT DISTINCT state FROM jobs WHERE kind = 'score'")
        assert {"queued", "running"} <= {state for (state,) in states}
        for path in server.home.glob("broker.db*"):  # every message is lost as well
            path.unlink()
        server.start()
        assert {member.wait(id, 120)["status"] for id in ids} == {"scored"}
        board = organizer.leaderboard("trial", timeout=120).to_frame()
    assert sorted(set(board["name"]) - {"clinical"}) == sorted(f"m{n}" for n in range(10))
    # An analysis is queued in the transaction that records a score, so this counts the scorings.
    per_submission = "SELECT count(*) FROM jobs WHERE kind = 'analyse' GROUP BY submission_id"
    assert set(query(server, per_submission)) == {(1,)}


def test_a_killed_worker_is_replaced_and_workers_end_with_their_server(tmp_path):
    with Server(tmp_path, "--no-workers", env={"SURVARENA_LEASE_SECONDS": "3600"}) as server:
        _, member, ids = busy_server(server, tmp_path, 6)
        for worker in server.process.children():
            worker.kill()
        assert {member.wait(id, 120)["status"] for id in ids} == {"scored"}
        workers = server.process.children()
        server.kill(descendants=False)
        wait_until(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers), 30)
