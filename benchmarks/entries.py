"""Every built-in entry at full size, on simulated head-and-neck patients.

Without a GPU, give the convnets fewer epochs than their 100: `python -m benchmarks.entries 8`.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import get_args

import numpy as np

from benchmarks.targets import finish, report
from survarena_baselines.training import device
from survarena_cohort.baselines import BUILT_IN, Convnet
from tests.imaging.entries import held_out_auroc, shuffled, simulated_cohort

TRAIN = 400


def main(epochs: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        cohort = simulated_cohort(Path(folder), TRAIN)
        report(f"{TRAIN} training and 1,000 held-out patients, on {device()}")
        for name in BUILT_IN:
            convnet, start = name in get_args(Convnet), time.perf_counter()
            auroc = held_out_auroc(name, cohort, **{"epochs": epochs} if convnet else {})
            taken = time.perf_counter() - start
            # Noise is noise at any size, so the five shuffles use narrow convnets.
            narrow = {"epochs": 1, "width": 1 / 8} if convnet else {}
            null = np.mean([held_out_auroc(name, shuffled(cohort, s), **narrow) for s in range(5)])
            met = bool(auroc > 0.6 and abs(null - 0.5) < 0.05)
            report(f"{name}: AUROC {auroc:.3f} in {taken:.0f} s; shuffled {null:.3f}", met)
    finish()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
