"""What a table can come from, and how large it may be."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from survarena_cohort.faults import Fault, InputError


@dataclass(frozen=True)
class Upload:
    """A file's bytes, with the name to call it by in messages."""

    name: str
    content: bytes


Source = str | os.PathLike[str] | Upload | pd.DataFrame


@dataclass(frozen=True)
class Limits:
    """`size` holds for a file, and for what it expands to."""

    size: int = 2**30
    rows: int = 1_100_000  # a whole worksheet, since blank rows count
    columns: int = 20_000
    cells: int = 100_000_000

    def check(self, file: str, **found: int) -> None:
        for what, amount in found.items():
            if amount > (most := getattr(self, what)):
                unit = "bytes" if what == "size" else what
                raise InputError(Fault(f"the table has over {most:,} {unit}, the limit", file))


def load_file(path: str | os.PathLike[str], most_bytes: int = Limits.size) -> Upload:
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            content = b"" if size > most_bytes else file.read(size or most_bytes + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(Fault(f"cannot be read: {reason}", str(path))) from None
    if max(size, len(content)) > most_bytes:
        raise InputError(Fault(f"the file has over {most_bytes:,} bytes, the limit", str(path)))
    return Upload(str(path), content)
