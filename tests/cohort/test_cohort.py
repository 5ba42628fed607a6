"""What the `data` and `split` blocks can say."""

import numpy as np
import pandas as pd
import pytest

from survarena_cohort.cohort import Cohort
from survarena_cohort.faults import InputError
from tests import cohorts

OUTCOME = cohorts.definition()["data"]["outcome"]
RANDOM = {"random": {"test": 0.3, "validation": 0.2}}


@pytest.fixture
def frame():
    return cohorts.table(30).assign(part=["train", "test"] * 15)


@pytest.fixture
def read(tmp_path):
    def read(frame, seed="seed", **changes):
        return cohorts.read(cohorts.write(tmp_path, frame, **changes), seed)[1]

    return read


def test_only_listed_features_are_kept_and_they_survive_storage(read, frame):
    frame.loc[3, ["age", "stage"]] = None
    cohort = Cohort.from_bytes(read(frame).cohort.to_bytes())
    pd.testing.assert_frame_equal(cohort.features, frame[["age", "stage", "sex"]])
    assert list(cohort.time) == list(frame["months"])
    assert list(cohort.event) == list(frame["status"] == "Dead")


@pytest.mark.parametrize(("unit", "value"), [("days", 730.5), ("years", 2), ("weeks", 730.5 / 7)])
def test_time_becomes_months(read, frame, unit, value):
    data = {"outcome": OUTCOME | {"time": {"column": "months", "unit": unit}}}
    assert set(read(frame.assign(months=value), data=data).cohort.time) == {24}


def test_time_from_dates_with_its_own_column_for_the_dead(read, frame):
    dead = frame["status"] == "Dead"
    frame = frame.assign(
        start="31/01/2020", seen="2020-03-01", died=np.where(dead, "31 Jan 2021", "")
    )
    time = {"start": "start", "end": "seen", "if_event": "died"}
    cohort = read(frame, data={"outcome": OUTCOME | {"time": time}}).cohort
    np.testing.assert_allclose(cohort.time, np.where(dead, 366, 30) * 12 / 365.25)


def test_tables_are_stacked_and_joined(read, frame, tmp_path):
    frame[10:].to_excel(tmp_path / "more.xlsx", sheet_name="Patients", index=False)
    volumes = pd.DataFrame({"Patient": frame["mrn"], "ml": np.arange(30.0)})[:0:-1]
    volumes.to_csv(tmp_path / "volumes.tsv", sep="\t", index=False)
    data = {
        "table": ["cohort.csv", {"table": "more.xlsx", "sheet": "Patients"}],
        "join": [{"table": "volumes.tsv", "id": "Patient"}],
        "features": {"age": {"column": "age"}, "volume": {"column": "ml"}},
    }
    reading = read(frame[:10], data=data)
    assert list(reading.cohort.features["age"]) == list(frame["age"])
    np.testing.assert_array_equal(reading.cohort.features["volume"], [np.nan, *range(1, 30)])
    assert "1 patients have no row in" in reading.warnings[0]

    frame.assign(age=["old" if row == 12 else 1 for row in range(30)])[10:].to_excel(
        tmp_path / "more.xlsx", sheet_name="Patients", index=False
    )
    with pytest.raises(InputError, match=r"more.xlsx, row 4, column 'age': 'old' is not a number"):
        read(frame[:10], data=data)


def test_each_inclusion_rule_reports_what_it_removed(read, frame):
    frame = frame.assign(n=range(30), kind=["lung"] * 3 + [" ORAL"] * 26 + [""])
    frame.loc[0, "status"] = "nonsense in a row that is left out"
    rules = [
        {"column": "kind", "present": True},
        {"column": "kind", "in": ["Oral"]},
        {"column": "n", "min": 5, "max": 27, "not_in": [9]},
    ]
    reading = read(frame, data={"include": rules})
    assert [rows for _, rows in reading.left_out] == [1, 3, 4, 0]
    assert len(reading.cohort.ids) == 22


def test_the_last_of_a_patients_rows_is_kept_whatever_their_order(read, frame):
    earlier = frame.assign(months=frame["months"] / 2, status="Alive")
    rows = pd.concat([frame, earlier]).sample(frac=1, random_state=0)
    cohort = read(rows, data={"several_rows": {"keep": "last", "by": "months"}}).cohort
    assert list(cohort.event) == list(frame["status"] == "Dead")
    with pytest.raises(InputError, match="is repeated"):
        read(rows)
    with pytest.raises(InputError, match="no row is the last"):
        read(pd.concat([frame, frame[:1]]), data={"several_rows": {"keep": "last", "by": "months"}})


def test_marks_replacements_and_levels(read, frame):
    frame["smoke"] = [">50", "na", "[Not Available]", "2,5"] + ["10"] * 26
    frame["site"] = ["nasal cavity ", "Nasal Cavity", "Nasal Cavity", "none", "NA", "?"] + [
        "x"
    ] * 24
    frame["t"] = ["1.0", "2", "T3"] * 10
    features = {
        "smoke": {"column": "smoke", "type": "number", "replace": {">50": 50}},
        "site": {"column": "site", "missing": ["?"]},
        "t": {"column": "t", "levels": {"low": [1, 2], "high": ["t3"]}},
    }
    found = read(frame, data={"missing": ["[not available]"], "features": features}).cohort.features
    np.testing.assert_array_equal(found["smoke"][:4], [50, np.nan, np.nan, 2.5])
    assert list(found["site"][:6]) == [*["Nasal Cavity"] * 3, "none", None, None]
    assert list(found["t"][:3]) == ["low", "low", "high"]


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("status", "Lost", "row 7, column 'status': 'Lost' means neither the event"),
        ("status", "", "row 7, column 'status': the outcome is blank"),
        ("months", "", "row 7, column 'months': the outcome is blank"),
        ("months", "-1", "'-1' lies before the time origin"),
        ("mrn", "MRN-00000", "row 7, column 'mrn': 'MRN-00000' is repeated"),
        ("mrn", "", "the id is blank"),
        ("sex", "X", "row 7, column 'sex': 'X' is in no level"),
        ("age", "old", "row 7, column 'age': 'old' is not a number"),
    ],
)
def test_a_bad_cell_is_refused_by_row_and_column(read, frame, column, value, message):
    frame = frame.astype(str)
    frame.loc[5, column] = value
    features = {"age": {"column": "age"}, "sex": {"column": "sex", "levels": ["F", "M"]}}
    with pytest.raises(InputError, match=message):
        read(frame, data={"features": features})


def test_numbers_with_units_do_not_quietly_become_levels(read, frame):
    with pytest.raises(InputError, match="'70 Gy' is not a number"):
        read(frame.assign(age="70 Gy"))


def test_blank_outcomes_are_dropped_on_request(read, frame):
    frame.loc[[2, 5], "months"] = None
    reading = read(frame, data={"outcome": OUTCOME | {"blank": "drop"}})
    assert (len(reading.cohort.ids), reading.left_out[-1]) == (28, ("blank outcome", 2))


def test_a_split_by_date(read, frame):
    frame["seen"] = pd.date_range("2020-01-01", periods=30).strftime("%d/%m/%Y")
    split = {"date": "seen", "validation_from": "2020-01-11", "test_from": "2020-01-26"}
    expected = ["train"] * 10 + ["validation"] * 15 + ["test"] * 5
    assert list(read(frame, split=split).cohort.split) == expected


def test_a_random_split_is_stratified_and_depends_on_the_seed_alone(read):
    frame = cohorts.table(1000)
    cohort = read(frame, split=RANDOM).cohort
    shares = pd.crosstab(cohort.event, cohort.split, normalize="index")
    np.testing.assert_allclose(
        shares[["train", "validation", "test"]], [[0.5, 0.2, 0.3]] * 2, atol=0.003
    )
    assert list(read(frame[::-1], split=RANDOM).cohort.split) == list(cohort.split)
    assert list(read(frame, "other", split=RANDOM).cohort.split) != list(cohort.split)
    assert list(read(frame, "other", split=RANDOM | {"seed": "seed"}).cohort.split) == list(
        cohort.split
    )


def test_a_group_stays_within_one_split(read):
    frame = cohorts.table(300).assign(person=np.arange(300) // 3)
    reading = read(frame, split=RANDOM, data={"group": "person"})
    assert pd.Series(reading.cohort.split).groupby(frame["person"]).nunique().max() == 1
    assert "too narrow" in reading.warnings[0]
    with pytest.raises(InputError, match="lies in two splits"):
        read(frame, data={"group": "person"})


def real(table, id, time, unit, event, feature, **more):
    outcome = {
        "time": {"column": time, "unit": unit},
        "event": {"column": event, "occurred": 1, "censored": 0},
    }
    features = {"x": {"column": feature, "type": "number"}}
    return {"table": table, "id": id, "outcome": outcome, "features": features, **more}


LAST = {"several_rows": {"keep": "last", "by": "time1"}}
MDACC = "TCIA code", "Survival (months)", "months", "Overall Survival Censor", "Age"


@pytest.mark.parametrize(
    ("data", "patients", "deaths"),
    [
        (real("ffcd/colorectal.csv", "id", "time1", "years", "state", "who.PS", **LAST), 150, 121),
        (
            real("hn1/maastro_with_volume_decimal_comma.csv", "id", "d_days", "days", "d", "vol"),
            137,
            74,
        ),
        (real("mdacc/hnscc_atlas_215.csv", *MDACC), 215, 77),
    ],
    ids=["ffcd", "hn1", "mdacc"],
)
def test_real_tables_give_their_published_counts(read, shared, data, patients, deaths):
    data = data | {"table": str(shared / "data" / data["table"])}
    cohort = read(None, data=data, split=RANDOM).cohort
    assert (len(cohort.ids), cohort.event.sum()) == (patients, deaths)
