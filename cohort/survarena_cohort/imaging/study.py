"""A patient's image and mask, wherever they are kept. SimpleITK loads only when one is read."""

import hashlib
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from survarena_cohort.imaging.released import BadStudy

if TYPE_CHECKING:
    import SimpleITK as sitk


class Study(ABC):
    @abstractmethod
    def identity(self) -> str:
        """Changes whenever what `read` gives does."""

    @abstractmethod
    def read(self) -> "tuple[sitk.Image, sitk.Image]":
        """The image, and on the same grid a mask of 0 and 1. Raises `BadStudy`."""

    @abstractmethod
    def released(self) -> tuple[bytes, bytes]:
        """The same two, as the files that teams and containers get."""

    def volume(self) -> float:
        """In mL, by counting voxels."""
        import SimpleITK as sitk

        _, mask = self.read()
        voxels = np.count_nonzero(sitk.GetArrayViewFromImage(mask))
        return round(float(voxels * math.prod(mask.GetSpacing()) / 1000), 6)


@dataclass(frozen=True)
class SourceStudy(Study):
    """Files as a hospital has them. Either path may be a folder of DICOM files."""

    image: Path
    mask: Path
    labels: tuple[int, ...] = ()
    structures: tuple[str, ...] = ()

    def identity(self) -> str:
        whole = hashlib.sha256(repr((self.labels, self.structures)).encode())
        for place in (self.image, self.mask):
            try:
                for path in (
                    sorted(filter(Path.is_file, place.iterdir())) if place.is_dir() else [place]
                ):
                    with path.open("rb") as file:
                        whole.update(hashlib.file_digest(file, "sha256").digest())
            except OSError as error:
                raise BadStudy(f"{place} cannot be read: {error.strerror}") from None
        return whole.hexdigest()

    def read(self) -> "tuple[sitk.Image, sitk.Image]":
        import SimpleITK as sitk

        from survarena_cohort.imaging import files, masks

        if self.image.is_dir():
            from survarena_cohort.imaging.dicom import read_series

            image = read_series(self.image)
        else:
            image = files.read_image(self.image)
        if self.mask.is_dir() or not self.mask.name.lower().endswith(IMAGE_ENDINGS):
            from survarena_cohort.imaging.dicom import read_structures

            mask = read_structures(self.mask, self.structures, image)
        else:
            mask = masks.lay_on(
                masks.choose_labels(files.read_image(self.mask), self.labels), image
            )
        if not sitk.GetArrayViewFromImage(mask).any():
            raise BadStudy("the mask is empty")
        values = sitk.GetArrayViewFromImage(image)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise BadStudy("the image holds values that are not numbers")
        return image, mask

    def released(self) -> tuple[bytes, bytes]:
        from survarena_cohort.imaging.files import released_bytes

        image, mask = self.read()
        return released_bytes(image), released_bytes(mask)


IMAGE_ENDINGS = (".nii.gz", ".nii", ".nrrd", ".mha")
