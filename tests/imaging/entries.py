"""Every built-in entry on the simulated head-and-neck cohort, for the tests and the benchmark."""

from dataclasses import replace

import numpy as np

from survarena.checking import read_local
from survarena.demo import head_and_neck
from survarena_baselines.fitting import FittedBaseline, fit_baseline
from survarena_baselines.interface import HeldOut
from survarena_cohort.baselines import built_in


def simulated_cohort(folder, train, test=1000):
    return read_local(head_and_neck.write_challenge(folder, "trial", train, test))[1].cohort


def shuffled(cohort, seed):
    order = np.random.default_rng(seed).permutation(len(cohort.ids))
    return replace(cohort, time=cohort.time[order], event=cohort.event[order])


def held_out_auroc(name, cohort, **settings):
    """Of the model as it is loaded from its saved form."""
    baseline = built_in(name, list(cohort.features)).model_copy(update=settings)
    saved = fit_baseline(baseline, cohort.part("train"), 24).saved()
    entry = FittedBaseline.model_validate_json(saved).predict(name, test := cohort.part("test"))
    assert entry.curves.shape == (len(test.ids), 25) and (np.diff(entry.curves) <= 1e-12).all()
    return HeldOut.of(entry.binary, test, 24).auroc
