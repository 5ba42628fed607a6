"""One run of a container: `/input` in, `/output/predictions.csv` out."""

import json
import mmap
import re
import secrets
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Literal

from survarena_sandbox import tars
from survarena_sandbox.archives import ARCHITECTURE
from survarena_sandbox.confinement import Limits, flags
from survarena_sandbox.engine import EngineError
from survarena_sandbox.images import load_shell
from survarena_sandbox.workspace import Workspace

Cause = Literal["time", "memory", "crash", "invalid output"]

OUTPUT = "predictions.csv"
OUTPUT_FILES = 1000
KEPT_LOG = 2**16
_KILLED = 137
_HOLDER = Limits(minutes=0, memory_gb=0.03, cpus=0.1, processes=16, output_mb=0, log_mb=0)
_BAD_COMMAND = re.compile(
    "executable file|no such file|not a directory|is a directory|permission denied|exec format",
    re.IGNORECASE,
)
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


class Sandbox:
    def __init__(self, workspace: Workspace, limits: Limits, gpu: str | None = None) -> None:
        self.workspace, self.engine, self.limits, self.gpu = (
            workspace,
            workspace.engine,
            limits,
            gpu,
        )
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
            volume, holder = self._output_volume()
            mounts = [f"--volume={folder}:/input:ro,Z", f"--volume={volume}:/output"]
            container = self.engine.call(
                "create",
                f"--label={self.workspace.label}",
                *flags(self.engine, self.limits, self.gpu),
                *mounts,
                image,
                *command,
            )
            return self._judge(container, holder, check)
        finally:
            shutil.rmtree(folder)
            self.workspace.clear_runs()

    def _output_volume(self) -> tuple[str, str]:
        """A tmpfs, whose size the kernel enforces; and an idle container to keep it mounted."""
        label, volume = f"--label={self.workspace.label}", f"survarena-{secrets.token_hex(12)}"
        # In pages, since Podman 4 takes `size` for a disk quota. A full volume is over the limit.
        page = mmap.PAGESIZE if sys.platform == "linux" else 4096
        size = (
            f"nr_blocks={self.limits.output_bytes // page + 4},nr_inodes={OUTPUT_FILES},mode=1777"
        )
        options = ["--opt=type=tmpfs", "--opt=device=tmpfs", f"--opt=o={size},nosuid,nodev"]
        self.engine.call("volume", "create", label, *options, volume)
        idle = ["run", "--detach", "--interactive", label, f"--volume={volume}:/output"]
        confined = flags(self.engine, _HOLDER, None)
        return volume, self.engine.call(*idle, *confined, self.shell, "sh", "-c", "read line")

    def _watch(self, container: str, check: Callable[[], None]) -> tuple[_Log, float, bool]:
        """The log, the seconds taken, and whether time ran out."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "bufsize": 0}
        start, late = time.monotonic(), False
        # At a memory kill, Podman's monitor leaves a file in its working folder.
        command, folder = ("start", "--attach", container), self.workspace.folder
        with self.engine.start(*command, cwd=folder, **streams) as process:
            log = _Log(process.stdout)
            log.start()
            try:
                while log.is_alive() and not late and log.size <= self.limits.log_mb * 2**20:
                    check()
                    log.join(0.05)
                    late = log.is_alive() and time.monotonic() - start > self.limits.minutes * 60
            finally:
                if log.is_alive():
                    with suppress(EngineError):  # it may just have ended
                        self.engine.call("kill", container)
                    process.kill()
                    log.join(10)
        return log, time.monotonic() - start, late

    def _judge(self, container: str, holder: str, check: Callable[[], None]) -> Run:
        log, seconds, late = self._watch(container, check)
        limits, text = self.limits, log.text

        def failed(cause: Cause, message: str) -> Run:
            return Run(cause, message, text, seconds)

        if late:
            return failed("time", f"it was stopped at the time limit of {limits.minutes:g} minutes")
        if log.size > limits.log_mb * 2**20:
            return failed("crash", f"it was stopped for printing over {limits.log_mb:g} MB of log")
        state = json.loads(self.engine.call("inspect", "--format", "{{json .State}}", container))
        if state["StartedAt"].startswith("0001") and _BAD_COMMAND.search(text):
            return failed("crash", "its command could not be started; see the log")
        if state["StartedAt"].startswith("0001"):
            raise EngineError(f"the container did not start: {text[-1000:]}")
        if state["Status"] not in ("exited", "stopped") or state["ExitCode"] < 0:
            raise EngineError("the engine lost hold of the container")
        code = state["ExitCode"]
        if code == _KILLED or (code and state["OOMKilled"]):
            return failed("memory", f"it was killed at the memory limit of {limits.memory_gb:g} GB")
        output, problem = self._collect(holder)
        if problem and (not code or problem.endswith("the limit")):
            return failed("invalid output", problem)
        if code:
            found = (clue for sign, clue in _CLUES.items() if re.search(sign, text[-4000:], re.I))
            clues = "".join(f"; {clue.format(limits=limits)}" for clue in found)
            return failed("crash", f"it exited with code {code}{clues}")
        return Run(None, "it finished", text, seconds, output)

    def _collect(self, holder: str) -> tuple[bytes, str | None]:
        """Read `/output` as a tar stream, so that no link is followed and no device opened."""
        output, total = b"", 0
        problem: str | None = f"it wrote no /output/{OUTPUT}"
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with self.engine.start("cp", f"{holder}:/output", "-", **streams) as process:
            try:
                for member, content in tars.members(process.stdout):
                    total += member.size
                    if total > self.limits.output_bytes:
                        return b"", f"it wrote over {self.limits.output_mb:g} MB, the limit"
                    if PurePosixPath(member.name).parts[1:] == (OUTPUT,):
                        output = content.read() if content else b""
                        plain = (
                            f"/output/{OUTPUT} must be a plain file, not a link, device or folder"
                        )
                        problem = None if content else plain
            except tars.DAMAGE:
                # With the holder alive, the fault lies in what was written, such as an endless
                # path. Calling that the platform's would give a team a free signal.
                if self.engine.call("inspect", "--format", "{{.State.Running}}", holder) != "true":
                    raise EngineError("the output volume was lost") from None
                return b"", "/output could not be read"
            finally:
                process.kill()
        return output, problem
