"""`python -m benchmarks [NAME]...` runs every benchmark, or those named, one after another."""

import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.targets import finish, report

RADCURE = Path(__file__).parents[2] / "shared" / "examples" / "radcure.yaml"
ON_GPU = shutil.which("nvidia-smi") is not None

# Each with its arguments, or None where this machine lacks what it needs.
BENCHMARKS: dict[str, list[str] | None] = {
    **{name: [] for name in ("speed", "waits", "deadline", "validity", "ladder", "faults")},
    **{name: [] for name in ("upload", "kinetics", "models", "radiomics")},
    "entries": [] if ON_GPU else ["1"],
    "learning": [],
    "radcure": [str(RADCURE)] if RADCURE.exists() else None,
    "compose": [] if shutil.which("podman") else None,
    "gpu": [] if ON_GPU else None,
}

for name in sys.argv[1:] or BENCHMARKS:
    report(f"\n== {name}")
    if (arguments := BENCHMARKS[name]) is None:
        report("Not run: it needs a GPU, Podman or the RADCURE table.")
    else:
        done = subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments])
        report(name, done.returncode == 0)
finish()
