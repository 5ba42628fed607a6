"""Real PostgreSQL, Redis and S3 servers on loopback, started for tests and benchmarks."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.processes import Daemon, answers, free_port


def program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, debian)]))


class Service(Daemon):
    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="survarena-test-")), free_port()

    def start(self):
        return super().start().wait_for(self.ready)

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Service):
    def __init__(self):
        super().__init__()
        options = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self.folder, "nobody")
            options["user"] = "nobody"
        data = ["-D", self.folder / "data"]
        create = [program("initdb"), *data, "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **options)
        serve = [program("postgres"), *data, "-h", "127.0.0.1", "-p", self.port, "-k", self.folder]
        Daemon.__init__(self, serve, self.folder / "log", **options)
        self.url = f"postgresql://test@127.0.0.1:{self.port}"

    def ready(self):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(f"{self.url}/postgres"):
            return True

    def new_database(self):
        import psycopg

        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"

    def __exit__(self, *error):
        self.process.send_signal(signal.SIGQUIT)  # unlike SIGKILL, frees its shared memory
        self.process.wait(30)
        shutil.rmtree(self.folder, ignore_errors=True)


class Redis(Service):
    def __init__(self, *more):
        super().__init__()
        options = ["--bind", "127.0.0.1", "--port", self.port, "--save", "", "--dir", self.folder]
        Daemon.__init__(self, ["redis-server", *options, *more], self.folder / "log")
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


class S3(Service):
    """SeaweedFS."""

    def __init__(self):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        ports = {
            f"{part}.port{kind}": free_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        options = [
            f"-{name}={port}"
            for name, port in (ports | {"s3.port": self.port, "s3.port.iceberg": 0}).items()
        ]
        options += [
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.volumeSizeLimitMB=256",
            "-volume.max=100",
        ]
        keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": secrets.token_hex(8)}
        self.settings = keys | {"AWS_ENDPOINT_URL": self.url, "AWS_DEFAULT_REGION": "us-east-1"}
        command = [
            "weed",
            "server",
            "-s3",
            "-master.telemetry=false",
            f"-dir={self.folder}",
            *options,
        ]
        Daemon.__init__(self, command, self.folder / "log", keys, cwd=self.folder)

    def ready(self):
        return answers(f"{self.url}/healthz")

    def new_bucket(self):
        import s3fs

        key, secret = self.env.values()
        name = f"test-{secrets.token_hex(6)}"
        s3fs.S3FileSystem(key=key, secret=secret, endpoint_url=self.url).mkdir(name)
        return f"s3://{name}/survarena"


def self_signed(folder):
    """A certificate for 127.0.0.1, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    files = "-keyout", key, "-out", certificate
    subprocess.run([*request.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files], check=True)
    return certificate, key
