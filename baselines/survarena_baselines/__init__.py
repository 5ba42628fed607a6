"""Reference models. Each is fitted on training patients and predicts like any other entry."""

from collections.abc import Callable

from survarena_baselines.interface import Model
from survarena_baselines.tabular.linear import LinearModel
from survarena_cohort.challenge_file import Baseline
from survarena_cohort.cohort import Cohort

MODELS: dict[str, Callable[[Cohort, list[str], float], Model]] = {"linear": LinearModel.fit}


def fit_baseline(baseline: Baseline, train: Cohort, horizon: float) -> Model:
    features = list(dict.fromkeys(baseline.features or train.features.columns))
    return MODELS[baseline.model](train, features, horizon)
