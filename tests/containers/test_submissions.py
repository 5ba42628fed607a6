"""Containers on the platform: what is scored, what a team is told, and what it costs."""

import hashlib
import json
import os
import threading

import numpy as np
import pandas as pd
import pytest

from survarena import ServerError
from survarena_sandbox.engine import EngineError
from survarena_sandbox.runner import Run, Sandbox
from survarena_server.jobs.models import Queue
from survarena_server.uploads.models import MAX_IMAGE_BYTES, PART_BYTES
from survarena_worker.trial import read_output
from tests.arena import Arena
from tests.images import HIDDEN, PREDICT, left_behind
from tests.processes import wait_until
from tests.server.test_jobs import exhaust

UPLOADS = "/api/v1/challenges/trial/uploads"


def opened(arena, accepts=("container",), **more):
    phases = [{"name": "final", "split": "test", "accepts": list(accepts)}]
    return arena.open(phases=phases, containers={"memory_gb": 0.06, "minutes": 1} | more)


@pytest.fixture
def site(tmp_path, engine):
    with Arena(tmp_path) as arena:
        arena.worker.engine = engine
        arena.worker.queues.append(Queue.CONTAINERS)
        yield arena
    assert left_behind(engine) == []


@pytest.fixture
def image(builder, busybox):
    return lambda script: builder.save(builder.script(busybox, script))


def all_that_the_team_sees(site, id):
    paths = [f"/api/v1/submissions/{id}", "/challenges/trial"]
    paths += [
        f"/api/v1/challenges/trial/{part}"
        for part in ("submissions", "leaderboard", "files", "files/test.csv")
    ]
    return "".join(site.as_user("alpha", "GET", path).text for path in paths)


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (
            PREDICT + '; sed -i "1s/$/,$(tail -1 /input/* | cut -c1-13)/; 2,\\$s/$/,x/" /output/*',
            None,
        ),
        (f"{HIDDEN} && exit 3; {PREDICT}", "crash"),
        (f"{PREDICT}; if {HIDDEN}; then sed -i '$d' /output/predictions.csv; fi", "invalid output"),
        (f"{PREDICT}; if {HIDDEN}; then sleep 100; fi", "time"),
    ],
    ids=["scored", "crash", "invalid", "time"],
)
def test_a_container_that_prints_its_input_shows_the_team_nothing_of_hidden_patients(
    site, image, ending, cause
):
    opened(site, minutes=0.04)
    id = site.alpha.submit("trial", image(f"cat /input/*; ls -R /input; {ending}"), "spy")["id"]
    site.finish()
    hidden_ids, found = list(site.table("test")["id"]), site.alpha.submission(id)
    assert (found["status"], found["cause"]) == ("failed" if cause else "scored", cause)
    assert found["uses_quota"]
    assert site.table("train")["id"][0] in found["trial"]["log"]
    seen = all_that_the_team_sees(site, id)
    assert not any(patient in seen for patient in hidden_ids)
    assert "hidden_run" not in seen and "code 3" not in seen
    log = site.organizer.submission(id)["hidden_run"]["log"]
    assert (
        hidden_ids[0] in log
        and log.startswith("id,age,stage,sex\n")
        and log.endswith(":\nfeatures.csv\n")
    )


def test_a_containers_output_must_be_text():
    parquet = pd.DataFrame({"id": ["a"], "binary": [0.5]}).to_parquet()
    attempt = read_output(Run(None, "", "", 0, parquet), np.array(["a"], dtype=object), 24)
    assert (attempt.entry, attempt.run.cause) == (None, "invalid output")


def test_a_failed_trial_gives_the_log_and_costs_no_quota(site, image, tmp_path):
    opened(site)
    (tmp_path / "junk.tar.gz").write_bytes(b"\x1f\x8b junk")
    sources = (
        image("echo my mistake; exit 2"),
        image("echo id,binary > /output/predictions.csv"),
        tmp_path / "junk.tar.gz",
    )
    ids = [site.alpha.submit("trial", source, f"m{n}")["id"] for n, source in enumerate(sources)]
    site.work()
    crash, empty, junk = map(site.alpha.submission, ids)
    assert (crash["cause"], crash["trial"]["log"]) == ("crash", "my mistake\n")
    assert (empty["cause"], junk["cause"]) == ("invalid output", "invalid image")
    assert "no row below the header" in empty["trial"]["message"]
    assert not any(found["uses_quota"] for found in (crash, empty, junk))


@pytest.mark.parametrize("on_hidden", [False, True])
def test_cancelling_stops_the_container_and_is_free_only_before_hidden_patients(
    site, image, engine, on_hidden
):
    opened(site)
    id = site.alpha.submit(
        "trial", image(f"{HIDDEN if on_hidden else 'true'} && sleep 50; {PREDICT}"), "slow"
    )["id"]
    (worker := threading.Thread(target=site.work)).start()
    wait_until(
        lambda: (
            (found := site.alpha.submission(id))["status"] == "running"
            and bool(found["trial"]) == on_hidden
        )
    )
    wait_until(
        lambda: (
            len(engine.call("ps", "--quiet", "--filter", "label=survarena.workspace").split()) == 2
        )
    )
    assert site.alpha.cancel(id)["uses_quota"] == on_hidden
    worker.join(25)
    assert not worker.is_alive()
    assert site.alpha.submission(id)["status"] == "cancelled"


def test_a_withdrawn_container_keeps_its_place_and_a_scored_one_can_run_again(site, image):
    opened(site)
    id = site.alpha.submit("trial", image(PREDICT), "model")["id"]
    site.work()
    before = site.organizer.submission(id)["metrics"]
    assert site.organizer.rerun(id)["status"] == "queued"
    site.work()
    assert site.organizer.submission(id)["metrics"] == before
    assert site.alpha.withdraw(id)["uses_quota"]


def test_an_engine_that_fails_on_hidden_patients_costs_no_quota(site, image, monkeypatch):
    opened(site)
    id, original = site.alpha.submit("trial", image(PREDICT), "model")["id"], Sandbox.run

    def flaky(self, image, inputs, check):
        if inputs["features.csv"].count(b"\n") > 60:
            raise EngineError("the engine is away")
        return original(self, image, inputs, check)

    with monkeypatch.context() as patch:
        patch.setattr(Sandbox, "run", flaky)
        exhaust(site)
    found = site.alpha.submission(id)
    assert (found["status"], found["cause"], found["uses_quota"]) == ("failed", "platform", False)
    site.organizer.rerun(id)
    site.work()
    assert site.alpha.submission(id)["status"] == "scored"


def test_an_image_sent_in_one_request_is_run_too(site, image):
    opened(site)
    options = {"files": {"file": image(PREDICT).read_bytes()}, "data": {"name": "curl"}}
    id = site.as_user("alpha", "POST", "/api/v1/challenges/trial/submissions", **options).json()[
        "id"
    ]
    site.work()
    assert site.alpha.submission(id)["status"] == "scored"


class TestUploads:
    @pytest.fixture
    def archive(self, arena):
        (path := arena.folder / "image.tar.gz").write_bytes(
            b"\x1f\x8b" + os.urandom(2 * PART_BYTES + 5)
        )
        return path

    def start(self, arena, content, role="alpha", **changes):
        body = {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()} | changes
        return arena.as_user(role, "POST", UPLOADS, json=body)

    def put(self, arena, id, number, content, role="alpha", checked=None):
        headers = {"X-Content-SHA256": hashlib.sha256(checked or content).hexdigest()}
        return arena.as_user(
            role, "PUT", f"{UPLOADS}/{id}/parts/{number}", content=content, headers=headers
        )

    def test_a_cut_upload_resumes_and_says_when_no_worker_can_run_it(self, arena, archive):
        opened(arena)

        def cut(stage, done, total):
            if stage == "Upload":
                raise ConnectionAbortedError

        with pytest.raises(ConnectionAbortedError):
            arena.alpha.submit("trial", archive, "model", progress=cut)
        upload = self.start(arena, archive.read_bytes()).json()
        assert upload["missing"] == [1, 2]
        early = {"name": "model", "upload": upload["id"]}
        assert (
            arena.as_user(
                "alpha", "POST", UPLOADS.replace("uploads", "submissions"), data=early
            ).status_code
            == 409
        )
        steps = []
        sent = arena.alpha.submit(
            "trial", archive, "model", progress=lambda stage, *_: steps.append(stage)
        )
        assert steps.count("Upload") == 2
        assert arena.alpha.submit("trial", archive, "model")["id"] == sent["id"]
        assert "no running worker takes containers" in arena.alpha.submission(sent["id"])["waiting"]

    def test_parts_are_checked_and_belong_to_one_team(self, arena):
        opened(arena).team("beta")
        id = self.start(arena, b"content").json()["id"]
        assert "checksum" in self.put(arena, id, 0, b"cOntent", checked=b"content").json()["detail"]
        assert "wrong length" in self.put(arena, id, 0, b"short").json()["detail"]
        assert "wrong length" in self.put(arena, id, 1, b"content").json()["detail"]
        assert self.put(arena, id, 0, b"content", "beta").status_code == 404
        assert self.put(arena, id, 0, b"x" * (PART_BYTES + 1)).status_code == 413
        assert self.put(arena, id, 0, b"content").status_code == 204
        assert self.start(arena, b"content", "beta").json()["missing"] == [0]
        assert self.start(arena, b"", size=MAX_IMAGE_BYTES + 1).status_code == 413

    def test_parts_that_do_not_add_up_to_the_announced_file_are_never_run(self, site, image):
        opened(site)
        content = image(PREDICT).read_bytes()
        id = self.start(site, content, sha256="0" * 64).json()["id"]
        self.put(site, id, 0, content)
        sent = site.as_user(
            "alpha",
            "POST",
            UPLOADS.replace("uploads", "submissions"),
            data={"name": "m", "upload": id},
        )
        site.work()
        assert "does not match its checksum" in json.dumps(
            site.alpha.submission(sent.json()["id"])["trial"]
        )

    def test_abandoned_uploads_do_not_pile_up(self, arena, archive):
        opened(arena).alpha.submit("trial", archive, "kept")
        for number in range(6):
            self.put(arena, self.start(arena, content := b"%d" % number).json()["id"], 0, content)
        assert len(list(arena.folder.glob("home/files/challenges/*/containers/*"))) == 1 + 3
        assert self.start(arena, archive.read_bytes()).json()["missing"] == []

    def test_a_phase_takes_only_what_it_lists(self, arena):
        opened(arena)
        assert "test.csv" not in {
            path.name for path in arena.alpha.download("trial", arena.folder / "d")
        }
        with pytest.raises(ServerError, match="takes container images only"):
            arena.alpha.submit("trial", arena.predictions(), "file")
