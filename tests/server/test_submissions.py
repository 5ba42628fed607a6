from concurrent.futures import ThreadPoolExecutor

import pytest

import survarena
from survarena import InputError, ServerError
from survarena_server.jobs import leases
from survarena_server.jobs.models import Queue
from survarena_worker import tasks
from survarena_worker.context import Assignment

SUBMIT = "/api/v1/challenges/trial/submissions"


def names(client, **options):
    return [
        entry["name"]
        for entry in client.leaderboard("trial", timeout=0, **options).to_dict()["entries"]
    ]


def test_the_board_is_that_of_offline_scoring(arena):
    arena.open(subgroups=["sex"], dependence=["age"])
    sent = {f"model{seed}": arena.predictions(seed) for seed in range(2)}
    for name, frame in sent.items():
        arena.alpha.submit("trial", frame, name)
    arena.work()
    board = arena.organizer.leaderboard("trial", analyses=True).to_dict()
    options = {"replicates": 1000, "permutations": 200, "subgroups": "sex", "dependence": "age"}
    offline = survarena.score(
        arena.table("test_outcomes"), sent, features=arena.table("test"), **options
    ).to_dict()
    ours = {entry["name"]: entry for entry in board["entries"]}
    assert ours["clinical"]["baseline"] and ours["clinical"]["metrics"]["auroc"]["value"] > 0.65
    for entry in offline["entries"]:
        assert ours[entry["name"]]["metrics"] == entry["metrics"]
        assert ours[entry["name"]]["analyses"] == entry["analyses"]
    assert board["ensemble"]["metrics"] == offline["ensemble"]["metrics"]
    assert {(row["entry"], row["against"]) for row in board["comparisons"]} == {
        (n, "clinical") for n in sent
    }


def test_a_bad_file_lists_its_faults_and_costs_no_quota(arena):
    good = arena.open().predictions()
    bad = good.assign(binary=[1.2, None, *good["binary"][2:]])[:-1]
    for _ in range(4):
        with pytest.raises(InputError) as refusal:
            arena.alpha.submit("trial", bad, "bad")
    assert [(f.row, f.column) for f in refusal.value.faults] == [
        (None, "'id'"),
        (3, "'binary'"),
        (2, "'binary'"),
    ]
    assert arena.alpha.submit("trial", good, "dry", dry_run=True)["places_left"] == 3
    assert arena.alpha.submissions("trial") == []


def test_quota_duplicates_names_and_withdrawal(arena):
    submit = arena.open().alpha.submit
    first, *_ = (submit("trial", arena.predictions(seed), f"m{seed}") for seed in range(3))
    again = submit("trial", arena.predictions(0), "another name")
    assert (again["id"], again["duplicate"], again["places_left"]) == (first["id"], True, 0)
    with pytest.raises(ServerError, match="quota of 3"):
        submit("trial", arena.predictions(3), "m3")
    arena.work()
    with pytest.raises(ServerError, match="withdraw it instead"):
        arena.alpha.cancel(first["id"])
    with pytest.raises(ServerError, match="only its team"):
        arena.organizer.withdraw(first["id"])
    assert arena.alpha.withdraw(first["id"])["status"] == "cancelled"
    assert arena.organizer.leaderboard("trial", timeout=0).to_dict()["updating"]
    for taken in ("M1", "clinical", "ensemble"):
        with pytest.raises(ServerError, match=r"choose another"):
            submit("trial", arena.predictions(3), taken)
    last = submit("trial", arena.predictions(3), "m3")
    arena.team("beta").submit("trial", arena.predictions(1), "m1")
    arena.organizer.close_phase("trial")
    with pytest.raises(ServerError, match="its entries stand"):
        arena.alpha.withdraw(last["id"])
    arena.finish()
    assert sorted(names(arena.alpha)) == ["alpha/m1", "beta/m1", "clinical", "m2", "m3"]


def test_twenty_simultaneous_uploads_against_a_quota_of_three_admit_three(arena):
    arena.open()
    files = [arena.predictions(seed).to_csv().encode() for seed in range(20)]

    def send(number):
        options = {"files": {"file": files[number]}, "data": {"name": f"m{number}"}}
        return arena.as_user("alpha", "POST", SUBMIT, **options).status_code

    with ThreadPoolExecutor(20) as pool:
        assert sorted(pool.map(send, range(20))) == [201] * 3 + [409] * 17
    assert len(arena.alpha.submissions("trial")) == 3


def test_an_unscored_entry_never_ranks(arena):
    arena.open().work()
    waiting = arena.alpha.submit("trial", arena.predictions(0), "waiting")
    stopped = arena.alpha.submit("trial", arena.predictions(1), "stopped")
    assert names(arena.organizer) == ["clinical"]
    assert "no running worker takes scoring" in arena.alpha.submission(waiting["id"])["waiting"]
    arena.alpha.cancel(stopped["id"])
    arena.work()
    assert sorted(names(arena.organizer)) == ["clinical", "waiting"]


def test_survival_sent_for_risk_is_noticed_even_before_the_baselines_are_trained(arena):
    good = arena.open().predictions()
    flipped = good.assign(binary=1 - good["binary"], risk=-good["risk"])
    assert arena.alpha.submit("trial", flipped, "early")["notices"] == []
    arena.work()
    assert (
        "against the baselines"
        in arena.alpha.submit("trial", flipped, "x", dry_run=True)["notices"][0]
    )
    entry = arena.organizer.leaderboard("trial").to_dict()["entries"][-1]
    assert "against the baselines" in entry["notices"][0]
    assert entry["metrics"]["auroc"]["value"] < 0.4


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"data": {"name": "x"}}, 400),
        ({"files": {"file": b"id"}}, 400),
        ({"files": {"file": b"id"}, "data": {"name": "x" * 81}}, 400),
        ({"files": {"file": b"\xff\xfe\x00"}, "data": {"name": "x"}}, 422),
        ({"files": {"file": b"x" * 13_000_000}, "data": {"name": "x"}}, 413),
        ({"files": {"file": b"\x1f\x8b image"}, "data": {"name": "x"}}, 409),
        ({"content": b"--", "headers": {"Content-Type": "multipart/form-data; boundary=a"}}, 400),
    ],
    ids=range(7),
)
def test_a_malformed_upload_gets_a_clear_refusal(arena, options, status):
    answer = arena.open().as_user("alpha", "POST", SUBMIT, **options)
    assert answer.status_code == status
    assert answer.json()["detail"]


class TestValidationPhase:
    def send(self, arena, noise, seed):
        return arena.alpha.submit("trial", arena.predictions(seed, noise, "validation"), "try")[
            "id"
        ]

    def shown(self, arena):
        return [row.get("shown_score") for row in arena.alpha.submissions("trial")]

    def test_the_score_moves_only_for_a_clearly_better_entry(self, arena):
        arena.open(validation=True)
        ids = [self.send(arena, *how) for how in ((30, 1), (0.1, 2), (0.11, 2), (30, 3))]
        arena.work()
        exact = [arena.organizer.submission(id)["metrics"]["auroc"]["value"] for id in ids]
        assert exact[1] != exact[2]
        assert self.shown(arena) == [round(exact[k], 2) for k in (0, 1, 1, 1)]
        board = {
            e["name"]: e["metrics"] for e in arena.alpha.leaderboard("trial").to_dict()["entries"]
        }
        assert board["alpha"] == {"auroc": {"value": round(exact[1], 2), "low": None, "high": None}}
        assert {e["id"] for e in arena.organizer.leaderboard("trial").to_dict()["entries"]} > {
            ids[1]
        }
        with pytest.raises(ServerError, match="has had its feedback"):
            arena.alpha.withdraw(ids[0])

    def test_the_order_in_which_workers_finish_does_not_matter(self, arena):
        arena.open(validation=True).work()
        ids = [self.send(arena, *how) for how in ((30, 1), (0.1, 2), (30, 3))]
        with arena.installation.write() as session:
            jobs = [leases.claim(session, [Queue.SCORING], "w", 60) for _ in ids]
        for job in reversed(jobs):
            tasks.carry_out(Assignment(arena.worker, job))
        exact = [arena.organizer.submission(id)["metrics"]["auroc"]["value"] for id in ids]
        assert self.shown(arena) == [round(exact[k], 2) for k in (0, 1, 1)]

    def test_cancelling_is_free_only_if_nothing_can_have_been_measured_against_it(self, arena):
        arena.open(validation=True)
        first, second = self.send(arena, 1, 1), self.send(arena, 1, 2)
        assert arena.alpha.cancel(first)["uses_quota"]
        assert not arena.alpha.cancel(second)["uses_quota"]
