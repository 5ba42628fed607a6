"""From a table's column to a feature: numbers with NaN, or levels with None."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from survarena_cohort.data_block import Feature
from survarena_cohort.faults import Fault, listed
from survarena_cohort.tables import Column, level_key
from survarena_cohort.tables.column import GAPS

# A column is one of numbers with a few stray words, rather than of levels, above this share.
MOSTLY_NUMBERS = 0.8
MISSING = "(missing)"
_NUMBER_AND_UNIT = re.compile(r"-?\d+([.,]\d+)?(\s\D{1,8}|%)?")


def read_levels(column: Column, feature: Feature, faults: list[Fault]) -> NDArray[np.object_]:
    level_of: dict[str, str | None] = {"": None, "na": None}
    if feature.levels is None:
        # The commonest spelling names each level.
        spellings = Counter(column.text)
        for text in sorted(spellings, key=lambda text: (-spellings[text], text)):
            key = level_key(text)
            level_of.setdefault(key, key if key.isdigit() else unicodedata.normalize("NFC", text))
    else:
        for level, values in feature.levels.items():
            level_of |= dict.fromkeys(map(level_key, values), level)
        stray = ~column.among(level_of)
        first = np.zeros(len(column), dtype=bool)
        first[np.unique(column.keys, return_index=True)[1]] = True
        known = listed(sorted(feature.levels), 20)
        message = "{} is in no level; add it under `levels` or `missing`. The levels are " + known
        faults += column.faults(stray & first, message)
    return np.array([level_of.get(key) for key in column.keys], dtype=object)


def read_feature(
    column: Column, feature: Feature, missing: Collection[str], faults: list[Fault]
) -> NDArray[Any]:
    # A value that the feature gives a meaning keeps it, whatever `data.missing` says.
    meant = [*feature.replace, *(v for values in (feature.levels or {}).values() for v in values)]
    marks = {level_key(mark) for mark in missing} - {level_key(value) for value in meant}
    column = column.mended([*marks, *feature.missing], feature.replace)
    if feature.bands:
        values = column.numbers(faults) * (feature.scale or 1)
        faults += column.faults(values > feature.band_tops[-1], "{} lies above the last band")
        names = np.array([*feature.bands, None], dtype=object)  # a gap sorts last
        return names[np.searchsorted(feature.band_tops, values)]
    if feature.type == "category" or feature.levels is not None:
        return read_levels(column, feature, faults)
    unread: list[Fault] = []
    values = column.numbers(unread)
    if unread and feature.type is None and feature.scale is None:
        filled = column.text[~column.among(GAPS)]
        numeric = sum(bool(_NUMBER_AND_UNIT.fullmatch(text)) for text in filled)
        if max(numeric, np.isfinite(values).sum()) < MOSTLY_NUMBERS * len(filled):
            return read_levels(column, feature, faults)
    if unread:
        mend = "list such values under `missing` or `replace`, or set `type: category`"
        faults += [*unread, Fault(mend, unread[0].file, column=unread[0].column)]
    return values * (feature.scale or 1)


def subgroup_labels(levels: NDArray[np.object_]) -> NDArray[np.str_]:
    """Patients whose level is not known form a subgroup too."""
    return np.array([MISSING if level is None else level for level in levels], dtype=str)
