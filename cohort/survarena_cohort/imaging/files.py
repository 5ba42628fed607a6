"""Images from and to NRRD, NIfTI and MetaImage files."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from survarena_cohort.imaging.released import BadStudy, require_size

_FORMATS = ("NrrdImageIO", "NiftiImageIO", "MetaImageIO")
sitk.ProcessObject.GlobalWarningDisplayOff()


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """ITK's messages are a stack of source lines that ends with the reason."""
    try:
        yield
    except RuntimeError as error:
        reason = str(error).strip().splitlines()[-1].rpartition("): ")[2]
        raise BadStudy(f"{path} cannot be read: {reason[:200]}") from None


def read_image(path: Path) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    if reader.GetImageIOFromFileName(str(path)) not in _FORMATS:
        raise BadStudy(f"{path} is not NRRD or NIfTI; for a DICOM series, name its folder")
    with readable(path):
        reader.ReadImageInformation()
        if reader.GetDimension() != 3 or reader.GetNumberOfComponents() != 1:
            raise BadStudy(f"{path} must have three dimensions and one value in each voxel")
        require_size(reader.GetSize())
        return reader.Execute()


def on_grid(values: NDArray[Any], grid: sitk.Image) -> sitk.Image:
    """A new image, which has none of the other's header fields."""
    image = sitk.GetImageFromArray(values)
    image.CopyInformation(grid)
    return image


def released_bytes(image: sitk.Image) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        bare = on_grid(sitk.GetArrayViewFromImage(image), image)
        sitk.WriteImage(bare, path := Path(folder, "image.nrrd"), True, 1)
        return path.read_bytes()


def from_released(content: bytes) -> sitk.Image:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "image.nrrd")).write_bytes(content)
        return read_image(path)


def indices_of(points: NDArray[np.float64], image: sitk.Image) -> NDArray[np.float64]:
    """From positions in mm to continuous (x, y, z) indices."""
    axes = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return np.asarray(np.linalg.solve(axes, (points - image.GetOrigin()).T).T, dtype=np.float64)
