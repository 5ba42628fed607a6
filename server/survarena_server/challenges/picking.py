"""From an uploaded table and the columns picked in a browser to a challenge file."""

import re
from collections.abc import Mapping
from datetime import datetime
from zoneinfo import ZoneInfo

from survarena_cohort.faults import InputError
from survarena_cohort.tables import Upload, name_key, read_table
from survarena_cohort.yaml_file import yaml_text
from survarena_server.challenges.release import DEFINITION
from survarena_server.columns import Json
from survarena_server.fields import in_zone

# A column with more values than this is no event or split column.
FEW_VALUES = 12

Answers = Mapping[str, str]


def columns_of(upload: Upload, sheet: str | None) -> list[Json]:
    """With the name that each would have as a feature, and its values if they are few."""
    table, found, taken = read_table(upload, [], sheet), [], {"id", "time", "event"}
    for name in dict.fromkeys(filter(None, table.names)):
        cells = table.column(name).trimmed
        distinct = [text for text in cells.unique()[: FEW_VALUES + 2].to_pylist() if text]
        feature = re.sub(r"^(?=\d|$)", "x", re.sub(r"\W+", "_", name.lower()).strip("_"))[:100]
        while name_key(feature) in taken:
            feature += "_2"
        taken.add(name_key(feature))
        few = len(distinct) <= FEW_VALUES and max(map(len, distinct), default=0) <= 100
        found.append(
            {"name": name, "feature": feature, "values": sorted(distinct) if few else None}
        )
    return found


class _Form:
    """Its fields name columns and values by their positions."""

    def __init__(self, answers: Answers, columns: list[Json]) -> None:
        self.answers, self.columns = answers, columns

    def __getitem__(self, key: str) -> str | None:
        return self.answers.get(key, "").strip() or None

    def position(self, key: str, what: str) -> int:
        text = self[key] or ""
        if not (re.fullmatch("[0-9]{1,6}", text) and int(text) < len(self.columns)):
            raise InputError(f"choose the column that holds {what}")
        return int(text)

    def column(self, key: str, what: str) -> str:
        return str(self.columns[self.position(key, what)]["name"])

    def values(self, key: str, meaning: str) -> list[str]:
        at = self.position(key, f"the {key}")
        values = enumerate(self.columns[at]["values"] or [])
        return [value for place, value in values if self[f"{key}-{at}-{place}"] == meaning]

    def moment(self, key: str) -> str | None:
        try:
            zone, text = ZoneInfo(self["zone"] or "UTC"), self[key]
            return text and in_zone(datetime.fromisoformat(text), zone).isoformat()
        except (ValueError, LookupError, OSError):
            raise InputError("a date or its time zone cannot be read") from None


def _outcome(form: _Form) -> Json:
    end = form.column("time", "the follow-up time")
    time = {"column": end, "unit": form["unit"]}
    if form["unit"] == "date":
        time = {"start": form.column("start", "the date from which time counts"), "end": end}
    event = {meaning: form.values("event", meaning) for meaning in ("occurred", "censored")}
    if not event["occurred"]:
        raise InputError("say which values of the event's column mean that it occurred")
    return {
        "time": time,
        "event": {"column": form.column("event", "the event"), **event},
        "blank": "drop" if form["drop"] else None,
    }


def _split(form: _Form) -> Json:
    if form["by"] == "column":
        parts = {
            name: form.values("split", name) or None for name in ("train", "validation", "test")
        }
        return {"column": form.column("split", "the split"), **parts}
    if form["by"] == "date":
        days = {key: form[key] for key in ("validation_from", "test_from")}
        return {"date": form.column("split_date", "the date to split by"), **days}
    try:
        shares = {key: float(form[f"{key}_share"] or 0) / 100 for key in ("test", "validation")}
    except ValueError:
        raise InputError("give each split's share as a percentage") from None
    return {"random": shares}


def _phases(form: _Form, split: Json) -> list[Json]:
    shares = split.get("random", {})
    practice = split.get("validation") or split.get("validation_from") or shares.get("validation")
    phases = [
        {
            "name": name,
            "split": part,
            "accepts": (form["accepts"] or "predictions").split(),
            "max_submissions": form[f"{part}_quota"],
            "closes_at": form.moment(f"{part}_closes"),
        }
        for name, part in (("practice", "validation"), ("final", "test"))[not practice :]
    ]
    phases[0]["opens_at"] = form.moment("opens")
    return phases


def _without_blanks(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_blanks(part) for key, part in value.items() if part is not None}
    return list(map(_without_blanks, value)) if isinstance(value, list) else value


def definition_from(answers: Answers, columns: list[Json], table: str, sheet: str | None) -> Upload:
    form, features = _Form(answers, columns), {}
    for at, column in enumerate(columns):
        if form[f"use-{at}"]:
            if (name := form[f"name-{at}"] or column["feature"]) in features:
                raise InputError(f"two features are called {name}; rename one")
            given = {key: form[f"{key}-{at}"] for key in ("type", "unit", "intended")}
            features[name] = {"column": column["name"], **given}
    words = "slug", "title", "description", "agreement", "endpoint", "origin", "horizon_months"
    split = _split(form) | {"allow_small": form["allow_small"]}
    spec = {key: form[key] for key in (*words, "primary_metric", "public")} | {
        "data": {
            "table": table,
            "sheet": sheet,
            "id": form.column("id", "the patient's id"),
            "missing": [mark.strip() for mark in (form["missing"] or "").splitlines()] or None,
            **{key: form[key] for key in ("decimal", "date_order")},
            "outcome": _outcome(form),
            "features": features,
        },
        "split": split,
        "phases": _phases(form, split),
    }
    return Upload(DEFINITION, yaml_text(_without_blanks(spec)).encode())
