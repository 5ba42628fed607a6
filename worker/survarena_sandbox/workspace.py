"""Everything that one job makes, and its removal however the job ends.

The engine's objects carry the workspace's label, and its files lie in one folder. A janitor
process cleans up if the owner dies. What a power cut leaves, `sweep` finds by its unheld lock.
"""

import logging
import os
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from survarena_sandbox.engine import Engine, EngineError

LABEL = "survarena.workspace"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workspace:
    engine: Engine
    folder: Path

    @property
    def label(self) -> str:
        return f"{LABEL}={self.folder.name}"

    @property
    def lock_file(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.lock")

    @property
    def pid_file(self) -> Path:
        """Of the engine's command, for as long as it runs a container."""
        return self.folder / "pid"

    def _remove(self, listing: list[str], removal: list[str]) -> None:
        if self.engine.is_apptainer:  # which keeps nothing outside the folder
            return
        found = self.engine.call(*listing, "--quiet", "--filter", f"label={self.label}").split()
        if found:
            self.engine.call(*removal, *dict.fromkeys(found))

    def clear_runs(self) -> None:
        at_once = ["--time", "0"] if self.engine.is_podman else []
        self._remove(["ps", "--all"], ["rm", "--force", "--volumes", *at_once])
        self._remove(["volume", "ls"], ["volume", "rm", "--force"])

    def clear(self) -> None:
        """Patients' features go first. The lock file stays until the engine is clean too."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.clear_runs()
        self._remove(["images", "--all"], ["rmi", "--force"])
        self.lock_file.unlink(missing_ok=True)


def _root(engine: Engine) -> Path:
    root = platformdirs.user_cache_path("survarena") / "runs" / engine.program
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    return root


def sweep(engine: Engine) -> None:
    """Clear the workspaces whose owners are gone."""
    for lock_file in _root(engine).glob("*.lock"):
        with suppress(Timeout, FileNotFoundError):
            # A lock file exists for a moment before its owner holds it.
            if time.time() - lock_file.stat().st_mtime > 2:
                with FileLock(lock_file, timeout=0):
                    Workspace(engine, lock_file.with_suffix("")).clear()


@contextmanager
def open_workspace(engine: Engine) -> Iterator[Workspace]:
    workspace = Workspace(engine, _root(engine) / secrets.token_hex(12))
    with FileLock(workspace.lock_file):
        janitor = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, engine.program, str(workspace.folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            workspace.folder.mkdir()
            yield workspace
        finally:
            try:
                workspace.clear()
            except EngineError as error:
                log.warning("left for the next sweep: %s", error)
            janitor.kill()
            janitor.communicate()


def _clean_after_owner(program: str, folder: str) -> None:
    sys.stdin.buffer.read()  # ends when the owner does
    workspace = Workspace(Engine.find(program), Path(folder))
    with suppress(OSError, ValueError):  # Apptainer has no daemon that could be told to stop
        os.kill(int(workspace.pid_file.read_text()), 9)
    # Twice, since a command that the owner had started may still be making something.
    for pause in (0, 3):
        time.sleep(pause)
        with suppress(EngineError):
            workspace.clear()


if __name__ == "__main__":
    _clean_after_owner(*sys.argv[1:])
