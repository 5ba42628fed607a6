"""Finding this machine's GPUs."""

import os
import shutil
import subprocess

SIMULATOR = "simulator"


def find_gpus() -> list[str]:
    """Their UUIDs, of those that `CUDA_VISIBLE_DEVICES` allows by UUID or nvidia-smi's index."""
    if os.environ.get("NUMBA_ENABLE_CUDASIM") == "1":
        return [SIMULATOR]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index,uuid", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True, timeout=60).stdout
    found = [line.replace(" ", "").split(",") for line in listing.splitlines() if "GPU-" in line]
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if allowed is None:
        return [uuid for _, uuid in found]
    names = [name.strip() for name in allowed.split(",") if name.strip()]
    return [uuid for index, uuid in found if index in names or uuid.startswith(tuple(names))]
