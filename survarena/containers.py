"""A team's side of the container contract: a starter, and a local trial."""

import gzip
import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Any

from survarena_cohort.faults import InputError
from survarena_sandbox.engine import Engine, EngineError
from survarena_sandbox.images import load_archive
from survarena_sandbox.probe import failed_limits
from survarena_sandbox.sandboxes import sandbox_in
from survarena_sandbox.workspace import open_workspace, sweep
from survarena_worker.gpus import find_gpus


def write_starter(folder: Path, language: str) -> list[Path]:
    starter = resources.files("survarena") / "starters" / language
    contents = {
        folder / item.name: item.read_bytes() for item in starter.iterdir() if item.is_file()
    }
    if taken := [str(path) for path in contents if path.exists()]:
        raise InputError(f"{', '.join(taken)} would be overwritten; give another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in contents.items():
        path.write_bytes(content)
    return sorted(contents)


def _build(engine: Engine, folder: Path, arguments: list[str], id_file: Path) -> str:
    options = [f"--build-arg={argument}" for argument in arguments]
    command = [engine.program, "build", f"--iidfile={id_file}", *options, str(folder.resolve())]
    if subprocess.run(command, stdout=sys.stderr).returncode:
        raise InputError(f"the image in {folder} could not be built; see the messages above")
    return id_file.read_text().strip()


def _save(engine: Engine, image: str, path: Path) -> None:
    with (
        engine.start("save", "--", image, stdout=subprocess.PIPE) as process,
        gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) as archive,
    ):
        assert process.stdout
        shutil.copyfileobj(process.stdout, archive, 2**20)
    if process.returncode:
        raise EngineError(f"{image} is not a folder, a file or an image that {engine.program} has")


def try_model(
    model: str,
    data: Path | None,
    save: Path | None,
    build_arguments: list[str],
    engine_name: str,
    tell: Callable[[str], None],
) -> dict[str, Any]:
    """A built image goes through an archive too, so that every step is the worker's."""
    from survarena_cohort.downloaded import features_file, read_downloaded
    from survarena_worker.trial import limits_of, run_on

    source, trial = Path(model), features_file("trial")
    data = data or (source / "data" if source.is_dir() else Path("data"))
    if not ((data / trial).is_file() and (data / "challenge.json").is_file()):
        mend = f"for a challenge that takes containers, run `survarena download SLUG --to {data}`"
        raise InputError(f"{data} lacks {trial} or challenge.json; {mend}")
    challenge = json.loads((data / "challenge.json").read_bytes())
    patients = read_downloaded(data, "trial")
    gpu = next(iter(find_gpus()), None) if challenge["containers"]["gpu"] else None
    sweep(engine := Engine.find(engine_name))
    if failed := failed_limits(engine):
        tell(f"WARNING: the worker enforces limits that do not hold here: {', '.join(failed)}")
    with open_workspace(engine) as workspace:
        archive = source
        if not source.is_file():
            if source.is_dir():
                model = _build(engine, source, build_arguments, workspace.folder / "id")
            _save(engine, model, archive := workspace.folder / "image.tar.gz")
        with archive.open("rb") as stream:
            image = load_archive(workspace, stream)
        sandbox = sandbox_in(workspace, limits_of(challenge["containers"]), gpu)
        attempt = run_on(patients, sandbox, image, challenge["protocol"]["horizon"])
        if save and attempt.entry and save.resolve() != archive.resolve():
            shutil.copyfile(archive, save)
            tell(f"Wrote {save}")
    return attempt.report()
