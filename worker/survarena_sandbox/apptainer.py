"""A run under Apptainer, as on hospitals' clusters. It runs as the user who starts it."""

import json
import os
import stat
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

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

# By default it would share the home, the working folder, the environment and the network.
_APART = (
    "--containall",
    "--cleanenv",
    "--no-eval",
    "--no-privs",
    "--no-home",
    "--no-mount=hostfs,bind-paths,cwd,home",
    "--net",
    "--network=none",
)


class _Overflow(Exception):
    pass


def _exceeds(folder: Path, most_bytes: int, most_files: float) -> bool:
    size = files = 0
    for root, folders, names in os.walk(folder):
        files += len(folders) + len(names)
        size += sum(os.lstat(path).st_size for n in names if os.path.lexists(path := f"{root}/{n}"))
    return size > most_bytes or files > most_files


class ApptainerSandbox(Sandbox):
    @cached_property
    def _resource_flags(self) -> list[str]:
        """None where the user may not make control groups, since they would then be fatal."""
        memory = self.limits.memory_bytes
        flags = [f"--memory={memory}", f"--memory-swap={memory}", f"--cpus={self.limits.cpus}"]
        flags.append(f"--pids-limit={self.limits.processes}")
        try:
            self.engine.call("exec", *_APART, *flags, f"{self.shell}/root", "sh", "-c", ":")
        except EngineError:
            return []
        return flags

    def _run(
        self, image: str, inputs: Path, command: Sequence[str], check: Callable[[], None]
    ) -> Run:
        settings, looked = json.loads(Path(image, "settings.json").read_text()), time.monotonic()
        with tempfile.TemporaryDirectory(dir=self.workspace.folder) as scratch:
            (output := Path(scratch, "output")).mkdir()

            def overflows() -> bool:
                return _exceeds(output, self.limits.output_bytes, OUTPUT_FILES)

            def watch() -> None:
                """/output and /tmp are folders of the host, so their limits are kept from here."""
                nonlocal looked
                check()
                if time.monotonic() > looked + 1:
                    if overflows() or _exceeds(Path(scratch), self.limits.memory_bytes, 1e6):
                        raise _Overflow
                    looked = time.monotonic()

            arguments = [
                *("--silent", "exec", *_APART, *self._resource_flags, f"--workdir={scratch}"),
                *(f"--bind={inputs}:/input:ro", f"--bind={output}:/output"),
                *(["--nv", f"--env=CUDA_VISIBLE_DEVICES={self.gpu}"] if self.gpu else []),
                f"--pwd={settings.get('WorkingDir', '/')}",
                f"{image}/root",
                *(command or [*settings["Entrypoint"], *settings["Cmd"]]),
            ]
            try:
                run, code = self._watch(arguments, watch, lambda: None)
            except _Overflow:
                return Run("invalid output", self._too_much, "", 0)
            if run.cause:
                return run
            if code in (KILLED, -9):
                return self._out_of_memory(run)
            file = output / OUTPUT
            if overflows() or not os.path.lexists(file):
                return self._verdict(run, code, b"", self._too_much if overflows() else NO_OUTPUT)
            if not stat.S_ISREG(file.lstat().st_mode):
                return self._verdict(run, code, b"", NOT_PLAIN)
            return self._verdict(run, code, file.read_bytes(), None)
