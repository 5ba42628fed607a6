"""Files as other programs really write them."""

import shutil
import subprocess
import unicodedata

import numpy as np
import pytest
import yaml

from survarena import InputError
from survarena_cohort.outcomes import read_outcomes
from survarena_cohort.scans import read_scans
from survarena_cohort.tables import Upload
from tests import cohorts
from tests.conftest import need

R_WRITERS = [
    "write.csv(d)",
    "write.csv2(d)",
    "write.table(d)",
    "write.table(d, row.names = FALSE)",
    "write.table(d[c(3, 1, 2), ], sep = '\\t')",
    "write.table(d, sep = ';', dec = ',', eol = '\\r\\n')",
]


@pytest.mark.parametrize("writer", R_WRITERS)
def test_each_of_rs_writers(writer):
    need("R", shutil.which("Rscript"))
    made = "d <- data.frame(id = 11:13, time = c(1.5, 1e-4, 2e5), event = c(TRUE, FALSE, TRUE))"
    written = subprocess.check_output(["Rscript", "-"], input=f"{made}; {writer}".encode())
    found, _ = read_outcomes(Upload("r", written))
    assert (list(found.ids), list(found.time)) == (["11", "12", "13"], [1.5, 1e-4, 2e5])
    assert list(found.event) == [True, False, True]


def test_a_row_of_totals_is_no_patient():
    with pytest.raises(InputError, match="row 4, column 'id': 'TOTAL' is no patient"):
        read_scans(Upload("sizes", b"id,time,sld\na,0,30\na,2,20\nTOTAL,2,50\n"))


def test_accents_as_macos_stores_them_name_the_same_level(tmp_path):
    frame = cohorts.table().assign(sex=unicodedata.normalize("NFD", "Féminin"))
    assert set(cohorts.read(cohorts.write(tmp_path, frame))[1].cohort.features["sex"]) == {
        "Féminin"
    }


def test_choices_in_a_challenge_file_may_be_in_any_case(tmp_path):
    path = cohorts.write(
        tmp_path,
        primary_metric="AUROC",
        phases=[{"name": "a", "split": "Test", "accepts": ["Container"]}],
    )
    plain = cohorts.read(path)[1].cohort
    spec = yaml.safe_load(path.read_text())
    spec["data"]["outcome"]["time"]["unit"] = "YEARS"
    path.write_text(yaml.safe_dump(spec))
    challenge, reading = cohorts.read(path)
    assert challenge.phases[0].accepts == ["container"]
    np.testing.assert_array_equal(reading.cohort.time, 12 * plain.time)
