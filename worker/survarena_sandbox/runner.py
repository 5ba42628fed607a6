"""One run of a container: `/input` in, `/output/predictions.csv` out."""

import re
import shutil
import subprocess
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Literal

from survarena_sandbox.archives import ARCHITECTURE
from survarena_sandbox.confinement import Limits
from survarena_sandbox.engine import EngineError
from survarena_sandbox.images import load_shell
from survarena_sandbox.workspace import Workspace

Cause = Literal["time", "memory", "crash", "invalid output"]

OUTPUT = "predictions.csv"
OUTPUT_FILES = 1000
KEPT_LOG = 2**16
KILLED = 137
NO_OUTPUT = f"it wrote no /output/{OUTPUT}"
NOT_PLAIN = f"/output/{OUTPUT} must be a plain file, not a link, device or folder"
# The kernel refuses these without telling the engine, so the log's last words are the only clue.
_CLUES = {
    "read-only file system": "only /output and /tmp can be written",
    "network is unreachable|connection refused|can't connect|name resolution|resolve host": (
        "there is no network, so everything must be inside the image"
    ),
    "can(no|')t fork|can't start new thread|pthread_create|resource temporarily unavailable": (
        "it may have reached the limit of {limits.processes} processes and threads"
    ),
    "exec format error": f"build the image with --platform linux/{ARCHITECTURE}",
    "permission denied": "it runs as the user nobody, and only /output and /tmp can be written",
}


@dataclass(frozen=True)
class Run:
    """`cause` is None for success. All but `cause` may hold whatever the container read."""

    cause: Cause | None
    message: str
    log: str
    seconds: float
    output: bytes = b""

    def failed(self, cause: Cause, message: str) -> "Run":
        return replace(self, cause=cause, message=message)


class _Log(threading.Thread):
    """Counts all that a container prints, and keeps the end."""

    def __init__(self, stream: IO[bytes] | None) -> None:
        super().__init__(daemon=True)
        self.stream, self.size, self.tail = stream, 0, b""

    def run(self) -> None:
        while self.stream and (chunk := self.stream.read(KEPT_LOG)):
            self.size, self.tail = self.size + len(chunk), (self.tail + chunk)[-KEPT_LOG:]

    @property
    def text(self) -> str:
        """Without control characters, which could drive the reader's terminal."""
        return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", self.tail.decode(errors="replace"))


class Sandbox(ABC):
    """What a run is under any engine."""

    def __init__(self, workspace: Workspace, limits: Limits, gpu: str | None = None) -> None:
        self.workspace, self.engine = workspace, workspace.engine
        self.limits, self.gpu = limits, gpu
        self.shell = load_shell(workspace)

    def run(
        self,
        image: str,
        inputs: Iterable[tuple[str, bytes]],
        check: Callable[[], None] = lambda: None,
        command: Sequence[str] = (),
    ) -> Run:
        """`check` is called while the container runs, and may raise to stop it."""
        folder = self.workspace.folder / "input"
        folder.mkdir()
        try:
            for name, content in inputs:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)
            for path in (folder, *folder.rglob("*")):  # the workspace itself stays private
                path.chmod(0o755 if path.is_dir() else 0o644)
            return self._run(image, folder, command, check)
        finally:
            shutil.rmtree(folder)
            self.workspace.clear_runs()

    @abstractmethod
    def _run(
        self, image: str, inputs: Path, command: Sequence[str], check: Callable[[], None]
    ) -> Run: ...

    def _watch(
        self, command: Sequence[str], check: Callable[[], None], stop: Callable[[], object]
    ) -> tuple[Run, int]:
        """Run the engine's command within the limits on time and log; return its exit code too."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "bufsize": 0}
        limits, start, late = self.limits, time.monotonic(), False
        # At a memory kill, Podman's monitor leaves a file in its working folder.
        with self.engine.start(*command, cwd=self.workspace.folder, **streams) as process:
            self.workspace.pid_file.write_text(str(process.pid))
            log = _Log(process.stdout)
            log.start()
            try:
                while log.is_alive() and not late and log.size <= limits.log_mb * 2**20:
                    check()
                    log.join(0.05)
                    late = log.is_alive() and time.monotonic() - start > limits.minutes * 60
            finally:
                self.workspace.pid_file.unlink(missing_ok=True)
                if log.is_alive():
                    with suppress(EngineError):  # it may just have ended
                        stop()
                    process.kill()
                    log.join(10)
        run = Run(None, "it finished", log.text, time.monotonic() - start)
        if late:
            run = run.failed(
                "time", f"it was stopped at the time limit of {limits.minutes:g} minutes"
            )
        elif log.size > limits.log_mb * 2**20:
            run = run.failed(
                "crash", f"it was stopped for printing over {limits.log_mb:g} MB of log"
            )
        return run, process.returncode

    def _out_of_memory(self, run: Run) -> Run:
        limit = self.limits.memory_gb
        return run.failed("memory", f"it was killed at the memory limit of {limit:g} GB")

    @property
    def _too_much(self) -> str:
        return f"it wrote over {self.limits.output_mb:g} MB, the limit"

    def _verdict(self, run: Run, code: int, output: bytes, problem: str | None) -> Run:
        if problem and (not code or problem == self._too_much):
            return run.failed("invalid output", problem)
        if code:
            found = (
                clue for sign, clue in _CLUES.items() if re.search(sign, run.log[-4000:], re.I)
            )
            clues = "".join(f"; {clue.format(limits=self.limits)}" for clue in found)
            return run.failed("crash", f"it exited with code {code}{clues}")
        return replace(run, output=output)
