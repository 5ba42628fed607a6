"""PostgreSQL, Redis and S3 as others may have set them up."""

import threading
from contextlib import closing

import psycopg
import pytest
from redis.exceptions import ConnectionError
from sqlalchemy import select, text, update

from survarena_server.challenges import drafts
from survarena_server.challenges.models import Draft
from survarena_server.columns import now
from survarena_server.database import Database
from survarena_server.jobs.broker import Broker
from survarena_server.settings import Settings
from survarena_server.storage import Storage
from tests import services
from tests.arena import Arena
from tests.processes import free_port, wait_until


def test_a_writer_sees_the_one_before_it_whatever_the_default_isolation(postgres):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        name = connection.info.dbname
        connection.execute(f"ALTER DATABASE {name} SET default_transaction_isolation=serializable")
        connection.execute("CREATE SCHEMA own; CREATE TABLE own.places (number int)")
    settings = Settings(database_url=f"{url}?options=-csearch_path%3Down")
    first, second, seen = Database(settings), Database(settings), []

    def count():
        with second.write() as session:
            seen.append(session.scalar(text("SELECT count(*) FROM places")))

    with first.write() as session:
        session.execute(text("INSERT INTO places VALUES (1)"))
        (thread := threading.Thread(target=count)).start()
        wait_until(lambda: session.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted")))
        assert session.scalar(text("SHOW idle_in_transaction_session_timeout")) == "1min"
    thread.join()
    for database in (first, second):
        database.engine.dispose()
    assert seen == [1]


def test_another_applications_celery_settings_are_not_ours(redis, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", f"redis://127.0.0.1:{free_port()}")
    with closing(Broker(Settings(broker_url=redis.url))) as broker:
        assert broker.app.connection().port == redis.port


def test_redis_over_tls_must_show_a_trusted_certificate(redis, tmp_path):
    (certificate, key), port = services.self_signed(tmp_path), free_port()
    files = "--tls-cert-file", certificate, "--tls-key-file", key
    with services.Redis("--tls-port", port, "--tls-auth-clients", "no", *files):
        url = f"rediss://127.0.0.1:{port}/0"
        with closing(Broker(Settings(broker_url=f"{url}?ssl_ca_certs={certificate}"))) as broker:
            broker.check()
        with (
            closing(Broker(Settings(broker_url=url))) as broker,
            pytest.raises(ConnectionError, match="certificate verify failed"),
        ):
            broker.check()


def test_files_that_s3_declines_to_delete_are_reported_and_tried_again(tmp_path, s3, monkeypatch):
    async def declined(*arguments, **options):
        return []

    def sweep_later():
        with arena.installation.write() as session:
            session.execute(update(Draft).values(expires_at=now()))
        drafts.remove_expired(arena.installation)
        with arena.installation.read() as session:
            return len(session.scalars(select(Draft)).all()), bool(Storage(bucket).keys())

    with Arena(tmp_path, {"SURVARENA_STORAGE_URL": (bucket := s3.new_bucket())}) as arena:
        arena.open()
        with monkeypatch.context() as patch:
            patch.setattr("s3fs.S3FileSystem._bulk_delete", declined)
            path, body = "/api/v1/challenges/trial/delete", {"confirm": "trial"}
            assert arena.as_user("organizer", "POST", path, json=body).status_code == 503
            assert sweep_later() == (1, True)
        assert sweep_later() == (0, False)
