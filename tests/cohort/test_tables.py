import io
import zipfile
from dataclasses import replace
from datetime import date, datetime
from unittest import mock

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from survarena_cohort.faults import InputError
from survarena_cohort.tables import Limits, Upload, column, csv_bytes, level_key, read_table, text

CLEAN = "id,size,site\n007,1.5,Côte\n7,1234.25,Oral cavity\nNA,-3,Lip\n"
EXPECTED = (["007", "7", "NA"], [1.5, 1234.25, -3], ["Côte", "Oral cavity", "Lip"])


def read(content, expected=("id", "size", "site"), **options):
    content = content.encode() if isinstance(content, str) else content
    return read_table(Upload("table", content), expected, **options)


def contents(table):
    faults = []
    sizes = list(table.column("size").numbers(faults))
    assert not faults
    return list(table.column("id").text), sizes, list(table.column("site").text)


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


ROWS = [["id", "size", "site"], *map(list, zip(*EXPECTED, strict=True))]
FRAME = pd.DataFrame(ROWS[1:], columns=ROWS[0])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CLEAN.replace("1234.25", '"1,234.25"').replace("-", "−"),
        CLEAN.replace("1234.25", "1\u00a0234.25"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("id,size,site", '"ID"," Size ","SITE"'),
        CLEAN.replace("\n7", "\n\n,,\n  \n# checked\n7"),
        'Export of 3 patients; "final", at last\n\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        workbook(Notes=[["Read me"]], Data=[["A title"], [], *ROWS]),
        FRAME.to_parquet(),
        FRAME.astype({"site": "category"}).set_index("id").to_parquet(),
    ],
    ids=lambda content: ascii(content[:30]),
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(content):
    assert contents(read(content)) == EXPECTED


def test_a_data_frame_may_have_its_ids_in_the_index():
    assert contents(read_table(FRAME.set_index("id"), ["id"])) == EXPECTED


@given(st.text(st.characters(categories=["L", "N", "Sm"]), min_size=1, max_size=12))
def test_utf_8_is_never_taken_for_another_encoding(word):
    assert list(read(f"id,site\n1,{word}\n").column("site").text) == [word]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8))
def test_numbers_survive_to_the_last_bit(values):
    rows = [f"{row};0.5;{value!r}" for row, value in enumerate(values)]
    points = "\n".join(["id;half;size", *rows])
    for content in (points, points.replace(".", ",")):
        assert list(read(content).column("size").numbers([])) == values


def column_of(*cells):
    return read("\n".join(["id;size", *(f"p;{cell}" for cell in cells)])).column("size")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "2.5"], [1.234, 2.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1.234", "7,5"], [1234, 7.5]),
        (["1e-3", "NA", ".", ""], [0.001, np.nan, np.nan, np.nan]),
    ],
)
def test_the_other_cells_settle_what_a_mark_means(cells, expected):
    np.testing.assert_array_equal(column_of(*cells).numbers(faults := []), expected)
    assert not faults


def test_a_workbooks_number_is_never_taken_for_thousands():
    table = read(workbook(Data=[["id", "size"], ["a", 1.234], ["b", 850]]))
    assert list(table.column("size").numbers([])) == [1.234, 850]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            ["1,234", "850"],
            "table, row 2, column 'size': '1,234' may have a decimal or a thousands",
        ),
        (["850", "3.193"], "row 3, column 'size': '3.193' may have a decimal or a thousands"),
        (["1", ">50"], "row 3, column 'size': '>50' is not a number"),
        (["inf"], "not a finite number"),
        (["1e999", "x"], "is not a number"),
    ],
)
def test_a_doubtful_number_is_a_fault(cells, message):
    column_of(*cells).numbers(faults := [])
    assert message in str(faults[0])


@pytest.mark.parametrize(
    "cells",
    [
        ["2021-03-04", "2021-03-31"],
        ["2021/03/04 13:00", "2021-03-31T23:30:00+05:00"],
        ["4/3/2021", "31/3/2021"],
        ["3/4/21", "3/31/21"],
        ["04.03.2021", "31.03.2021"],
        ["04MAR2021", "31MAR2021:00:00:00"],
        ["March 4, 2021", "31-Mar-21"],
        ["20210304", "20210331"],
    ],
)
def test_date_spellings(cells):
    days = column_of(*cells).dates(faults := [])
    assert (list(days), faults) == (
        [date(2021, 3, 4).toordinal(), date(2021, 3, 31).toordinal()],
        [],
    )


def test_a_workbooks_dates():
    table = read(workbook(Data=[["id", "size"], ["a", datetime.fromisoformat("2021-03-04")]]))
    assert list(table.column("size").dates([])) == [date(2021, 3, 4).toordinal()]


@pytest.mark.parametrize(
    ("cells", "order", "message"),
    [
        (["3/4/2021"], None, "day-first or month-first"),
        (["3/4/2021", "13/4/2021", "4/13/2021"], None, "day-first or month-first"),
        (["4/13/2021"], "day-first", "not a whole date"),
        (["March 2021"], None, "not a whole date"),
        (["44259"], None, "not a whole date"),
        (["2021-02-30"], None, "not a whole date"),
    ],
)
def test_a_doubtful_date_is_a_fault(cells, order, message):
    column_of(*cells).dates(faults := [], order)
    assert message in str(faults[0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("id,size\n", "no row below the header"),
        ("id,size\na,0,5\n", "row 2: it has 3 cells where the header has 2"),
        ("id,size,site\na,1,x\nb,2", "row 3: it has 2 cells"),
        ("id,sise\na,1\n", r"no column 'size' \(did you mean 'sise'\?\)"),
        ("id,size,size\na,1,2\n", "2 columns are named 'size'"),
        (b"\xd0\xcf\x11\xe0\x00\x00", "not CSV, TSV, xlsx or Parquet"),
        (b"PK\x03\x04broken", "cannot be read"),
        (b"PAR1broken", "cannot be read"),
        (workbook(A=ROWS, B=ROWS), "several sheets fit: it has 'A', 'B'"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_an_unusable_file_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content).column("size")


def test_a_parquet_column_of_raw_bytes_is_refused():
    table = pa.table({"id": pa.array([b"\xff\xfe"], pa.binary(2))})
    with pytest.raises(InputError, match="column 'id': it holds neither text"):
        assert read(table.to_pandas(types_mapper=pd.ArrowDtype).to_parquet()).column("id").text


def test_a_sheet_can_be_named():
    content = workbook(Old=[ROWS[0], ["x", 1, "y"]], New=ROWS)
    assert contents(read(content, sheet="new")) == EXPECTED


def swollen_workbook():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 2_000_000)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (lambda: "id\n" + "a\n" * 101, "100 rows"),
        (lambda: "id" + ",x" * 10 + "\n", "10 columns"),
        (lambda: "id\n" + "a" * 1_000_001, "1,000,000 bytes"),
        (swollen_workbook, "1,000,000 bytes"),
        (lambda: pd.DataFrame({"id": ["a" * 50_000] * 90}).to_parquet(), "1,000,000 bytes"),
        (lambda: pd.DataFrame({"id": [0] * 101}).to_parquet(), "100 rows"),
    ],
)
def test_limits_hold_for_what_a_file_expands_to(content, limit):
    with pytest.raises(InputError, match=f"over {limit}"):
        read(content(), limits=Limits(size=1_000_000, rows=100, columns=10))


def test_written_text_is_never_a_formula():
    frame = pd.DataFrame({"level": ["=1+1", "@SUM(A1)", "-", "2+", None], "value": [-1.5] * 5})
    lines = csv_bytes(frame).decode().splitlines()[1:]
    assert lines == ["'=1+1,-1.5", "'@SUM(A1),-1.5", "-,-1.5", "2+,-1.5", ",-1.5"]


def outcome(content):
    try:
        table = read(content, ["id"])
    except InputError as error:
        return str(error)
    cells = [[cell.strip() for cell in column.to_pylist()] for column in table.cells]
    return table.names, cells, list(table.rows), table.decimal


CELLS = ["", " ", "a", "0.5", '"x,y"', '"x""y"', '"x\r\ny"', 'x"y', '"x"y', ' "x"', '"', "#", "é"]


@settings(max_examples=400)
@given(
    st.sampled_from(["", "title\n", '"two\rlines",\n\n']),
    st.lists(st.lists(st.sampled_from(CELLS), min_size=2, max_size=2) | st.just([]), max_size=5),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
)
def test_arrow_reads_a_regular_file_as_pythons_reader_does(title, rows, end, ended):
    content = title + end.join(map(",".join, [["id", "size"], *rows])) + end * ended
    with mock.patch.object(text, "_regular", return_value=None):
        expected = outcome(content)
    assert outcome(content) == expected


def test_the_usual_file_never_meets_the_slow_readers():
    content = "A title\r\nid;size;site\r\n1;0,5;x\r\n;;\r\n2;.;y\r\n3;?;z\r\n"
    with mock.patch.object(text, "from_rows"), mock.patch.object(column, "read_numbers"):
        sizes = read(content).column("size").mended(["?"], {})
        np.testing.assert_array_equal(sizes.numbers([]), [0.5, np.nan, np.nan])
    assert list(sizes.rows) == [3, 5, 6]


NUMERALS = st.text("019.,-", max_size=6) | st.sampled_from(["NA", "n/a", "\uff19", "1e3"])


@settings(max_examples=300)
@given(st.lists(NUMERALS, min_size=1, max_size=4), st.sampled_from([None, ".", ","]))
def test_the_fast_paths_of_a_column_agree_with_its_rules(cells, mark):
    found = replace(column_of(*cells), decimal=mark)
    for value in [*cells, *map(level_key, cells)]:
        assert list(found.among([value])) == [level_key(c) == level_key(value) for c in cells]
    with mock.patch.object(column.Column, "_plain_numbers", return_value=None):
        expected = found.numbers(faults := [])
    np.testing.assert_array_equal(found.numbers(fast_faults := []), expected)
    assert fast_faults == faults


def test_a_parquet_footer_that_understates_the_size_is_not_believed():
    table = pa.table({"id": [f"{row}{'a' * 30_000}" for row in range(40)]})
    parquet.write_table(table, file := io.BytesIO(), compression="zstd", use_dictionary=False)
    size = parquet.read_metadata(file).row_group(0).total_byte_size

    def spelt(number):
        return bytes(2 * number >> shift & 127 | 128 * (shift < 21) for shift in (0, 7, 14, 21))

    forged = file.getvalue().replace(spelt(size), spelt(1))
    assert parquet.read_metadata(io.BytesIO(forged)).row_group(0).total_byte_size == 1
    with mock.patch.object(parquet.ParquetFile, "read"), pytest.raises(InputError, match="over"):
        read(forged, limits=Limits(size=1_000_000))
