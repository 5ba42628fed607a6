"""Real survarena commands and servers, as processes of their own."""

import os
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress

import httpx
import psutil

from survarena import Client
from survarena_server.accounts import service as accounts
from survarena_server.installation import Installation
from survarena_server.settings import Settings

COMMAND = [sys.executable, "-m", "survarena"]


def run(*arguments, ok=True, env=None, command=COMMAND, **options):
    done = subprocess.run(
        [*command, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=900,
        **{"input": ""} | options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return result


def answers(url):
    with suppress(httpx.HTTPError):
        return httpx.get(url, trust_env=False).is_success
    return False


class Daemon:
    """A long-running command, with its output in a file."""

    def __init__(self, arguments, log, env=None, **options):
        self.arguments, self.log, self.env = list(map(str, arguments)), log, env or {}
        self.options, self.process = options, None

    def start(self):
        with self.log.open("ab") as log:
            environment = os.environ | self.env
            self.process = psutil.Popen(
                self.arguments, stdout=log, stderr=log, env=environment, **self.options
            )
        return self

    def wait_for(self, condition, seconds=180):
        def check():
            assert self.process.poll() is None, self.log.read_text()[-3000:]
            return condition()

        wait_until(check, seconds)
        return self

    def kill(self, descendants=True):
        """`kill -9`, of the processes that it started too."""
        victims = self.process.children(recursive=True) if descendants else []
        for process in (self.process, *victims):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
        return self.process.wait(60)

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()


class Server(Daemon):
    def __init__(self, folder, *options, env=None):
        self.home, port = folder / "home", free_port()
        self.url, self.clients = f"http://127.0.0.1:{port}", []
        arguments = [*COMMAND, "serve", "--home", self.home, "--port", port, *options]
        super().__init__(arguments, folder / "server.log", env)

    def start(self):
        return super().start().wait_for(lambda: answers(f"{self.url}/healthz"))

    def token(self, email, *options):
        """As `admin add-user` does it, without that command's start-up."""
        url = self.env.get("SURVARENA_DATABASE_URL")
        settings = Settings(home=self.home, database_url=url)
        with closing(Installation(settings)) as installation, installation.write() as session:
            return accounts.new_token(
                session, accounts.add_user(session, email, "--organizer" in options)
            )

    def client(self, email, *options):
        self.clients.append(Client(self.url, self.token(email, *options)))
        return self.clients[-1]

    def __exit__(self, *error):
        for client in self.clients:
            client.close()
        self.stop()

    def open_challenge(self, path, teams=1):
        """Return a client for the organizer, then one for each approved team."""
        organizer = self.client("organizer@example.org", "--organizer")
        slug = organizer.create_challenge(path)["slug"]
        members = [self.client(f"member{number}@example.org") for number in range(teams)]
        for number, member in enumerate(members):
            member.create_team(slug, f"team{number}")
            organizer.approve_team(slug, f"team{number}")
        return organizer, *members
