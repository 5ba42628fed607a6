"""The Celery broker. A message says only "look at the queue", so losing one loses nothing."""

import importlib.util
import logging
import os
import sqlite3
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from typing import Any

from survarena_cohort.extras import MissingExtra
from survarena_server.jobs.models import Queue
from survarena_server.settings import Settings

TASK = "survarena.work"
POLL_SECONDS = 0.04
log = logging.getLogger(__name__)


class Broker:
    def __init__(self, settings: Settings) -> None:
        self._url = settings.broker_url
        self._file = settings.home / "broker.db"
        # Sending happens aside, so that an upload never waits for a broker that is down.
        self._sender = ThreadPoolExecutor(1, "broker")
        self._unsent: set[str] = set()

    @cached_property
    def app(self) -> Any:
        from celery import Celery

        # Celery lets these, which are meant for some other application, override any setting.
        for name in [name for name in os.environ if name.startswith("CELERY_")]:
            del os.environ[name]
        options: dict[str, Any]
        if self._url is None:
            from kombu.transport.sqlalchemy import Transport

            # As a transport option it would be handed on to `create_engine`, which refuses it.
            Transport.polling_interval = POLL_SECONDS
            options = {"connect_args": {"timeout": 30}}
        elif not importlib.util.find_spec("redis"):
            raise MissingExtra("cluster", "Redis")
        else:
            options = {"socket_connect_timeout": 3, "socket_timeout": 10, "max_retries": 0}
        app = Celery("survarena", set_as_current=False)
        app.conf.update(
            broker_url=self._url or f"sqla+sqlite:///{self._file}",
            broker_transport_options=options,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            accept_content=["json"],
            task_ignore_result=True,
            task_publish_retry=False,
            task_default_queue=Queue.SCORING.value,
            worker_prefetch_multiplier=1,
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
        )
        if (self._url or "").startswith("rediss:"):  # kombu would accept any certificate
            app.conf.broker_use_ssl = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
        return app

    def prepare(self) -> None:
        """Create the embedded broker's tables and queues, which workers would race to do."""
        app = self.app
        if self._url is None:
            with closing(sqlite3.connect(self._file, timeout=30)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")
            with app.connection() as connection:
                for queue in Queue:
                    connection.default_channel.queue_declare(queue.value)

    def tidy(self) -> None:
        """kombu's SQL transport keeps delivered messages for ever."""
        if self._url is None:
            with closing(sqlite3.connect(self._file, timeout=30)) as connection, connection:
                connection.execute("DELETE FROM kombu_message WHERE NOT visible")

    def check(self) -> None:
        with self.app.connection() as connection:
            connection.connect()

    def wake(self, queues: Iterable[str]) -> None:
        for queue in set(queues) - self._unsent:
            self._unsent.add(queue)
            self._sender.submit(self._send, str(queue))

    def _send(self, queue: str) -> None:
        self._unsent.discard(queue)
        try:
            self.app.send_task(TASK, queue=queue, ignore_result=True)
        except Exception as error:  # whatever it was, the sweeper sends again
            log.warning("could not wake the %s queue: %s", queue, type(error).__name__)

    def close(self) -> None:
        self._sender.shutdown(cancel_futures=True)
        if "app" in vars(self):
            self.app.close()
