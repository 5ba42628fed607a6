"""The files made when a challenge is created. They freeze its splits and pseudonyms."""

import base64
import hmac
import json
from dataclasses import replace
from functools import lru_cache
from typing import get_args

import numpy as np
import pandas as pd

from survarena_cohort.challenge_file import ChallengeFile, SplitName
from survarena_cohort.cohort import Cohort, is_number
from survarena_cohort.downloaded import features_file, imaging_file, scans_file
from survarena_cohort.external.brief import Brief
from survarena_cohort.reading import Reading
from survarena_cohort.tables import csv_bytes
from survarena_cohort.tables.column import Texts
from survarena_server.challenges.models import Challenge
from survarena_server.imaging.studies import listing_of, with_studies
from survarena_server.storage import Storage

# For workers and the server itself; `blinding` lists what people may download.
COHORT = "cohort.parquet"
SOURCE_PATIENTS = "source-patients.parquet"
BRIEF, DEFINITION = "brief.json", "challenge.yaml"
TRIAL_PATIENTS = 50


def ids_file(split: str) -> str:
    return f"{split}-ids.json"


def radiomics_file(split: str) -> str:
    return f"{split}_radiomics.csv"


def sample_file(split: str) -> str:
    return f"{split}_sample_submission.csv"


def pseudonym(secret: str, source_id: str) -> str:
    """Starts with a letter, so that no spreadsheet takes it for a number or a date."""
    digest = hmac.digest(secret.encode(), b"pseudonym:" + source_id.encode(), "sha256")
    return "P" + base64.b32encode(digest).decode()[:12]


def _dictionary(challenge: ChallengeFile, train: Cohort) -> pd.DataFrame:
    """Levels come from the challenge file or from training, never from hidden patients."""
    described: list[tuple[str | None, ...]] = [
        ("id", "text", None, "A pseudonym", None),
        (
            "time",
            "number",
            "months",
            f"From {challenge.moment} to the event or censoring",
            None,
        ),
        ("event", "number", None, f"1 for {challenge.endpoint}, 0 if censored", None),
    ]
    for name, feature in challenge.data.described.items():
        values = train.features[name]
        levels = None if is_number(values) else list(feature.levels or sorted(set(values.dropna())))
        kind = "number" if levels is None else "category"
        listing = None if levels is None else json.dumps(levels, ensure_ascii=False)
        described.append((name, kind, feature.unit, feature.description, listing))
    return pd.DataFrame(described, columns=["column", "type", "unit", "description", "levels"])


def from_origin(reading: Reading) -> Cohort:
    """With the tables' own times, which every challenge on these patients has in common."""
    return replace(reading.cohort, time=reading.cohort.time + reading.moment)


def make_files(challenge: ChallengeFile, reading: Reading, secret: str) -> dict[str, bytes]:
    """Rows go in the order of their pseudonyms, which is a shuffle under the secret key."""
    source = reading.cohort
    pseudonyms = np.array([pseudonym(secret, name) for name in source.ids], dtype=object)
    cohort = source.renamed(pseudonyms)
    assert len(set(pseudonyms)) == len(pseudonyms)
    mapping = pd.DataFrame({"id": pseudonyms, "source_id": source.ids, "split": source.split})
    files = {
        COHORT: cohort.to_bytes(),
        SOURCE_PATIENTS: replace(
            from_origin(reading), features=mapping[["id"]], scans=None
        ).to_bytes(),
        "mapping.csv": csv_bytes(mapping),
    }
    for split in (*challenge.split.names, "trial"):
        part = _part(cohort, split)
        outcomes = pd.DataFrame({"id": part.ids, "time": part.time, "event": part.event * 1})
        told = outcomes if split == "train" else outcomes[["id"]]
        files[features_file(split)] = csv_bytes(pd.concat([told, part.features], axis=1))
        if part.scans is not None:
            files[scans_file(split)] = csv_bytes(part.scans.to_frame(part.ids))
        if part.studies is not None:
            files[imaging_file(split)] = listing_of(part)
        if split == "train":
            files["dictionary.csv"] = csv_bytes(_dictionary(challenge, part))
            files[BRIEF] = Brief.of(challenge, part).model_dump_json().encode()
        elif split != "trial":
            files[f"{split}_outcomes.csv"] = csv_bytes(outcomes)
            files[sample_file(split)] = csv_bytes(outcomes[["id"]].assign(binary=0.5, risk=0.0))
            files[ids_file(split)] = json.dumps(list(part.ids)).encode()
    return files


def _part(cohort: Cohort, split: str) -> Cohort:
    if split == "trial":
        return cohort.take(np.flatnonzero(cohort.split == "train")[:TRIAL_PATIENTS])
    return cohort.part(split)


@lru_cache(maxsize=16)
def read_ids(storage: Storage, digest: str) -> Texts:
    return np.array(json.loads(storage.get(digest)), dtype=object)


@lru_cache(maxsize=4)
def _read_split(storage: Storage, digest: str, imaging: str | None, split: str) -> Cohort:
    part = _part(Cohort.from_bytes(storage.get(digest)), split)
    return with_studies(storage, part, imaging)


def read_split(storage: Storage, challenge: Challenge, split: str) -> Cohort:
    """`split` may also be "trial"."""
    files = challenge.files
    return _read_split(storage, files[COHORT], files.get(imaging_file(split)), split)


@lru_cache(maxsize=4)
def _read_brief(storage: Storage, digest: str) -> Brief:
    return Brief.model_validate_json(storage.get(digest))


def read_brief(storage: Storage, challenge: Challenge) -> Brief:
    return _read_brief(storage, challenge.files[BRIEF])


def splits_of(challenge: Challenge) -> list[str]:
    return [name for name in get_args(SplitName) if features_file(name) in challenge.files]
