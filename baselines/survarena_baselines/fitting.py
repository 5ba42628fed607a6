"""The one way in: fit any baseline, save it, load it and predict with it."""

from dataclasses import replace
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from survarena_baselines.imaging.convnets import ConvnetModel
from survarena_baselines.inputs import InputSet
from survarena_baselines.interface import CannotFit, Training, require_outcomes
from survarena_baselines.tabular.fuzzy import FuzzyModel
from survarena_baselines.tabular.linear import LinearModel
from survarena_baselines.tabular.mrmr import fit_selected
from survarena_baselines.tabular.perceptrons import PerceptronModel
from survarena_baselines.tabular.predictors import Forest
from survarena_baselines.tabular.stack import StackModel
from survarena_baselines.tabular.tuning import TunedModel
from survarena_cohort.baselines import Baseline, Convnet, Fuzzy, Perceptron
from survarena_cohort.cohort import Cohort, is_number
from survarena_cohort.data_block import VOLUME
from survarena_cohort.imaging.workbench import Workbench
from survarena_scoring.entry import Entry

Learner = LinearModel | TunedModel | PerceptronModel | FuzzyModel | StackModel | ConvnetModel


class FittedBaseline(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    format: Literal[1] = 1
    inputs: InputSet
    learner: Annotated[Learner, Field(discriminator="kind")]

    def predict(self, name: str, patients: Cohort, bench: Workbench | None = None) -> Entry:
        """Reads the patients' features, scans and images, never their outcomes."""
        bench = bench or Workbench()
        table = self.inputs.table(patients, bench)
        if isinstance(self.learner, ConvnetModel):
            return self.learner.predict(name, replace(patients, features=table), bench)
        return self.learner.predict(name, table)

    def saved(self) -> bytes | None:
        """As JSON with no training row in it; None for a forest, whose leaves are such rows."""
        if isinstance(getattr(self.learner, "predictor", None), Forest):
            return None
        return self.model_dump_json().encode()


def _learner(train: Cohort, how: Training) -> Learner:
    model, horizon = how.baseline.model, how.horizon
    if model in get_args(Convnet):
        return ConvnetModel.fit(train, how)
    train = replace(train, studies=None)
    if model in get_args(Perceptron):
        return PerceptronModel.fit(model, train, how)
    if model in get_args(Fuzzy):
        if not is_number(train.features[VOLUME]):
            raise CannotFit(f"the feature {VOLUME} must be a number")
        return FuzzyModel.fit(train, horizon)
    if model == "stack":
        return StackModel.fit(train, how)
    if model in ("linear", "radiomics"):
        return (LinearModel.fit if model == "linear" else fit_selected)(train, horizon)
    return TunedModel.fit(model, train, horizon, seed=how.baseline.seed)


def fit_baseline(
    baseline: Baseline, train: Cohort, horizon: float, bench: Workbench | None = None
) -> FittedBaseline:
    """Raises `CannotFit` where the data give no trustworthy model."""
    how = Training(baseline, horizon, bench or Workbench())
    require_outcomes(train, horizon)
    inputs = InputSet.fit(baseline, train).model_copy(update={"log_volume": True})
    table = inputs.table(train, how.bench)
    return FittedBaseline(inputs=inputs, learner=_learner(replace(train, features=table), how))
