"""Build and start docker-compose.yml under podman-compose, and run a challenge on it.

Run as root on Debian, with debootstrap. No registry is used: the Python, PostgreSQL and Redis
images are stand-ins made from Debian's packages, and the services share the host's network.
`EXTRAS` in the environment chooses the image's extras.
"""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import yaml

from benchmarks.targets import finish, report
from survarena import Client
from survarena_sandbox.engine import Engine
from tests import cohorts, images
from tests.processes import COMMAND, Daemon, answers, wait_until

URL = "http://127.0.0.1:8000"
DEBIAN = "localhost/survarena-debian"
# What the official image does with POSTGRES_USER and POSTGRES_PASSWORD.
POSTGRES = """
export PATH=$(echo /usr/lib/postgresql/*/bin):$PATH PGDATA=/var/lib/postgresql/data
chown postgres $PGDATA; echo "$POSTGRES_PASSWORD" > /password
as() { setpriv --reuid postgres --regid postgres --init-groups "$@"; }
as initdb -U "$POSTGRES_USER" -A scram-sha-256 --pwfile /password -E UTF8
echo "CREATE DATABASE $POSTGRES_USER" | as postgres --single postgres
exec setpriv --reuid postgres --regid postgres --init-groups postgres
"""


def debian_image(engine: Engine, folder: Path) -> None:
    """Kept between runs. It trusts this machine's certificates, as a package mirror may need."""
    if engine.call("images", "--quiet", DEBIAN):
        return
    listing = subprocess.check_output(
        ["apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)"], text=True
    )
    mirror, release = listing.split()[:2]
    packages = "--include=python3-dev,python3-venv,postgresql,redis-server,ca-certificates"
    subprocess.run(
        ["debootstrap", "--variant=minbase", packages, release, folder, mirror],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    shutil.copy(trusted := "/etc/ssl/certs/ca-certificates.crt", folder / trusted[1:])
    archive = shutil.make_archive(str(folder), "tar", folder)
    settings = f"--change=ENV PIP_CERT={trusted}", "--change=ENV PATH=/usr/sbin:/usr/bin"
    engine.call("import", *settings, archive, DEBIAN)


def challenge(folder: Path, token: str, member_token: str, builder: images.Builder) -> None:
    organizer, member = Client(URL, token), Client(URL, member_token)
    phases = [{"name": "final", "split": "test", "accepts": ["predictions", "container"]}]
    organizer.create_challenge(cohorts.write(folder / "source", phases=phases))
    member.create_team("trial", "team")
    organizer.approve_team("trial", "team")
    member.download("trial", folder / "download")
    features = pd.read_csv(folder / "download" / "test.csv")
    member.submit("trial", features[["id"]].assign(binary=(features["age"] / 200).round(6)), "file")
    member.submit(
        "trial", builder.save(builder.script(builder.busybox(), images.PREDICT)), "container"
    )
    organizer.close_phase("trial")
    report("no job failed", organizer.wait_for_jobs("trial", 300) == [])
    organizer.publish("trial")
    board = {e["name"]: e["metrics"] for e in member.leaderboard("trial").to_dict()["entries"]}
    report(
        f"published {sorted(board)}; the container scores as the file",
        board["container"] == board["file"],
    )


def main(folder: Path, stack: ExitStack) -> None:
    engine = images.working_engine()
    debian_image(engine, folder / "debian")
    stack.callback((builder := images.Builder(engine, folder)).remove_all)
    (home := folder / "data").mkdir()
    os.chown(home, 10001, 10001)
    settings = {name: secrets.token_hex(16) for name in ("POSTGRES_PASSWORD", "REDIS_PASSWORD")}
    settings |= {"SURVARENA_USER": "10001:10001", "SURVARENA_HOME": str(home)}
    settings |= {
        "PYTHON_IMAGE": DEBIAN,
        "REDIS_IMAGE": DEBIAN,
        "POSTGRES_IMAGE": builder.script(DEBIAN, POSTGRES),
    }
    on_host = {"network_mode": "host", "extra_hosts": ["postgres:127.0.0.1", "redis:127.0.0.1"]}
    services = {name: on_host.copy() for name in ("server", "worker", "postgres", "redis")}
    (folder / "host.yml").write_text(yaml.safe_dump({"services": services}))
    base = [
        sys.executable,
        "-m",
        "podman_compose",
        "-p",
        "survarena-check",
        "--in-pod=false",
        "--podman-build-args=--network=host",
    ]

    def compose(*arguments: str) -> str:
        command = [*base, "-f", "docker-compose.yml", "-f", folder / "host.yml", *arguments]
        return subprocess.check_output(command, env=os.environ | settings, text=True)

    compose("build", "server")
    builder.tags.append("localhost/survarena")
    stack.callback(compose, "down", "--volumes")
    # Without systemd, Podman does not run the health checks that `depends_on` waits for.
    for name in ("postgres", "redis", "server", "worker"):
        compose("up", "--detach", "--no-deps", name)
        if name in ("postgres", "server"):
            check = ["podman", "healthcheck", "run", f"survarena-check_{name}_1"]
            wait_until(
                lambda check=check: not subprocess.run(check, capture_output=True).returncode
            )
    report("the health checks pass, and the server is ready", answers(f"{URL}/readyz"))
    add = "exec", "-T", "server", "survarena", "admin", "add-user"
    tokens = (
        compose(*add, "o@example.org", "--organizer").split()[-1],
        compose(*add, "m@example.org").split()[-1],
    )
    host = {
        "SURVARENA_DATABASE_URL": f"postgresql://survarena:{settings['POSTGRES_PASSWORD']}@127.0.0.1/survarena",
        "SURVARENA_BROKER_URL": f"redis://:{settings['REDIS_PASSWORD']}@127.0.0.1/0",
        "SURVARENA_HOME": str(home),
    }
    with Daemon([*COMMAND, "worker", "--queues", "models"], folder / "host.log", host):
        challenge(folder, *tokens, builder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as cleanup:
        main(Path(scratch), cleanup)
    finish()
