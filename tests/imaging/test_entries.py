import os
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
import pytest
import torch

from survarena_baselines import training
from survarena_baselines.fitting import fit_baseline
from survarena_baselines.heads import MtlrHead
from survarena_baselines.imaging.architectures import Convnet
from survarena_baselines.imaging.patches import GRIDS, patches_of
from survarena_baselines.tabular.mrmr import select
from survarena_baselines.tabular.predictors import Perceptron
from survarena_baselines.tabular.stack import mixing_weights
from survarena_cohort import baselines
from survarena_cohort.imaging.study import SourceStudy
from survarena_cohort.imaging.workbench import FolderCache, Workbench
from survarena_cohort.outcomes import Outcomes
from survarena_scoring.kaplan_meier import kaplan_meier
from tests import simulated
from tests.imaging.entries import held_out_auroc, shuffled, simulated_cohort

CONVNETS = get_args(baselines.Convnet)

# `python -m benchmarks learning` sets 1,000, whose radiomics alone take minutes.
HELD_OUT = int(os.environ.get("HELD_OUT_PATIENTS", "200"))
TRAIN = 250 if HELD_OUT > 200 else 150


def narrow(name, epochs):
    return {"width": 1 / 8, "epochs": epochs} if name in CONVNETS else {}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return simulated_cohort(tmp_path_factory.mktemp("necks"), train=TRAIN, test=HELD_OUT)


@pytest.mark.parametrize("name", baselines.BUILT_IN)
def test_each_entry_learns_the_simulated_risk(cohort, name):
    assert held_out_auroc(name, cohort, **narrow(name, 3)) > 0.6


@pytest.mark.parametrize("name", baselines.BUILT_IN)
def test_each_entry_is_at_chance_on_shuffled_outcomes(cohort, name):
    fewer = cohort.take(np.r_[:60, TRAIN : TRAIN + min(HELD_OUT, 300)])
    found = [held_out_auroc(name, shuffled(fewer, seed), **narrow(name, 1)) for seed in range(5)]
    assert abs(np.mean(found) - 0.5) < 0.05


@pytest.mark.parametrize("name", ["convnet2d-emr", "mtlr-emr"])
def test_a_training_that_was_cut_ends_as_one_that_was_not(cohort, name, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    baseline = baselines.Baseline(name="x", model=name, width=0.1, epochs=5)
    train, epochs = cohort.take(np.arange(50)), []

    def cut(stage, done, total):
        if (stage, done) == ("Epoch", 3):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit_baseline(baseline, train, 24, Workbench(FolderCache(tmp_path), cut, 1))
    bench = Workbench(FolderCache(tmp_path), lambda stage, done, total: epochs.append(done))
    resumed = fit_baseline(baseline, train, 24, bench).predict("", train)
    assert set(epochs) == {3, 4}
    whole = fit_baseline(baseline, train, 24).predict("", train)
    np.testing.assert_array_equal(resumed.curves, whole.curves)


def test_no_prediction_depends_on_the_other_patients_or_an_outcome(cohort):
    baseline = baselines.Baseline(name="x", model="convnet2d-emr", width=0.1, epochs=1)
    model, test = (
        fit_baseline(baseline, cohort.take(np.arange(50)), 24),
        cohort.take(np.arange(TRAIN, TRAIN + 30)),
    )
    alone = model.predict("", replace(test.take([7]), time=np.zeros(1), event=np.ones(1, bool)))
    assert alone.binary == pytest.approx(model.predict("", test).binary[[7]], abs=1e-6)


def test_full_sizes_are_the_papers():
    def channels(model):
        layers = Convnet(model, 1, 1, 0, 1).modules()
        return [layer.out_channels for layer in layers if isinstance(layer, torch.nn.Conv3d)]

    assert channels("convnet3d-emr") == [64, 128, 256, 512]
    assert len(nine := channels("convnet3d")) == 9 and (nine[0], nine[-1]) == (64, 1024)
    assert channels("densenet-emr")[1:] == [24] * 3 * (2 + 2 + 2 + 3)


def test_patches_are_centred_whatever_the_axes(cohort, tmp_path):
    import SimpleITK as sitk

    paths = tmp_path / "image.nrrd", tmp_path / "mask.nrrd"
    for part, path in zip(cohort.studies[0].read(), paths, strict=True):
        sitk.WriteImage(sitk.PermuteAxes(part[::-1], (2, 0, 1)), path)
    found = patches_of([cohort.studies[0], SourceStudy(*paths)], list(GRIDS), Workbench())
    assert [view.shape[1:] for view in found] == [(50,) * 3, *[(30, 60, 60)] * 2, (2, 96, 96)]
    for usual, turned in found:
        assert np.abs(usual - turned).max() <= 1
    assert np.argwhere(found[3][0, 1] > 250).mean(axis=0) == pytest.approx([47.5, 47.5], abs=0.5)


def test_mtlr_follows_its_definition():
    _, time, event = simulated.outcomes(np.random.default_rng(0), 400)
    train = Outcomes(np.arange(400), time, event)
    head = MtlrHead.fit(train, 24)
    ends = head.edges[1:]
    assert len(ends) == np.ceil(np.sqrt(event.sum()))
    scores, expected = np.random.default_rng(1).normal(size=(400, len(ends))), []
    for row, months, died in zip(scores, time, event, strict=True):
        mass = np.exp([row[start:].sum() for start in range(len(ends) + 1)])
        first = sum(end < months if died else end <= months for end in ends)
        expected.append(-np.log((mass[first] if died else mass[first:].sum()) / mass.sum()))
    loss = head.loss(train)(torch.tensor(scores), torch.arange(400))
    assert float(loss) == pytest.approx(np.mean(expected), rel=1e-12)
    [curve] = head.entry("", head.start(train)[None]).curves
    assert curve == pytest.approx(kaplan_meier(time, event, np.arange(25.0))[0], abs=0.04)


@pytest.mark.parametrize("activation", ["elu", "selu"])
def test_saved_perceptrons_activate_as_torch_does(activation):
    x, identity = np.linspace(-4, 4, 17)[:, None], ([[1.0]], [0.0])
    expected = getattr(torch.nn.functional, activation)(torch.tensor(x)).numpy()
    ours = Perceptron(layers=[identity, identity], activation=activation).outputs(x)
    np.testing.assert_allclose(ours, expected, rtol=1e-12)


def test_mrmr_passes_over_a_near_copy():
    rng = np.random.default_rng(0)
    strong, weak, noise = rng.normal(size=(3, 2000))
    table = pd.DataFrame({"noise": noise, "strong": strong, "copy": np.exp(strong + noise / 9)})
    case = (2 * strong + weak + rng.normal(size=2000) > 0) * 1.0
    assert select(table.assign(weak=weak, flat=1), case, 2) in (
        ["strong", "weak"],
        ["copy", "weak"],
    )


def test_the_stack_recovers_a_known_mixture():
    rng = np.random.default_rng(0)
    members = rng.random((3, 20_000))
    case = rng.random(20_000) < [0.7, 0.3, 0] @ members
    assert mixing_weights(members, np.ones(20_000), case) == pytest.approx([0.7, 0.3, 0], abs=0.03)


def test_defaults_follow_the_data():
    def names(*features, images=False):
        return {baseline.name for baseline in baselines.defaults(features, images, False)}

    tabular = {"baseline-emr", "mtlr-emr", "selu-emr", "stack"}
    assert names("age") == tabular
    assert names("age", "volume") - tabular == {
        "baseline-volume",
        "mtlr-emr-volume",
        "fuzzy-emr-volume",
    }
    assert names(*baselines.CLINICAL, "volume", images=True) == set(baselines.BUILT_IN) - set(
        CONVNETS
    )
    assert names("volume", images=True) == {
        "baseline-volume",
        "baseline-radiomics",
        "fuzzy-textures",
    }
