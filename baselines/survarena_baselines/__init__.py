"""Reference models. Each is fitted on training patients and predicts like any other entry."""

from dataclasses import replace

from pydantic import BaseModel

from survarena_baselines.inputs import InputSet
from survarena_baselines.tabular.linear import LinearModel
from survarena_baselines.tabular.predictors import Forest
from survarena_baselines.tabular.tuning import TunedModel
from survarena_cohort.challenge_file import Baseline
from survarena_cohort.cohort import Cohort
from survarena_scoring.entry import Entry


class FittedBaseline(BaseModel):
    inputs: InputSet
    learner: LinearModel | TunedModel

    def predict(self, name: str, patients: Cohort) -> Entry:
        """Reads the patients' features and scans, never their outcomes."""
        return self.learner.predict(name, self.inputs.table(patients.features, patients.scans))

    def saved(self) -> bytes | None:
        """As JSON with no training row in it; None for a forest, whose leaves are such rows."""
        if isinstance(getattr(self.learner, "predictor", None), Forest):
            return None
        return self.model_dump_json().encode()


def fit_baseline(baseline: Baseline, train: Cohort, horizon: float) -> FittedBaseline:
    """Raises `CannotFit` where the data give no trustworthy model."""
    names = list(dict.fromkeys(baseline.features or train.features.columns))
    inputs = InputSet.fit(baseline.inputs, names, train.scans, baseline.kinetics)
    train = replace(train, features=inputs.table(train.features, train.scans))
    if baseline.model == "linear":
        return FittedBaseline(
            inputs=inputs, learner=LinearModel.fit(train, list(train.features.columns), horizon)
        )
    return FittedBaseline(inputs=inputs, learner=TunedModel.fit(baseline.model, train, horizon))
