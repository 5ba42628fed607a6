"""A table's columns, found by name."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from survarena_cohort.faults import Fault, InputError, listed, quoted, suggestion
from survarena_cohort.tables.column import Column, name_key
from survarena_cohort.tables.numbers import Decimal
from survarena_scoring.entry import Indices


class Table:
    def __init__(
        self,
        file: str,
        names: Sequence[str],
        cells: Sequence[pa.Array],
        rows: Indices,
        decimal: Decimal | None = None,
    ) -> None:
        if not len(rows):
            raise InputError(Fault("there is no row below the header", file))
        self.file, self.cells, self.rows, self.decimal = file, cells, rows, decimal
        self.names = [name.strip() for name in names]
        self._files = np.broadcast_to(np.array(file, dtype=object), len(rows))
        self._positions: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(self.names):
            self._positions[name_key(name)].append(position)

    def __contains__(self, name: str) -> bool:
        return name_key(name) in self._positions

    def find(self, *names: str) -> Column | None:
        """The column with the first of `names` that the table has."""
        for name in filter(self.__contains__, names):
            alike = self._positions[name_key(name)]
            found = [place for place in alike if self.names[place] == name.strip()] or alike
            if len(found) > 1:
                message = f"{len(found)} columns are named {quoted(name)}; keep or rename one"
                raise InputError(Fault(message, self.file))
            name, cells = self.names[found[0]], self.cells[found[0]]
            return Column(name, cells, self._files, self.rows, self.decimal)
        return None

    def column(self, *names: str) -> Column:
        found = self.find(*names)
        if found is None:
            message = f"there is no column {quoted(names[0])}{suggestion(names[0], self.names)}"
            raise InputError(Fault(f"{message}; the header has {listed(self.names, 8)}", self.file))
        return found
