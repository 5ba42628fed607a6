"""`model init`, `model test` and a real server's container worker, from end to end."""

import json
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from survarena_sandbox.confinement import Limits
from survarena_sandbox.images import load_archive
from survarena_sandbox.sandboxes import sandbox_in
from survarena_sandbox.workspace import open_workspace
from tests import cohorts
from tests.conftest import need
from tests.images import left_behind, with_libraries
from tests.processes import Server, run


def python_image(builder):
    """Stands in for the registry's image, which a build machine may not reach."""
    python, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    files = {str(python): python, str(library): library, f"{python.parent}/python": python}
    files |= with_libraries(python, *library.glob("lib-dynload/*.so"))
    return builder.from_files(files, f"ENV PATH={python.parent}")


def r_image(builder):
    need("R", shutil.which("Rscript"))
    home = Path("/usr/lib/R")
    tools = [
        shutil.which(name)
        for name in ("Rscript", "bash", "sed", "uname", "rm", "which", "grep", "mkdir")
    ]
    packages = "base compiler datasets grDevices graphics grid lattice Matrix methods"
    packages += " splines stats survival tools utils"
    folders = [
        home / "bin",
        home / "etc",
        home / "lib",
        home / "modules",
        *(home / "library" / p for p in packages.split()),
    ]
    shared = [library for folder in folders for library in folder.rglob("*.so")]
    files = {
        str(path): path
        for path in (*tools, *folders, "/bin/sh", "/bin/bash", "/bin/sed", "/bin/rm")
    }
    files |= with_libraries(*tools, home / "bin/exec/R", *shared)
    return builder.from_files(files, "ENV PATH=/usr/bin:/bin", "RUN mkdir -m 1777 /tmp")


@pytest.mark.parametrize(("language", "base"), [("python", python_image), ("r", r_image)])
def test_a_starter_is_built_tried_uploaded_and_scored_like_its_own_predictions(
    tmp_path, engine, builder, language, base
):
    frame = cohorts.table()
    frame.loc[::9, "age"] = frame.loc[::7, "stage"] = None
    phases = [{"name": "final", "split": "test", "accepts": ["container", "predictions"]}]
    settings = {"SURVARENA_ENGINE": engine.program}
    before = set(engine.call("images", "--quiet", "--all").split())
    with Server(tmp_path, env=settings) as server:
        organizer, member = server.open_challenge(
            cohorts.write(tmp_path / "source", frame, phases=phases)
        )
        model, archive = tmp_path / "model", tmp_path / "model.tar.gz"
        run("model", "init", model, "--language", language)
        assert "overwritten" in run("model", "init", model, "--language", language, ok=False).stderr
        assert "survarena download" in run("model", "test", model, env=settings, ok=False).stderr
        member.download("trial", model / "data")
        options = ["--save", archive, "--build-arg", f"BASE={base(builder)}", "--json"]
        assert (
            json.loads(run("model", "test", model, *options, env=settings).stdout)["notices"] == []
        )
        sent = member.submit("trial", archive, "container", wait=True)
        assert sent["status"] == "scored", organizer.submission(sent["id"])

        with open_workspace(engine) as workspace, archive.open("rb") as stream:
            sandbox, image = (
                sandbox_in(workspace, Limits(1, 1, 1, 64, 10, 1)),
                load_archive(workspace, stream),
            )
            output = sandbox.run(
                image, [("features.csv", (model / "data" / "test.csv").read_bytes())]
            ).output
        (tmp_path / "file.csv").write_bytes(output)
        member.submit("trial", tmp_path / "file.csv", "file", wait=True)
        organizer.wait_for_jobs("trial")
        board = {
            e["name"]: e["metrics"] for e in organizer.leaderboard("trial").to_dict()["entries"]
        }
    assert board["container"] == board["file"]
    assert board["file"]["auroc"]["value"] == pytest.approx(
        board["clinical"]["auroc"]["value"], abs=0.02
    )
    assert board["file"]["ibs"]["value"] == pytest.approx(
        board["clinical"]["ibs"]["value"], abs=0.01
    )
    assert left_behind(engine) == []
    for built in (
        set(engine.call("images", "--quiet", "--filter", "dangling=true").split()) - before
    ):
        engine.call("rmi", "--force", built)
