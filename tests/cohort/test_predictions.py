import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from survarena_cohort.faults import InputError
from survarena_cohort.outcomes import read_outcomes
from survarena_cohort.predictions import against_baselines, packed, read_predictions, unpacked
from survarena_cohort.tables import Upload

IDS = np.array(["007", "7", "NA"], dtype=object)
GOOD = "id,binary,risk,survival_1,survival_2\nNA,.3,3,.8,.7\n007,.1,1,1.0000005,.9\n7,.2,2,.9,.8\n"


def read(text, horizon=2):
    return read_predictions(Upload("p.csv", text.encode()), "entry", IDS, horizon)


def test_rows_are_joined_by_id_and_007_7_and_na_are_three_patients():
    entry = unpacked(packed(read(GOOD)), "entry")
    assert (list(entry.binary), list(entry.risk)) == ([0.1, 0.2, 0.3], [1, 2, 3])
    assert entry.curves.tolist() == [[1, 1.0000005, 0.9], [1, 0.9, 0.8], [1, 0.8, 0.7]]
    assert read(GOOD).notices == ()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("7,.2,2,.9,.8\n", "", "p.csv, column 'id': there is no row for '7'"),
        ("NA,", "8,", "row 2, column 'id': '8' is not one of the patients"),
        ("\n7,", "\n007,", "row 4, column 'id': '007' is repeated"),
        (".2,2", ",2", "row 4, column 'binary': the value is blank"),
        (".2,2", ".2,", "row 4, column 'risk': the value is blank"),
        (".2,2", ".2,inf", "row 4, column 'risk': 'inf' is not a finite number"),
        (".2,2", "NaN,2", "row 4, column 'binary': the value is blank"),
        (".2,2", "1.2,2", "row 4, column 'binary': '1.2' is not a probability"),
        (".9,.8", ".9,.95", "row 4, column 'survival_2': the curve rises to '.95'"),
        (".9,.8", ".9,", "row 4, column 'survival_2': the value is blank"),
        ("binary", "probability", "there is no column 'binary'"),
    ],
)
def test_a_fault_names_its_row_and_column(old, new, message):
    with pytest.raises(InputError) as refusal:
        read(GOOD.replace(old, new))
    assert message in str(refusal.value)


def test_all_faults_are_listed_at_once():
    with pytest.raises(InputError) as refusal:
        read("id,binary\n007,2\n7,\n9,.5\n")
    assert [fault.row for fault in refusal.value.faults] == [4, None, 3, 2]


@given(
    st.integers(0, len(GOOD)), st.integers(0, 6), st.text('0.,;"\n\r\t-e#Ni\ufeff\0', max_size=4)
)
def test_a_damaged_file_is_refused_or_read_whole(start, length, text):
    try:
        entry = read(GOOD[:start] + text + GOOD[start + length :])
    except InputError:
        return
    assert entry.binary.shape == (3,) and np.isfinite([entry.binary, entry.risk]).all()


@pytest.mark.parametrize(
    ("columns", "horizon", "expected"),
    [(3, 2, [0.9, 0.8, 0.7]), (3, 3, [0.9, 0.8, 0.7, 0.7]), (3, 4, None), (3, 1, None)],
)
def test_radcure_curves_are_months_only_if_they_run_to_the_horizon(columns, horizon, expected):
    header = "Study ID,binary,survival_event," + ",".join(
        f"survival_time_{i}" for i in range(columns)
    )
    entry = read(
        "\n".join([header, *(f"{i},.{n},{n},.9,.8,.7" for n, i in enumerate(IDS))]), horizon
    )
    assert list(entry.risk) == [0, 1, 2]
    assert (entry.curves is None or list(entry.curves[0])) == (expected or True)
    assert bool(entry.notices) == (expected is None)


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("id,binary\n007,.1\n7,.2\nNA,.3", "binary stands in"),
        ("id,binary,risk\n007,.1,3\n7,.2,2\nNA,.3,1", "run against each other"),
        ("id,binary,risk\n007,0,1\n7,1,2\nNA,1,3", "only two values"),
        ("id,binary,risk,note\n007,.1,1,a\n7,.2,2,b\nNA,.3,3,c", "not used: 'note'"),
        ("id,binary,risk,survival_2\n007,.1,1,1\n7,.2,2,1\nNA,.3,3,1", "they lack 'survival_1'"),
    ],
)
def test_what_looks_wrong_gets_a_notice(text, notice):
    [found] = read(text).notices
    assert notice in found


def test_survival_sent_in_place_of_risk_gets_a_notice_and_is_not_changed():
    flipped = read("id,binary\n007,.9\n7,.8\nNA,.7")
    assert "runs against the baselines" in against_baselines(flipped, [read(GOOD)])[0]
    assert against_baselines(read(GOOD), [read(GOOD)]) == []
    assert list(flipped.binary) == [0.9, 0.8, 0.7]


@pytest.mark.parametrize(
    "events", [(1, 0), (1.0, 0.0), (True, False), ("Dead", "alive"), ("yes", "No")]
)
def test_events_as_people_write_them(events):
    frame = pd.DataFrame({"id": ["b", "a"], "time": [3, 5], "event": events})
    for source in (frame, Upload("o.csv", frame.to_csv().encode())):
        outcomes, _ = read_outcomes(source)
        assert (list(outcomes.time), list(outcomes.event)) == ([5, 3], [False, True])


def test_events_coded_1_and_2_are_refused():
    with pytest.raises(InputError, match="row 2, column 'event': '2' means neither"):
        read_outcomes(pd.DataFrame({"id": ["a", "b"], "time": [3, 5], "event": [1, 2]}))
