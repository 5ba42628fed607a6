"""xlsx workbooks."""

import io
import warnings
import zipfile

from survarena_cohort.faults import Fault, InputError, listed, quoted
from survarena_cohort.tables.column import name_key
from survarena_cohort.tables.rows import Rows, from_rows, header_in
from survarena_cohort.tables.sources import Limits, Upload
from survarena_cohort.tables.table import Table


def from_workbook(upload: Upload, keys: set[str], sheet: str | None, limits: Limits) -> Table:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(upload.content)) as archive:
        limits.check(upload.name, size=sum(part.file_size for part in archive.infolist()))

    def rows_of(name: str) -> Rows:
        book[name].reset_dimensions()  # some programs record them wrongly
        return lambda: (list(map(_cell_text, row)) for row in book[name].values)

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, not values
        book = openpyxl.load_workbook(io.BytesIO(upload.content), read_only=True, data_only=True)
        names = [page.title for page in book.worksheets]
        if sheet is None:
            fits = {name: header_in(rows_of(name)(), keys)[0][0] for name in names}
            chosen = [name for name in names if fits[name] == max(fits.values())]
            chosen = chosen if any(fits.values()) else chosen[:1]
        else:
            chosen = [name for name in names if name_key(name) == name_key(sheet)]
        if len(chosen) != 1:
            problem = "several sheets fit" if chosen else f"there is no sheet {quoted(sheet)}"
            mend = "keep one, or in a challenge file name it with `sheet`"
            raise InputError(Fault(f"{problem}: it has {listed(names)}; {mend}", upload.name))
        return from_rows(upload.name, rows_of(chosen[0]), keys, limits, ragged=True)


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        # A stored 1.234 gains a zero, so that nobody can take its point for a thousands mark.
        text = repr(value).removesuffix(".0")
        return text + "0" if text[-4:-3] == "." and text[-3:].isdigit() and value >= 1 else text
    return "" if value is None else str(value)
