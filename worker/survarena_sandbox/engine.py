"""A container engine's command line. Arguments go as a list, never through a shell."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from typing import Any

PROGRAMS = ("docker", "podman")
APPTAINER = "apptainer"


class EngineError(RuntimeError):
    """The engine failed, which is not the image's fault."""


@dataclass(frozen=True)
class Engine:
    program: str
    is_podman: bool = False
    cpus: int = 1

    @property
    def is_apptainer(self) -> bool:
        return self.program == APPTAINER

    @classmethod
    def find(cls, choice: str = "auto") -> "Engine":
        """The first that answers: a `docker` command often exists with no engine behind it."""
        problems = []
        for program in PROGRAMS if choice == "auto" else (choice,):
            if not shutil.which(program):
                problems.append(f"{program} is not installed")
                continue
            try:
                podman = "podman" in cls(program).call("--version").lower()
                if program == APPTAINER:
                    return cls(program)
                cpus = "{{.Host.CPUs}}" if podman else "{{.NCPU}}"
                cls(program).call("ps", "--quiet", timeout=30)
                return cls(program, podman, int(cls(program).call("info", "--format", cpus)))
            except EngineError as error:
                problems.append(str(error))
        raise EngineError("no container engine answers: " + "; ".join(problems))

    def start(self, *arguments: str, **streams: Any) -> subprocess.Popen[bytes]:
        # In a session of its own, Ctrl-C cannot reach a container and pass for its crash.
        streams.setdefault("stdin", subprocess.DEVNULL)
        if self.is_apptainer:  # clusters set these to add mounts and variables to every container
            own = ("APPTAINER", "SINGULARITY")
            streams["env"] = {k: v for k, v in os.environ.items() if not k.startswith(own)}
        return subprocess.Popen([self.program, *arguments], start_new_session=True, **streams)

    def call(self, *arguments: str, timeout: float = 600) -> str:
        with self.start(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                out, error = process.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                process.kill()
                raise EngineError(f"{self.program} {arguments[0]} did not answer") from None
        if process.returncode:
            said = error.decode(errors="replace").strip()[-1000:]
            raise EngineError(f"{self.program} {arguments[0]} failed: {said}")
        return out.decode(errors="replace").strip()
