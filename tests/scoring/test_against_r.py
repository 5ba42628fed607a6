import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from survarena_scoring.bootstrap import bootstrap
from survarena_scoring.timeline import Timeline
from tests import simulated
from tests.conftest import need


@pytest.mark.parametrize("seed", range(2))
def test_tied_times_and_scores_are_treated_as_r_treats_them(seed, tmp_path):
    need("R with survival and riskRegression", shutil.which("Rscript"))
    rng = np.random.default_rng(seed)
    hazard, time, event = simulated.outcomes(rng, 500, mean_months=30)
    time, entry = np.ceil(time), simulated.entry(rng, "entry", hazard, decimals=2)
    columns = {"time": time, "event": event * 1, "binary": entry.binary, "risk": entry.risk}
    pd.DataFrame(columns).to_csv(tmp_path / "cohort.csv", index=False)
    script = Path(__file__).with_name("reference.R")
    printed = subprocess.check_output(["Rscript", script, tmp_path / "cohort.csv"], text=True)
    metrics = ["auroc", "c_index", "c_index_at_horizon", "uno_c", "brier"]
    ours = bootstrap(Timeline(time, event, 12), [entry], metrics)[0, :, 0]
    np.testing.assert_allclose(ours, np.array(printed.split(), float), rtol=0, atol=1e-9)
