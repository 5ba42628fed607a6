"""`python -m benchmarks.compose` starts these services; here the file is only validated."""

import json
import os
import shutil
import subprocess

import pytest

from tests.conftest import ROOT, need

REQUIRED = {
    "POSTGRES_PASSWORD": "a",
    "REDIS_PASSWORD": "b",
    "SURVARENA_USER": "1:1",
    "SURVARENA_HOME": "/srv/a",
}


def config(settings):
    need("docker-compose", shutil.which("docker-compose"))
    command = [
        "docker-compose",
        "--env-file",
        os.devnull,
        "--profile",
        "gpu",
        "config",
        "--format",
        "json",
    ]
    environment = {"PATH": os.environ["PATH"], **settings}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_it_validates_listens_on_loopback_and_mounts_no_engine_socket():
    done = config(REQUIRED)
    assert done.returncode == 0, done.stderr
    services = json.loads(done.stdout)["services"]
    assert set(services) == {"server", "worker", "gpu-worker", "postgres", "redis"}
    assert {port["host_ip"] for s in services.values() for port in s.get("ports", [])} == {
        "127.0.0.1"
    }
    assert ".sock" not in done.stdout


@pytest.mark.parametrize("name", REQUIRED)
def test_no_secret_has_a_default(name):
    done = config({key: value for key, value in REQUIRED.items() if key != name})
    assert done.returncode and name in done.stderr
