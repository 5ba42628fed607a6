"""`site init`: a cohort file to fill in. It guesses columns by name, and never a meaning."""

import json
import os
from pathlib import Path

from survarena_cohort.data_block import VOLUME
from survarena_cohort.external.brief import Brief, Expected
from survarena_cohort.tables import Table, level_key, name_key, read_table

VALUES_SHOWN = 25


def _text(value: object) -> str:
    """JSON is YAML, and quotes whatever needs it."""
    return json.dumps(value, ensure_ascii=not str(value).isprintable())


def _guess(table: Table | None, name: str) -> str | None:
    """The one column that is called so, or else the one that has the name as a word."""
    key, columns = name_key(name), table.names if table else []
    same = [c for c in columns if name_key(c).replace(" ", "") == key.replace(" ", "")]
    found = same or [column for column in columns if f" {key} " in f" {name_key(column)} "]
    found = found or [column for column in columns if key == "id" == name_key(column)[-2:]]
    return found[0] if len(found) == 1 else None


def _feature(name: str, expected: Expected, table: Table | None) -> list[str]:
    column = _guess(table, name)
    about = f"  # {_text(expected.description)}" if expected.description else ""
    lines = [f"    {_text(name)}:{about}", f"      column: {_text(column) if column else ''}"]
    if expected.quantiles:
        low, *_, high = expected.quantiles
        unit = f" in {_text(expected.unit)}" if expected.unit else ""
        return [
            *lines,
            f"      unit:  # yours; training values{unit} are mostly {low:g} to {high:g}",
        ]
    values = sorted(set(table.column(column).text) - {""}) if table and column else []
    if len(values) > VALUES_SHOWN:
        lines.append(
            "      # For numbers, give `bands` in place of `levels`: {low: 20, high: rest}"
        )
    lines.append("      levels:  # your values for each of the challenge's levels")
    for level in sorted(expected.levels or []):
        own = [value for value in values if level_key(value) == level_key(level)]
        values = [value for value in values if value not in own]
        lines.append(f"        {_text(level)}: {_text(own)}")
    left = f"; still to place: {_text(values[:VALUES_SHOWN])}" if values else ""
    return [*lines, f"      missing: []  # your values for not known{left}"]


def draft(brief: Brief, source: Path | None, target: Path) -> str:
    table = read_table(source, ["id", *brief.features]) if source else None
    place, id = source and os.path.relpath(source, target.parent), _guess(table, "id")
    lines = [
        "# Fill in each blank, then run `survarena site check` on this file.",
        *([f"# Your columns: {_text(table.names[:200])}"] if table else []),
        f"challenge: {_text(brief.challenge)}",
        f"endpoint:  # your event, in words; the challenge's is {_text(brief.endpoint)}",
        f"origin:  # when your time starts; the challenge's is {_text(brief.origin)}",
        "absent: []  # features that you do not have; remove them below",
    ]
    times = [
        "time: {column: , unit: }  # days, weeks, months or years; or the dates {start: , end: }",
        "event: {column: , occurred: [], censored: []}",
    ]
    if brief.post_progression:
        lines += ["post_progression:", *(f"  {line}" for line in times)]
    lines += [
        "data:",
        f"  table: {_text(place) if place else ''}",
        f"  id: {_text(id) if id else ''}",
    ]
    lines += ["  outcome:", *(f"    {line}" for line in times)]
    if brief.tumour_sizes:
        lines += ["  tumour_sizes:", "    table:  # a row for each scan"]
        lines += ["    time: {column: , unit: }", "    size: {column: , unit: }  # mm or cm"]
    if brief.images:
        lines += ["  images:", "    image:  # such as ct/{id}.nii.gz", "    mask:"]
    lines.append("  features:")
    for name, expected in brief.features.items():
        lines += [] if brief.images and name == VOLUME else _feature(name, expected, table)
    return "\n".join(line.rstrip() for line in lines) + "\n"
