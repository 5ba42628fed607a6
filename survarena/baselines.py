"""The built-in entries, trained on a team's own machine from a downloaded challenge."""

import json
import os
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from survarena_baselines.fitting import FittedBaseline, fit_baseline
from survarena_baselines.interface import CannotFit
from survarena_cohort.baselines import Baseline, built_in, defaults
from survarena_cohort.cohort import Cohort
from survarena_cohort.downloaded import features_file, read_downloaded
from survarena_cohort.faults import InputError
from survarena_cohort.imaging.workbench import Progress, Workbench
from survarena_cohort.predictions import as_frame

PathLike = str | os.PathLike[str]


def _chosen(name: str, train: Cohort, entered: list[Baseline]) -> Baseline:
    """The challenge's own baseline of that name comes before the built-in one."""
    features = list(train.features.columns)
    has = train.studies is not None, train.scans is not None
    known = {base.name: base for base in (*defaults(features, *has), *entered)}
    try:
        baseline = known.get(name) or built_in(name, features)
    except ValueError as error:
        raise InputError(str(error)) from None
    if lack := baseline.lacks(features, *has):
        raise InputError(f"{name} cannot be trained on this challenge: it needs {lack}")
    return baseline


def _loaded(path: Path) -> FittedBaseline:
    try:
        return FittedBaseline.model_validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(f"{path} is not a model that `survarena baseline run` saved") from None


def run_baseline(
    name: str,
    data: PathLike,
    *,
    split: str | None = None,
    save: PathLike | None = None,
    progress: Progress = lambda *_: None,
    **settings: float,
) -> pd.DataFrame:
    """Train a baseline on the folder `data`, and return its predictions, ready to submit.

    `name` is a built-in entry, a model, one of the challenge's baselines, or the path of a model
    that `save` wrote. `split` is by default that of the open phase. `settings` may be `seed`,
    `epochs` and `width`. A training that was cut goes on from its last checkpoint.
    """
    folder, bench = Path(data), Workbench(progress=progress)
    train = read_downloaded(folder, "train")
    challenge = json.loads((folder / "challenge.json").read_bytes())
    splits = [p["split"] for p in challenge["phases"] if p["state"] == "open"] + ["test", "trial"]
    split = split or next((s for s in splits if (folder / features_file(s)).exists()), "train")
    patients, horizon = read_downloaded(folder, split), challenge["protocol"]["horizon"]
    try:
        if Path(name).suffix == ".json":
            model = _loaded(Path(name))
            if absent := set(model.inputs.features) - set(patients.features):
                raise InputError(f"{name} was trained on {min(absent)}, which {folder} lacks")
        else:
            chosen = _chosen(name, train, [Baseline(**base) for base in challenge["baselines"]])
            model = fit_baseline(Baseline(**chosen.model_dump() | settings), train, horizon, bench)
        entry = model.predict(name, patients, bench)
    except CannotFit as error:
        raise InputError(f"{name} cannot be trained: {error}") from None
    except ValidationError as error:
        raise InputError(*(f"{e['loc'][0]}: {e['msg']}" for e in error.errors())) from None
    if save is not None:
        if (saved := model.saved()) is None:
            raise InputError("a forest holds training rows, and so is never saved")
        Path(save).write_bytes(saved)
    return as_frame(entry, patients.ids, horizon)
