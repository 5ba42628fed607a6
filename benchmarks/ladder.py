"""What can a team with no model make the Ladder show, within the default quota?"""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.targets import finish, report
from survarena_cohort.challenge_file import DEFAULT_QUOTA
from survarena_scoring.entry import Entry, Floats
from survarena_scoring.ladder import climb
from survarena_scoring.protocol import Protocol
from survarena_server.blinding import LADDER_DECIMALS
from tests import simulated

RUNS, PATIENTS, QUOTA = 200, 750, DEFAULT_QUOTA["validation"]


class Phase:
    """One team in one validation phase."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.hazard, self.time, self.event = simulated.outcomes(
            rng, PATIENTS, early_censoring=False
        )
        self.leader: list[Entry] = []
        self.shown = 0.0

    def submit(self, scores: Floats) -> bool:
        """Whether the shown score rose."""
        entries, before = [*self.leader, Entry("", scores, scores)], self.shown
        place, value = climb(self.time, self.event, entries, Protocol())
        self.leader, self.shown = [entries[place]], round(value or 0, LADDER_DECIMALS)
        return self.shown > before


def random_probes(rng: np.random.Generator, phase: Phase) -> None:
    """Guesses, then their mean weighted by what was learnt of each."""
    total = np.zeros(PATIENTS)
    for _ in range(QUOTA - 1):
        guess = rng.normal(size=PATIENTS)
        total += guess * (phase.shown - 0.5 if phase.submit(guess) else -0.002)
    phase.submit(total)


def hill_climbing(share: float, rng: np.random.Generator, phase: Phase) -> None:
    """Draw this share of the best guess afresh, and keep what raises the score."""
    phase.submit(best := rng.normal(size=PATIENTS))
    for _ in range(QUOTA - 1):
        trial = np.where(rng.random(PATIENTS) < share, rng.normal(size=PATIENTS), best)
        best = trial if phase.submit(trial) else best


def mirrored(rng: np.random.Generator, phase: Phase) -> None:
    """Step in a random direction, and if that fails, in the opposite one."""
    phase.submit(best := rng.normal(size=PATIENTS))
    step = None
    for _ in range(QUOTA - 1):
        fresh = step is None
        step = 0.6 * best.std() * rng.normal(size=PATIENTS) if step is None else -step
        if phase.submit(best + step):
            best, step = best + step, None
        elif not fresh:
            step = None


def main() -> None:
    rng = np.random.default_rng(0)
    probes: dict[str, Callable[[np.random.Generator, Phase], None]] = {
        "random probes and their weighted mean": random_probes,
        **{f"hill climbing, {s:.0%} redrawn": partial(hill_climbing, s) for s in (0.1, 0.3, 0.6)},
        "hill climbing with mirrored steps": mirrored,
    }
    for name, probe in probes.items():
        phases = [Phase(rng) for _ in range(RUNS)]
        for phase in phases:
            probe(rng, phase)
        shown = [phase.shown for phase in phases]
        report(
            f"{name}: mean AUROC {np.mean(shown):.3f}, highest {max(shown):.2f}",
            bool(np.mean(shown) <= 0.62),
        )
    steps = []
    for phase in (Phase(rng) for _ in range(RUNS)):
        phase.submit(simulated.entry(rng, "", phase.hazard, noise=1.0).binary)
        before = phase.shown
        steps.append(
            (
                phase.submit(simulated.entry(rng, "", phase.hazard, noise=0.2).binary),
                phase.shown - before,
            )
        )
    moved, gain = np.mean(steps, axis=0)
    report(
        f"a truly better model moves the score in {moved:.0%} of runs, by {gain:.2f}",
        bool(moved > 0.9),
    )
    finish()


if __name__ == "__main__":
    main()
