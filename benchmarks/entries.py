"""The six convnets at full size, on simulated head-and-neck patients.

Without a GPU, give the convnets fewer epochs than their 100: `python -m benchmarks.entries 1`.
Names after that number choose among the entries.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import get_args

from benchmarks.targets import finish, report
from survarena_baselines.training import device
from survarena_cohort.baselines import Convnet
from tests.imaging.entries import held_out_auroc, simulated_cohort

TRAIN = 250


def main(epochs: int, names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        cohort = simulated_cohort(Path(folder), TRAIN)
        report(f"{TRAIN} training and 1,000 held-out patients, on {device()}")
        for name in names or get_args(Convnet):
            start, auroc = time.perf_counter(), held_out_auroc(name, cohort, epochs=epochs)
            report(
                f"{name}: AUROC {auroc:.3f} in {time.perf_counter() - start:.0f} s",
                bool(auroc > 0.6),
            )
    finish()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100, sys.argv[2:])
