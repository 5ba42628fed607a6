"""What every fitted baseline offers."""

from typing import NamedTuple, Protocol

import pandas as pd

from survarena_scoring.entry import Entry


class HeldOut(NamedTuple):
    """AUROC on the training patients, each predicted by a model that did not see them."""

    auroc: float | None
    lower_bound: float | None


class Model(Protocol):
    @property
    def cross_validated(self) -> HeldOut: ...

    def predict(self, name: str, features: pd.DataFrame) -> Entry: ...

    def model_dump_json(self) -> str:
        """The whole model as JSON, with no training row in it."""


def at_chance(name: str, model: Model) -> list[str]:
    """A warning if the baseline has learnt nothing, as happens when the event is flipped."""
    auroc, lower_bound = model.cross_validated
    if auroc is None or (lower_bound or 0) > 0.5:
        return []
    return [
        f"{name} CANNOT BE TOLD FROM CHANCE on the training split (its cross-validated AUROC of "
        f"{auroc:.2f} is not surely above 0.5). Are `occurred` and `censored` the wrong way round?"
    ]
