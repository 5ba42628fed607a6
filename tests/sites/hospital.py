"""A simulated hospital, whose table has its own columns, words and units."""

import json
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from unittest import mock

import yaml

from survarena.cli import app
from tests import cohorts


def table(patients=150, seed=7):
    rows = cohorts.table(patients, seed, prefix="HOSP")
    rows["days"] = (rows.pop("months") * 365.25 / 12).round()
    rows["stage"] = rows["stage"].map({"early": "II", "late": "IV"})
    return rows.rename(columns={"age": "Age at diagnosis"})


def definition(features=None, **changes):
    """A feature that is None is left out."""
    mapped = {
        "age": {"column": "Age at diagnosis"},
        "stage": {"column": "stage", "levels": {"early": ["II"], "late": ["IV"]}},
        "sex": {"column": "sex"},
    } | (features or {})
    return {
        "challenge": "trial",
        "endpoint": "death",
        "origin": "diagnosis",
        "data": {
            "table": "patients.csv",
            "id": "mrn",
            "outcome": {
                "time": {"column": "days", "unit": changes.pop("unit", "days")},
                "event": {"column": "status", "occurred": ["Dead"], "censored": ["Alive"]},
            },
            "features": {name: feature for name, feature in mapped.items() if feature},
        },
    } | changes


class Hospital:
    """Runs `survarena site` commands in this process, which saves each one's start-up."""

    def __init__(self, arena, name="north", frame=None, url=None, **changes):
        self.name, self.folder = (
            name,
            arena.folder / f"site-{len(list(arena.folder.glob('site-*')))}",
        )
        self.token = arena.tokens[name] = arena.organizer.register_site("trial", name)["token"]
        self.env = {
            "SURVARENA_URL": arena.url if url is None else url,
            "SURVARENA_TOKEN": self.token,
            "SURVARENA_SITE_HOME": str(self.folder / "home"),
            "SURVARENA_ENGINE": "auto",
        }
        self.write(frame, **changes)

    def write(self, frame=None, **changes):
        self.folder.mkdir(exist_ok=True)
        (table() if frame is None else frame).to_csv(self.folder / "patients.csv", index=False)
        self.file = self.folder / "cohort.yaml"
        self.file.write_text(yaml.safe_dump(definition(**changes), sort_keys=False))

    def __call__(self, *arguments):
        out, self.said = StringIO(), StringIO()
        with (
            mock.patch.dict("os.environ", self.env),
            redirect_stdout(out),
            redirect_stderr(self.said),
        ):
            app(["site", *map(str, arguments), "--json"], standalone_mode=False)
        return json.loads(out.getvalue())

    def validate(self):
        self("run", self.file)
        return self("send", "--yes")["sent"]["content"]


BASELINES = [
    {"name": "clinical", "model": "linear"},
    {"name": "age-only", "model": "linear", "features": ["age"]},
]


def closed(arena, **changes):
    arena.open(**{"baselines": BASELINES} | changes)
    arena.alpha.submit("trial", arena.predictions(), "file")
    arena.organizer.close_phase("trial")
    arena.work()
    return arena


def asked(arena, name="north", entries=("clinical", "age-only"), **options):
    hospital = Hospital(arena, name, **options)
    arena.organizer.request_validation("trial", name, entries)
    return hospital
