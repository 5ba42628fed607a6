import json
import shutil
import subprocess
from contextlib import closing, suppress

import pandas as pd
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text

from survarena import Client, ServerError
from survarena_server.errors import Conflict
from survarena_server.installation import Installation
from survarena_server.models import Base
from survarena_server.settings import Settings
from survarena_server.storage import DamagedFile, Storage, key_of
from tests import cohorts
from tests.arena import Arena
from tests.conftest import need
from tests.processes import Server, free_port, run


def test_the_migrations_give_the_models_schema(arena):
    with arena.installation.write() as session:
        assert (
            compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []
        )
        session.execute(text("UPDATE alembic_version SET version_num = 'future'"))
    with pytest.raises(Conflict, match="newer survarena"):
        arena.installation.database.migrate()


@pytest.fixture(params=["folder", "s3"])
def storage_url(request, tmp_path):
    return (
        request.getfixturevalue("s3").new_bucket()
        if request.param == "s3"
        else str(tmp_path / "files")
    )


def test_storage_keeps_files_by_content_and_notices_damage(storage_url):
    storage = Storage(storage_url)
    digest = storage.put(content := bytes(range(256)) * 40_000)
    assert (storage.put(content), storage.get(digest)) == (digest, content)
    for folder in ("images/a", "images/ab"):
        storage.write(f"{folder}/0", content)
    for _ in range(2):
        storage.within("images/a").remove()
    with pytest.raises(DamagedFile):
        storage.read("images/a/0", digest)
    assert storage.read("images/ab/0", digest) == content
    storage.write(key_of(digest), content[:-1])
    with pytest.raises(DamagedFile):
        storage.get(digest)
    with pytest.raises(DamagedFile):
        list(storage.chunks(key_of(digest), digest))


def test_a_backup_of_a_live_server_restores_into_the_cluster_and_back(
    tmp_path, postgres, redis, s3
):
    cluster = {
        "SURVARENA_DATABASE_URL": postgres.new_database(),
        "SURVARENA_BROKER_URL": redis.url,
        "SURVARENA_STORAGE_URL": s3.new_bucket(),
    }
    with Arena(tmp_path / "first") as first:
        first.open().alpha.submit("trial", first.predictions(0), "scored")
        first.work()
        first.alpha.submit("trial", first.predictions(1), "still queued")
        later = first.predictions(2)
        run("admin", "backup", tmp_path / "backup", "--home", tmp_path / "first" / "home")
        first.alpha.submit("trial", later, "later")
        first.finish()
        expected = first.alpha.leaderboard("trial").to_dict()

    restore = "admin", "restore", tmp_path / "backup", "--home", tmp_path / "unused"
    assert json.loads(run(*restore, "--json", env=cluster).stdout)["files"] > 10
    assert "not empty" in run(*restore, env=cluster, ok=False).stderr
    with Arena(tmp_path / "second", cluster) as second:
        second.organizer = second.enter_context(Client(second.url, first.tokens["organizer"]))
        alpha = second.enter_context(Client(second.url, first.tokens["alpha"]))
        alpha.submit("trial", later, "later")
        second.finish()
        assert alpha.leaderboard("trial").to_dict() == expected

    run("admin", "backup", tmp_path / "again", env=cluster)
    run("admin", "restore", tmp_path / "again", "--home", tmp_path / "third" / "home")
    with Arena(tmp_path / "third") as third, Client(third.url, first.tokens["alpha"]) as alpha:
        assert alpha.leaderboard("trial").to_dict() == expected
        assert len(alpha.download("trial", tmp_path / "data")) == 3


def test_a_damaged_backup_restores_nothing(tmp_path):
    with Arena(tmp_path) as arena:
        arena.open()
    run("admin", "backup", tmp_path / "backup", "--home", tmp_path / "home")
    next(path for path in (tmp_path / "backup" / "files").rglob("*") if path.is_file()).write_text(
        "x"
    )
    done = run("admin", "restore", tmp_path / "backup", "--home", tmp_path / "new", ok=False)
    assert "does not match its checksum" in done.stderr
    with closing(Installation(Settings(home=tmp_path / "new"))) as new, new.read() as session:
        assert session.scalar(text("SELECT count(*) FROM users")) == 0
    assert (
        "no installation"
        in run("admin", "backup", tmp_path / "b", "--home", tmp_path / "typo", ok=False).stderr
    )


def test_metrics_tell_of_the_queues_to_the_holder_of_the_token(tmp_path, backend):
    with Arena(tmp_path, backend | {"SURVARENA_METRICS_TOKEN": "secret"}) as arena:
        arena.open().alpha.submit("trial", arena.predictions(), "model")
        assert arena.as_user("organizer", "GET", "/metrics").status_code == 401
        page = arena.http.get("/metrics", headers={"Authorization": "Bearer secret"}).text
    samples = [
        sample for family in text_string_to_metric_families(page) for sample in family.samples
    ]
    jobs = {tuple(s.labels.values()): s.value for s in samples if s.name == "survarena_jobs"}
    assert (jobs["scoring", "queued"], jobs["models", "queued"]) == (2, 1)
    assert "trial" not in page and "{slug}/submissions" in page


def test_a_broker_that_is_down_fails_readiness_but_not_an_upload(tmp_path):
    with Arena(tmp_path, {"SURVARENA_BROKER_URL": f"redis://127.0.0.1:{free_port()}"}) as arena:
        sent = arena.open().alpha.submit("trial", arena.predictions(), "model")
        ready = arena.http.get("/readyz")
        assert (ready.status_code, ready.json()) == (
            503,
            {"database": "ok", "storage": "ok", "broker": "down"},
        )
        arena.work()
        assert arena.alpha.submission(sent["id"])["status"] == "scored"


def test_a_full_disk_loses_nothing_that_was_accepted(tmp_path):
    """A real file system of 24 MB, with database, broker and files on it, filled time and again."""
    (home := tmp_path / "home").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", home]
    need("the right to mount a tmpfs", subprocess.run(mount, capture_output=True).returncode == 0)
    phases, statuses = [{"name": "final", "split": "test", "max_submissions": 99}], {}
    try:
        with Server(tmp_path, env={"SURVARENA_RETRY_SECONDS": "0.2"}) as server:
            organizer, member = server.open_challenge(cohorts.write(tmp_path / "a", phases=phases))
            test = pd.read_csv(
                organizer.download("trial", tmp_path / "data")[0].with_name("test.csv")
            )
            for number in range(60):
                if number % 6 == 0:  # so that the disk fills at another step each time
                    (home / "ballast").unlink(missing_ok=True)
                    with suppress(OSError):  # the workers write too
                        (home / "ballast").write_bytes(
                            bytes(shutil.disk_usage(home).free - 8192 * number)
                        )
                try:
                    member.submit("trial", cohorts.predictions(test, 1, number), str(number))
                    statuses[str(number)] = 201
                except ServerError as error:
                    statuses[str(number)] = error.status
            server.kill()
            (home / "ballast").unlink()
            server.start()
            assert organizer.wait_for_jobs("trial", 120) == []
            scored = {
                row["name"] for row in member.submissions("trial") if row["status"] == "scored"
            }
        assert set(statuses.values()) == {201, 503}
        assert scored == {name for name, status in statuses.items() if status == 201}
    finally:
        subprocess.run(["umount", "--lazy", home], check=True)
