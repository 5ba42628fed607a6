from datetime import timedelta

import pytest
from sqlalchemy import select, update

from survarena import ServerError
from survarena_server.columns import now
from survarena_server.jobs import leases, workers
from survarena_server.jobs.models import Job, Queue
from survarena_server.jobs.sweeper import sweep
from survarena_worker import tasks
from survarena_worker.context import Assignment
from survarena_worker.jobs import rank, score, train


def claim(arena, worker="w"):
    with arena.installation.write() as session:
        return leases.claim(session, [Queue.SCORING], worker, 60)


def pass_time(arena):
    past = now() - timedelta(seconds=1)
    with arena.installation.write() as session:
        session.execute(update(Job).values(leased_until=past, ready_at=past))


def exhaust(arena):
    for _ in range(leases.MOST_ATTEMPTS):
        pass_time(arena)
        arena.work()


def broken(*arguments):
    raise OSError("the disk is away")


@pytest.fixture
def queued(arena):
    arena.open().work()
    return arena.alpha.submit("trial", arena.predictions(), "model")["id"]


def test_a_worker_whose_lease_has_passed_cannot_write(arena, queued):
    slow = claim(arena)
    assert arena.alpha.submission(queued)["status"] == "running"
    assert claim(arena) is None
    pass_time(arena)
    with pytest.raises(leases.LeaseLost):
        score.run(Assignment(arena.worker, slow))
    sweep(arena.installation)
    assert arena.alpha.submission(queued)["status"] == "queued"
    fresh = claim(arena)
    with pytest.raises(leases.LeaseLost):
        score.run(Assignment(arena.worker, slow))
    score.run(Assignment(arena.worker, fresh))
    assert arena.alpha.submission(queued)["status"] == "scored"


def test_a_cancelled_job_writes_nothing(arena, queued):
    job = claim(arena)
    arena.alpha.cancel(queued)
    tasks.carry_out(Assignment(arena.worker, job))
    assert arena.alpha.submission(queued)["status"] == "cancelled"


def test_a_fault_of_the_platform_is_retried_costs_no_quota_and_blocks_publication(
    arena, queued, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(score, "measure", broken)
        arena.work()
        assert (arena.alpha.submission(queued)["status"], arena.work()) == ("queued", 0)
        exhaust(arena)
    failed = arena.alpha.submission(queued)
    assert (failed["status"], failed["cause"], failed["uses_quota"]) == (
        "failed",
        "platform",
        False,
    )
    assert "disk" not in str(failed)
    arena.organizer.close_phase("trial")
    assert "the disk is away" in arena.organizer.wait_for_jobs("trial")[0]["error"]
    with pytest.raises(ServerError, match=f"model .{queued}. is failed"):
        arena.organizer.publish("trial")
    arena.organizer.rerun(queued)
    arena.finish()
    assert arena.alpha.submission(queued)["status"] == "scored"


@pytest.mark.parametrize(("module", "name"), [(train, "fit_baseline"), (rank, "score_entries")])
def test_failed_training_or_ranking_can_be_retried(arena, monkeypatch, module, name):
    arena.open().organizer.close_phase("trial")
    with monkeypatch.context() as patch:
        patch.setattr(module, name, broken)
        exhaust(arena)
    with pytest.raises(ServerError, match="is failed"):
        arena.organizer.publish("trial")
    assert arena.organizer.retry_jobs("trial") == {"retried": 1}
    arena.finish()
    assert list(arena.alpha.leaderboard("trial").to_frame()["name"]) == ["clinical"]


def test_a_baseline_that_cannot_be_trained_can_be_given_up(arena, monkeypatch):
    arena.open(validation=True)
    monkeypatch.setattr(train, "fit_baseline", broken)
    exhaust(arena)
    arena.organizer.cancel(arena.organizer.submissions("trial")[0]["id"])
    arena.finish()
    assert arena.alpha.leaderboard("trial").to_dict()["entries"] == []


def test_teams_take_turns(arena):
    arena.open().work()
    beta, gamma = arena.team("beta"), arena.team("gamma")
    for team, count in ((arena.alpha, 3), (beta, 2), (gamma, 1)):
        for seed in range(count):
            team.submit("trial", arena.predictions(seed), f"m{seed}")
    assert [claim(arena).team_id for _ in range(6)] == [1, 2, 3, 1, 2, 1]


def test_changes_share_one_ranking_job_and_a_stale_one_does_not_pass_for_current(arena, queued):
    tasks.carry_out(Assignment(arena.worker, claim(arena)))
    ranking = claim(arena)
    for seed in (1, 2):
        arena.alpha.submit("trial", arena.predictions(seed), f"m{seed}")
    original = rank._computed

    def overtaken(*arguments):
        while job := claim(arena):  # the two scorings; no second ranking starts beside this one
            assert job.kind == "score"
            tasks.carry_out(Assignment(arena.worker, job))
        return original(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rank, "_computed", overtaken)
        rank.run(Assignment(arena.worker, ranking))
    board = arena.organizer.leaderboard("trial", timeout=0).to_dict()
    assert (board["updating"], len(board["entries"])) == (True, 2)
    with arena.installation.read() as session:
        assert len(session.scalars(select(Job).filter_by(kind="rank", state="queued")).all()) == 1
    arena.work()
    board = arena.organizer.leaderboard("trial", timeout=0).to_dict()
    assert (board["updating"], len(board["entries"])) == (False, 4)


def test_the_sweeper_wakes_only_queues_that_have_a_free_worker(arena, queued, monkeypatch):
    woken = []
    monkeypatch.setattr(arena.installation.broker, "wake", woken.extend)
    sweep(arena.installation)
    assert woken == []
    with arena.installation.write() as session:
        workers.beat(session, "w", [Queue.SCORING], None, 60)
    sweep(arena.installation)
    assert woken == ["scoring"]
    assert arena.alpha.submission(queued)["waiting"] is None
    claim(arena)
    arena.alpha.submit("trial", arena.predictions(1), "second")
    woken.clear()
    sweep(arena.installation)
    assert woken == []
