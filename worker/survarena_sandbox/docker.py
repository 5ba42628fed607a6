"""A run under Docker, or under Podman, which takes the same commands."""

import json
import mmap
import re
import secrets
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from survarena_sandbox import tars
from survarena_sandbox.confinement import Limits, flags
from survarena_sandbox.engine import EngineError
from survarena_sandbox.runner import (
    KILLED,
    NO_OUTPUT,
    NOT_PLAIN,
    OUTPUT,
    OUTPUT_FILES,
    Run,
    Sandbox,
)

_HOLDER = Limits(minutes=0, memory_gb=0.03, cpus=0.1, processes=16, output_mb=0, log_mb=0)
_BAD_COMMAND = re.compile(
    "executable file|no such file|not a directory|is a directory|permission denied|exec format",
    re.IGNORECASE,
)


class DockerSandbox(Sandbox):
    def _run(
        self, image: str, inputs: Path, command: Sequence[str], check: Callable[[], None]
    ) -> Run:
        call, (volume, holder) = self.engine.call, self._output_volume()
        mounts = f"--volume={inputs}:/input:ro,Z", f"--volume={volume}:/output"
        options = f"--label={self.workspace.label}", *flags(self.engine, self.limits, self.gpu)
        container = call("create", *options, *mounts, image, *command)
        run, _ = self._watch(
            ("start", "--attach", container), check, lambda: call("kill", container)
        )
        if run.cause:
            return run
        state = json.loads(call("inspect", "--format", "{{json .State}}", container))
        if state["StartedAt"].startswith("0001") and _BAD_COMMAND.search(run.log):
            return run.failed("crash", "its command could not be started; see the log")
        if state["StartedAt"].startswith("0001"):
            raise EngineError(f"the container did not start: {run.log[-1000:]}")
        if state["Status"] not in ("exited", "stopped") or state["ExitCode"] < 0:
            raise EngineError("the engine lost hold of the container")
        code = state["ExitCode"]
        if code == KILLED or (code and state["OOMKilled"]):
            return self._out_of_memory(run)
        return self._verdict(run, code, *self._collect(holder))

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

    def _collect(self, holder: str) -> tuple[bytes, str | None]:
        """Read `/output` as a tar stream, so that no link is followed and no device opened."""
        output, total = b"", 0
        problem: str | None = NO_OUTPUT
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with self.engine.start("cp", f"{holder}:/output", "-", **streams) as process:
            try:
                for member, content in tars.members(process.stdout):
                    total += member.size
                    if total > self.limits.output_bytes:
                        return b"", self._too_much
                    if PurePosixPath(member.name).parts[1:] == (OUTPUT,):
                        output = content.read() if content else b""
                        problem = None if content else NOT_PLAIN
            except tars.DAMAGE:
                # With the holder alive, the fault lies in what was written, such as an endless
                # path. Calling that the platform's would give a team a free signal.
                if self.engine.call("inspect", "--format", "{{.State.Running}}", holder) != "true":
                    raise EngineError("the output volume was lost") from None
                return b"", "/output could not be read"
            finally:
                process.kill()
        return output, problem
