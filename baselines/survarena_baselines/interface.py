"""What every fitted baseline offers."""

import hashlib
import typing
from typing import NamedTuple

from survarena_cohort.baselines import Baseline
from survarena_cohort.cohort import Cohort
from survarena_cohort.imaging.workbench import Workbench
from survarena_cohort.outcomes import Outcomes
from survarena_scoring.board import measure
from survarena_scoring.entry import Entry, Floats
from survarena_scoring.protocol import Protocol
from survarena_scoring.timeline import Timeline


class CannotFit(Exception):
    """These data do not give a trustworthy model, and the message says why."""


def require_outcomes(train: Outcomes, horizon: float, where: str = "the training split") -> None:
    counts = Timeline(train.time, train.event, horizon).counts() if len(train.ids) else {}
    if min(counts.get("cases", 0), counts.get("controls", 0)) < 2:
        raise CannotFit(f"{where} needs two cases and two controls")


class HeldOut(NamedTuple):
    """AUROC on the training patients, each predicted by a model that did not see them."""

    auroc: float | None
    lower_bound: float | None

    @classmethod
    def of(cls, scores: Floats, train: Cohort, horizon: float) -> "HeldOut":
        timeline = Timeline(train.time, train.event, horizon)
        protocol = Protocol(horizon, ("auroc",), replicates=1000)
        [metrics] = measure(timeline, [Entry("held out", scores, scores)], protocol)
        return cls(metrics["auroc"]["value"], metrics["auroc"]["low"])


class Training(NamedTuple):
    """What to fit, and where long work is kept."""

    baseline: Baseline
    horizon: float
    bench: Workbench

    def checkpoint_key(self, model: str, train: Cohort) -> str:
        studies = [] if train.studies is None else [study.identity() for study in train.studies]
        settings = repr((model, self.baseline, self.horizon, studies)).encode()
        return f"checkpoints/{hashlib.sha256(settings + train.to_bytes()).hexdigest()}"


class Model(typing.Protocol):
    @property
    def cross_validated(self) -> HeldOut: ...


def at_chance(name: str, model: Model) -> list[str]:
    """A warning if the baseline has learnt nothing, as happens when the event is flipped."""
    auroc, lower_bound = model.cross_validated
    if auroc is None or (lower_bound or 0) > 0.5:
        return []
    return [
        f"{name} CANNOT BE TOLD FROM CHANCE on the training split (its cross-validated AUROC of "
        f"{auroc:.2f} is not surely above 0.5). Are `occurred` and `censored` the wrong way round?"
    ]
