"""Input past each stated limit is refused by a real command, under a cap on memory and time."""

import gzip
import resource
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.processes import run

# Seconds of processor time, the start-up included; and bytes that the process may allocate.
SECONDS, MEMORY = 20, 2 * 2**30


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


def sparse(path):
    with path.open("wb") as file:
        file.truncate(2**40)


def bomb(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w", force_zip64=True) as member,
    ):
        for _ in range(1100):
            member.write(bytes(2**20))


def repeated(path):
    column = pa.DictionaryArray.from_arrays(np.zeros(10**6, np.int32), ["x" * 10**5])
    parquet.write_table(pa.table({"id": column}), path)


def text(content):
    return lambda path: path.write_text(content())


def image(path):
    header = "NRRD0004\ntype: uchar\ndimension: 3\nsizes: 9000 9000 9000\nencoding: gzip\n\n"
    path.write_bytes(header.encode() + gzip.compress(bytes(1000)))


def laughs():
    levels = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 15))
    return "\n".join(["a0: &a0 x", *levels])


SCORE, CHECK = "score {0} {0}", "challenge check {0}"
CASES = {
    "file size": (SCORE, "a.csv", sparse, "1,073,741,824 bytes"),
    "rows": (
        SCORE,
        "a.csv",
        text(lambda: "id,time,event\n" + "1,1,1\n" * 20_000_000),
        "1,100,000 rows",
    ),
    "columns": (
        SCORE,
        "a.csv",
        text(lambda: "id,time,event" + ",x" * 10**6 + "\n1"),
        "20,000 columns",
    ),
    "workbook expansion": (SCORE, "a.xlsx", bomb, "1,073,741,824 bytes"),
    "Parquet expansion": (SCORE, "a.parquet", repeated, "1,073,741,824 bytes"),
    "export expansion": ("verify {0}", "a.zip", bomb, "unpacks to more"),
    "YAML size": (CHECK, "a.yaml", sparse, "1,048,576 bytes"),
    "YAML nesting": (CHECK, "a.yaml", text(lambda: "a: " + "[" * 500_000), "nesting"),
    "YAML aliases": (CHECK, "a.yaml", text(laughs), "200,000 values"),
    "YAML loop": (CHECK, "a.yaml", text(lambda: "a: &a [*a]"), "20 levels"),
    "voxels": ("radiomics {0} {0}", "a.nrrd", image, "1,073,741,824 voxels"),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_quickly_and_in_little_memory(case, tmp_path):
    command, name, write, message = CASES[case]
    write(tmp_path / name)
    done = run(*command.format(name).split(), cwd=tmp_path, ok=False, preexec_fn=capped)
    (tmp_path / name).unlink()
    assert done.returncode == 1 and message in done.stderr
