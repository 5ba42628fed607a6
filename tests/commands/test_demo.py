"""The demo, from a built wheel, outside the checkout; and the same files from a git URL."""

import re
import shutil
import site
import subprocess
import sys

import httpx
import pytest

from tests.conftest import ROOT
from tests.processes import Daemon


def install(source, folder):
    """Into a new environment that borrows its dependencies, but not survarena, from this one."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    options = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    subprocess.run(
        [folder / "bin" / "python", "-m", "pip", *options, source], check=True, cwd=folder
    )
    return folder / "bin" / "survarena"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as it stands, committed."""
    folder = tmp_path_factory.mktemp("source") / "survarena"
    shutil.copytree(
        ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__", "survarena-*", "build")
    )
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Test"]):
        subprocess.run(["git", *command], cwd=folder, check=True)
    return folder


def installed_files(folder):
    files = folder.glob("lib/*/site-packages/survarena*/**/*")
    kept = (path for path in files if path.is_file() and ".dist-info" not in str(path))
    return {path.relative_to(folder): path.read_bytes() for path in kept if path.suffix != ".pyc"}


def test_the_demo_runs_and_its_printed_commands_work(repository, tmp_path):
    install(f"git+{repository.as_uri()}", tmp_path / "git")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, repository]
    subprocess.run(build, check=True, capture_output=True)
    command = install(*tmp_path.glob("*.whl"), tmp_path / "env")
    assert installed_files(tmp_path / "git") == installed_files(tmp_path / "env") != {}
    subprocess.run([command, "model", "init", "starter"], check=True, cwd=tmp_path)
    for attempt in range(2):  # the second start finds the first's challenges
        log = tmp_path / f"log{attempt}"
        with Daemon([command, "demo", "--port", "0"], log, cwd=tmp_path) as demo:
            demo.wait_for(lambda log=log: "Ctrl-C" in log.read_text(), 600)
            printed = log.read_text()
            page = httpx.get(
                re.search(r"A finished challenge: (\S+)", printed)[1] + "/leaderboard"
            ).text
            assert page.count('class="interval"') == 7 and 'class="better">▲' in page
            script = "\n".join(re.findall(r"^  (\S.*)", printed, re.MULTILINE))
            assert str(command) in script
            output = subprocess.check_output(["sh", "-ec", script], text=True, cwd=tmp_path)
            assert "validation score is 0.7" in output and "newcomer" in output
            assert "Traceback" not in log.read_text()
    assert list((tmp_path / "env").rglob("cpu.*.nbi")), "the checkout's code ran, not the installed"
