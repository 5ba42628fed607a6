"""One installation's database, files and broker, as the server and the workers share them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy.orm import Session

from survarena_server import models  # noqa: F401 - relationships need every table mapped
from survarena_server.challenges.models import Challenge, Draft
from survarena_server.database import Database
from survarena_server.jobs.broker import Broker
from survarena_server.jobs.queue import queues_to_wake
from survarena_server.mail import Mailer, outbox
from survarena_server.settings import Settings
from survarena_server.storage import Storage


class Installation:
    def __init__(self, settings: Settings) -> None:
        if not (settings.database_url and settings.broker_url and settings.storage_url):
            settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.settings = settings
        self.database = Database(settings)
        self.storage = Storage(settings.storage_url or str(settings.home / "files"))
        self.broker, self.mailer = Broker(settings), Mailer(settings)

    def files(self, owner: Challenge | Draft) -> Storage:
        """All of a challenge's files lie in one folder, so that none can outlive it."""
        return self.storage.within(owner.folder)

    def read(self) -> AbstractContextManager[Session]:
        return self.database.read()

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Workers are woken, and e-mail is sent, only after the commit."""
        with self.database.write() as session:
            yield session
        self.broker.wake(queues_to_wake(session))
        self.mailer.send(outbox(session))

    def close(self) -> None:
        self.broker.close()
        self.mailer.close()
        self.database.engine.dispose()
