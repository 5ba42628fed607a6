"""A real HTTP server in this process, whose jobs run only when the test says so."""

import socket
import threading
from contextlib import ExitStack

import httpx
import pandas as pd
import uvicorn

from survarena import Client
from survarena_server.accounts import service as accounts
from survarena_server.app import create_app
from survarena_server.installation import Installation
from survarena_server.jobs.models import Queue
from survarena_server.settings import Settings
from survarena_worker import tasks
from survarena_worker.context import Worker
from tests import cohorts
from tests.processes import wait_until


class Arena(ExitStack):
    def __init__(self, folder, environment=None, **settings):
        super().__init__()
        fields = {
            name.removeprefix("SURVARENA_").lower(): v for name, v in (environment or {}).items()
        }
        self.folder, self.tokens = folder, {}
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        fields |= {"home": folder / "home", "public_url": self.url, **settings}
        self.installation = Installation(Settings(**fields))
        self.callback(self.installation.close)
        self.installation.database.migrate()
        self.installation.broker.prepare()
        self.worker = Worker(self.installation, "test", [Queue.SCORING, Queue.MODELS])
        self.app = create_app(self.installation)
        self.serve(listener)
        self.http = self.enter_context(httpx.Client(base_url=self.url, timeout=120))

    def serve(self, listener, **options):
        server = uvicorn.Server(
            uvicorn.Config(self.app, lifespan="off", log_config=None, ws="none", **options)
        )
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        self.callback(thread.join)
        self.callback(setattr, server, "should_exit", True)
        wait_until(lambda: server.started)

    def user(self, name, organizer=False):
        with self.installation.write() as session:
            user = accounts.add_user(session, f"{name}@example.org", organizer)
            self.tokens[name] = accounts.new_token(session, user)
        return self.enter_context(Client(self.url, self.tokens[name], patience=0))

    def as_user(self, name, method, path, **options):
        headers = {"Authorization": f"Bearer {self.tokens[name]}"} if name else {}
        return self.http.request(
            method, path, headers=headers | options.pop("headers", {}), **options
        )

    def open(self, frame=None, path=None, **changes):
        """Open the challenge `trial`, with one approved team, `alpha`."""
        self.organizer = self.user("organizer", organizer=True)
        self.organizer.create_challenge(
            path or cohorts.write(self.folder / "source", frame, **changes)
        )
        self.alpha = self.team("alpha")
        return self

    def team(self, name, approve=True):
        member = self.user(name)
        member.create_team("trial", name)
        if approve:
            self.organizer.approve_team("trial", name)
        return member

    def table(self, name):
        self.organizer.download("trial", self.folder / "all", hidden=True)
        return pd.read_csv(self.folder / "all" / f"{name}.csv", float_precision="round_trip")

    def predictions(self, seed=0, noise=0.5, split="test"):
        # In the source's order, so that the noise does not depend on this run's pseudonyms.
        rows = self.table(split).merge(pd.read_csv(self.folder / "all" / "mapping.csv"))
        return cohorts.predictions(rows.sort_values("source_id", ignore_index=True), noise, seed)

    def work(self):
        return tasks.drain(self.worker)

    def finish(self):
        while self.organizer.open_phase("trial"):
            self.organizer.close_phase("trial")
        self.work()
        self.organizer.publish("trial")

    def keep_working(self):
        """From now on, jobs run by themselves."""
        stop = threading.Event()

        def serve():
            while not stop.wait(0.05):
                self.work()

        (thread := threading.Thread(target=serve)).start()
        self.callback(thread.join)
        self.callback(stop.set)
