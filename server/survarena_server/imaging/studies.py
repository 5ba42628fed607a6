"""Studies in a challenge's storage, each file under its checksum."""

import csv
import io
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from survarena_cohort.cohort import Cohort
from survarena_cohort.faults import InputError
from survarena_cohort.imaging.released import BadStudy
from survarena_cohort.imaging.study import Study
from survarena_cohort.selection import Selection
from survarena_cohort.tables import csv_bytes
from survarena_server.storage import SHA256, Storage

if TYPE_CHECKING:
    import SimpleITK as sitk

FOLDER = "imaging"


@dataclass(frozen=True)
class StoredStudy(Study):
    storage: Storage
    image: str
    mask: str

    def identity(self) -> str:
        return self.image + self.mask

    def released(self) -> tuple[bytes, bytes]:
        image, mask = (self.storage.read(f"{FOLDER}/{d}", d) for d in (self.image, self.mask))
        return image, mask

    def read(self) -> "tuple[sitk.Image, sitk.Image]":
        from survarena_cohort.imaging.files import from_released

        image, mask = map(from_released, self.released())
        return image, mask


class _Sent(BaseModel):
    image: Annotated[str, Field(pattern=SHA256)]
    mask: Annotated[str, Field(pattern=SHA256)]
    volume: float = Field(gt=0, allow_inf_nan=False)


@dataclass(frozen=True)
class UploadedImages:
    """An `Imager`. `listing` is JSON, from each source id to its `image`, `mask` and `volume`."""

    storage: Storage
    listing: bytes

    def __call__(self, rows: Selection) -> list[tuple[Study, float] | BadStudy]:
        try:
            sent = TypeAdapter(dict[str, _Sent]).validate_json(self.listing)
        except ValidationError as error:
            raise InputError(f"the `imaging` field is faulty: {error.errors()[0]['msg']}") from None
        held = set(self.storage.within(FOLDER).keys())
        if not held.issuperset(d for study in sent.values() for d in (study.image, study.mask)):
            raise InputError("the `imaging` field names files that were not uploaded")
        return [
            (StoredStudy(self.storage, found.image, found.mask), found.volume)
            if (found := sent.get(id))
            else BadStudy("no image was sent; `survarena challenge create` sends them")
            for id in rows.ids.text
        ]


def listing_of(cohort: Cohort) -> bytes:
    """Whoever may download this list may download the files in it."""
    assert cohort.studies is not None
    rows = [(id, s.image, s.mask) for id, s in zip(cohort.ids, cohort.studies, strict=True)]
    return csv_bytes(pd.DataFrame(rows, columns=["id", "image", "mask"]))


@lru_cache(maxsize=16)
def read_listing(storage: Storage, digest: str) -> dict[str, StoredStudy]:
    _, *rows = csv.reader(io.StringIO(storage.get(digest).decode()))
    return {id: StoredStudy(storage, image, mask) for id, image, mask in rows}


def with_studies(storage: Storage, cohort: Cohort, *listings: str | None) -> Cohort:
    found = {id: s for at in filter(None, listings) for id, s in read_listing(storage, at).items()}
    return replace(cohort, studies=np.array([found[id] for id in cohort.ids])) if found else cohort


@lru_cache(maxsize=16)
def files_in(storage: Storage, digest: str) -> frozenset[str]:
    return frozenset(d for s in read_listing(storage, digest).values() for d in (s.image, s.mask))
