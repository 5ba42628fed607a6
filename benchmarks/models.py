"""How long a kinetic fit and the quick comparison of all learners take, on simulated trials."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import survarena
from benchmarks.kinetics import trial
from benchmarks.targets import finish, report, seconds
from tests import cohorts
from tests.processes import COMMAND

if __name__ == "__main__":
    survarena.fit_kinetics(trial("stein", [0], 50, 2))
    small, large = (
        seconds(partial(survarena.fit_kinetics, trial("stein", [1], n, 2)), 5) for n in (368, 3680)
    )
    report(
        f"stein, 368 patients with two scans, with standard errors and modes: {small:.2f} s",
        small < 0.4,
    )
    report(
        f"ten times the patients: {large:.2f} s, {large / small:.1f} times as long",
        large <= 12 * small,
    )
    for model in ("fraction", "claret"):
        taken = seconds(partial(survarena.fit_kinetics, trial(model, [2]), model), 3)
        report(f"{model}, 300 patients with eight scans: {taken:.1f} s")
    with tempfile.TemporaryDirectory() as scratch:
        path = cohorts.landmark_trial(Path(scratch), 736)
        patients = (cohorts.read(path)[1].cohort.split == "train").sum()
        taken = seconds(
            partial(
                subprocess.run,
                [*COMMAND, "compare-models", path],
                cwd=scratch,
                check=True,
                capture_output=True,
            )
        )
        report(f"compare-models, all 13 on {patients} patients: {taken:.0f} s", taken < 300)
    finish()
