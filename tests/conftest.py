import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from survarena_worker.garbage import collect_seldom
from tests import images, services
from tests.arena import Arena

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Tests run two at a time, and the libraries' idle threads would spin on each other's core.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OMP_NUM_THREADS", "1")
collect_seldom()

ROOT = Path(__file__).parents[1]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share the container engine, or a costly cohort, stay in one process."""
    for item in items:
        if "engine" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("containers"))
        elif item.path.parent.name == "imaging":
            item.add_marker(pytest.mark.xdist_group(item.path.name))


def need(what, present):
    """Skip for want of a program, except in CI, which installs them all."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """No test reads the developer's login or installation, or probes for containers unasked."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("SURVARENA_")]:
            patch.delenv(name)
        patch.setenv("SURVARENA_ENGINE", "none")
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "reference").is_dir():
        pytest.skip("needs the public data and reference values in ../shared")
    return folder


@pytest.fixture(scope="session")
def postgres():
    need("PostgreSQL", services.program("initdb"))
    with services.Postgres() as service:
        yield service


@pytest.fixture(scope="session")
def redis():
    need("Redis", shutil.which("redis-server"))
    with services.Redis() as service:
        yield service


@pytest.fixture(scope="session")
def s3():
    need("SeaweedFS (weed)", shutil.which("weed"))
    with services.S3() as service, pytest.MonkeyPatch.context() as patch:
        for name, value in service.settings.items():
            patch.setenv(name, value)
        yield service


@pytest.fixture(params=["embedded", "cluster"])
def backend(request):
    """The settings of each deployment, as environment variables."""
    if request.param == "embedded":
        return {}
    return {
        "SURVARENA_DATABASE_URL": request.getfixturevalue("postgres").new_database(),
        "SURVARENA_BROKER_URL": request.getfixturevalue("redis").url,
    }


@pytest.fixture
def browser():
    """Opens Chromium pages, each with its own cookies. Any console error fails the test."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    need("Chromium", chromium)
    errors = []

    def open_page(**options):
        page = program.new_context(**options).new_page()
        page.on("console", lambda said: said.type == "error" and errors.append(said.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("dialog", lambda d: d.accept() if d.type == "confirm" else errors.append(d.message))
        return page

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        program = playwright.chromium.launch(executable_path=chromium, args=quiet)
        open_page.errors = errors
        yield open_page
        program.close()
    assert errors == []


@pytest.fixture
def page(browser):
    return browser()


@pytest.fixture
def embedded(tmp_path):
    """For what does not depend on the kind of database."""
    with Arena(tmp_path) as arena:
        yield arena


@pytest.fixture
def arena(tmp_path, backend):
    with Arena(tmp_path, backend) as arena:
        yield arena


@pytest.fixture(scope="session")
def engine():
    need("busybox", shutil.which("busybox"))
    need("Docker or Podman, with working limits", engine := images.working_engine())
    return engine


@pytest.fixture(scope="session")
def builder(engine, tmp_path_factory):
    yield (builder := images.Builder(engine, tmp_path_factory.mktemp("images")))
    builder.remove_all()


@pytest.fixture(scope="session")
def busybox(builder):
    return builder.busybox()
