import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import special

from survarena_scoring.pooling import change, pooled, shift_in_levels
from survarena_scoring.protocol import Z
from tests.conftest import need

METAFOR = """
suppressMessages(library(metafor))
sites <- read.csv(file("stdin"))
fit <- function(d) with(
  rma(d$y, sei = d$se, test = "adhoc",
      control = list(threshold = 1e-12, maxiter = 1e4, stepadj = 0.5)),
  data.frame(value = plogis(b[1]), low = plogis(ci.lb), high = plogis(ci.ub), tau2, i2 = I2 / 100,
             cochran_q = QE, p = QEp))
write.csv(do.call(rbind, lapply(split(sites, sites$study), fit)), row.names = FALSE)
"""


def estimate(y, se):
    return dict(
        zip(("value", "low", "high"), special.expit([y, y - Z * se, y + Z * se]), strict=True)
    )


def test_pooled_figures_equal_metafors():
    need("R", shutil.which("Rscript"))
    rng = np.random.default_rng(0)
    studies = [
        pd.DataFrame({"study": number, "se": (se := rng.uniform(0.1, 0.4, 2 + number % 7))}).assign(
            y=rng.normal(1, np.hypot(se, number % 3 * 0.25))
        )
        for number in range(60)
    ]
    table = pd.concat(studies).to_csv(index=False)
    done = subprocess.run(["Rscript", "-e", METAFOR], input=table, capture_output=True, text=True)
    need("R's metafor", "no package called" not in done.stderr)
    theirs = pd.read_csv(io.StringIO(done.stdout))
    ours = pd.DataFrame([pooled(list(map(estimate, s["y"], s["se"]))) for s in studies])
    assert 10 < (theirs["tau2"] > 0).sum() < 55
    np.testing.assert_allclose(ours[theirs.columns], theirs, atol=1e-6)


def test_a_site_without_an_interval_is_left_out():
    blank = {"value": 0.7, "low": None, "high": None}
    assert pooled([]) is pooled([estimate(1, 0.2), blank]) is None
    assert pooled([estimate(1, 0.2), blank, estimate(1, 0.2)])["sites"] == 2


def test_the_change_of_symmetric_intervals_is_the_normal_one():
    found = change(
        {"value": 0.7, "low": 0.66, "high": 0.74}, {"value": 0.8, "low": 0.77, "high": 0.83}
    )
    assert found == pytest.approx({"value": -0.1, "low": -0.15, "high": -0.05})


def test_the_shift_of_two_levels_is_the_textbook_one():
    p, difference = shift_in_levels(np.array([[30, 70], [100, 100]]))
    assert difference == pytest.approx(0.2 / np.sqrt((0.21 + 0.25) / 2))
    assert p == pytest.approx(special.chdtrc(1, 300 * 4000**2 / (100 * 200 * 130 * 170)))
