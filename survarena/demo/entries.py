"""The demo teams' models, each trained on nothing but the files that a team downloads."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survarena.demo.cohort import HORIZON

# From the training features, the training outcomes and the features to predict, to predictions.
Model = Callable[[pd.DataFrame, pd.DataFrame, pd.DataFrame], dict[str, Any]]


def _from_curves(
    fitter: Any, x: pd.DataFrame, y: pd.DataFrame, new: pd.DataFrame
) -> dict[str, Any]:
    fitter.fit(x.join(y), "time", "event")
    curves = fitter.predict_survival_function(new, times=range(HORIZON + 1)).to_numpy()
    columns = {f"survival_{month}": curve for month, curve in enumerate(curves)}
    return {"binary": 1 - curves[-1], "risk": 1 - curves[-1], **columns}


def cox(x: pd.DataFrame, y: pd.DataFrame, new: pd.DataFrame) -> dict[str, Any]:
    from lifelines import CoxPHFitter

    return _from_curves(CoxPHFitter(penalizer=0.05), x, y, new)


def weibull(x: pd.DataFrame, y: pd.DataFrame, new: pd.DataFrame) -> dict[str, Any]:
    from lifelines import WeibullAFTFitter

    return _from_curves(WeibullAFTFitter(penalizer=0.05), x, y, new)


def nodes_only(x: pd.DataFrame, y: pd.DataFrame, new: pd.DataFrame) -> dict[str, Any]:
    return cox(x[["nodes"]], y, new[["nodes"]])


def _classify(kind: str, x: pd.DataFrame, y: pd.DataFrame, new: pd.DataFrame) -> dict[str, Any]:
    from sklearn import ensemble, neighbors

    classifier = {
        "forest": ensemble.RandomForestClassifier(200, min_samples_leaf=8, random_state=0),
        "boosting": ensemble.GradientBoostingClassifier(
            max_depth=2, learning_rate=0.03, random_state=0
        ),
        "neighbours": neighbors.KNeighborsClassifier(7),
    }[kind]
    case = (y["event"] == 1) & (y["time"] <= HORIZON)
    known = case | (y["time"] >= HORIZON)
    probability = classifier.fit(x[known], case[known]).predict_proba(new)[:, 1]
    return {"binary": probability, "risk": probability}


TEAMS: dict[str, dict[str, Model]] = {
    "regression": {"nodes-only": nodes_only, "cox-on-logs": cox},
    "trees": {
        "random-forest": partial(_classify, "forest"),
        "boosting": partial(_classify, "boosting"),
    },
    "neighbours": {"seven-nearest": partial(_classify, "neighbours")},
}


def predict(model: Model, folder: Path, split: str) -> pd.DataFrame:
    train, hidden = (pd.read_csv(folder / f"{name}.csv") for name in ("train", split))
    features = pd.concat([train[hidden.columns], hidden], ignore_index=True).drop(columns="id")
    numbers = features.select_dtypes("number").columns
    features[numbers] = np.log1p(features[numbers])
    x = pd.get_dummies(features, drop_first=True, dtype=float)
    old, new = x.iloc[: len(train)], x.iloc[len(train) :]
    return pd.DataFrame({"id": hidden["id"], **model(old, train[["time", "event"]], new)})
