"""Which rows of the stacked and joined tables are the cohort, and why the others are not."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from survarena_cohort.data_block import DataBlock, Part, Rule, SeveralRows
from survarena_cohort.faults import Fault, InputError, quoted, refuse_any
from survarena_cohort.outcomes import id_faults
from survarena_cohort.tables import Column, Table, Upload, read_table
from survarena_scoring.entry import Flags, Floats, Indices


class Selection:
    """The rows kept so far. Cells of rows that were left out are never judged."""

    def __init__(
        self, data: DataBlock, uploads: Mapping[str, Upload], also: Collection[str] = ()
    ) -> None:
        self.data = data
        self.left_out: list[tuple[str, int]] = []
        self._uploads, self._expected = uploads, [*data.columns, *also]
        self._tables = [self.read(part, part.sheet or data.sheet, data.id) for part in data.table]
        self._ids = Column.stack([table.column(data.id) for table in self._tables])
        self.rows_read = len(self._ids)
        self._kept: Indices = np.arange(self.rows_read)
        self._joins = [self._join(join, join.id or data.id) for join in data.join]
        if data.several_rows:
            self._keep_last(data.several_rows)
        for rule in data.include:
            self._include(rule)

    @property
    def ids(self) -> Column:
        return self._ids.take(self._kept)

    def column(self, name: str) -> Column:
        """As the table has it. The main table is searched first, then each joined one."""
        if name not in self._tables[0]:
            for table, positions in self._joins:
                if name in table:
                    return table.column(name).take(positions[self._kept])
        return Column.stack([table.column(name) for table in self._tables]).take(self._kept)

    def known(self, name: str) -> Column:
        """With the marks under `data.missing` blanked."""
        return self.column(name).mended(self.data.missing, {})

    def dates(self, name: str, faults: list[Fault]) -> Floats:
        return self.known(name).dates(faults, self.data.date_order)

    def keep(self, rows: Flags, reason: str) -> None:
        self._kept = self._kept[rows]
        self.left_out.append((reason, int((~rows).sum())))
        if not len(self._kept):
            raise InputError(Fault(f"no patient is left after: {reason}", self._tables[0].file))

    def unjoined(self) -> list[str]:
        counts = ((table.file, (rows[self._kept] < 0).sum()) for table, rows in self._joins)
        return [f"{count:,} patients have no row in {file}" for file, count in counts if count]

    def read(self, part: Part, sheet: str | None, *columns: str) -> Table:
        if part.table not in self._uploads:
            raise InputError(Fault("the challenge file names it, but it was not sent", part.table))
        table = read_table(self._uploads[part.table], [*columns, *self._expected], sheet)
        table.decimal = self.data.decimal or table.decimal
        return table

    def _join(self, part: Part, id_column: str) -> tuple[Table, Indices]:
        table = self.read(part, part.sheet, id_column)
        ids = table.column(id_column)
        refuse_any(id_faults(ids))
        positions = pd.Index(ids.text).get_indexer(pd.Index(self._ids.text))
        if (positions < 0).all():
            message = f"none of its ids, such as {quoted(ids.text[0])}, is in the main table"
            raise InputError(Fault(message, table.file))
        return table, positions

    def _keep_last(self, rule: SeveralRows) -> None:
        column, ids = self.known(rule.by), self.ids
        as_numbers: list[Fault] = []
        as_dates: list[Fault] = []
        order = column.numbers(as_numbers)
        if as_numbers:
            order = self.dates(rule.by, as_dates)
        refuse_any(min(as_numbers, as_dates, key=len))
        by_patient = pd.Series(order).groupby(ids.text)
        only = by_patient.transform("size").to_numpy() == 1
        last = only | (order == by_patient.transform("max").to_numpy())
        tied = last & pd.DataFrame({"id": ids.text, "last": last}).duplicated().to_numpy()
        refuse_any(
            ids.faults(ids.text == "", "the id is blank")
            + column.faults(np.isnan(order) & ~only, "blank, so the rows cannot be put in order")
            + column.faults(tied, "{} stands twice for one patient, so no row is the last")
        )
        self.keep(last, "earlier rows of a patient")

    def _include(self, rule: Rule) -> None:
        column = self.known(rule.column)
        keep = np.ones(len(column), dtype=bool)
        if rule.among is not None:
            keep &= column.among(rule.among)
        if rule.not_in is not None:
            keep &= ~self.column(rule.column).among(rule.not_in)
        if rule.present is not None:
            keep &= column.among(["", "NA"]) != rule.present
        if rule.min is not None or rule.max is not None:
            faults: list[Fault] = []
            values = column.numbers(faults)
            refuse_any(faults)
            keep &= values >= (-np.inf if rule.min is None else rule.min)
            keep &= values <= (np.inf if rule.max is None else rule.max)
        conditions = rule.model_dump(by_alias=True, exclude_none=True, exclude={"column"})
        words = ", ".join(f"{key} {value}" for key, value in conditions.items())
        self.keep(keep, f"failed the rule on {rule.column}: {words}")
