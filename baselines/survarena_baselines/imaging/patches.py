"""The views of a tumour that the convnets read, in the patient's axes whatever the scanner's."""

import io
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from survarena_baselines.interface import CannotFit
from survarena_cohort.imaging.released import BadStudy
from survarena_cohort.imaging.study import Study
from survarena_cohort.imaging.workbench import Workbench

View = Literal["cube", "fine", "context", "slice"]
Patches = NDArray[np.int16]
# Voxels, and their size in mm, along x, y and z.
GRIDS: dict[View, tuple[tuple[int, int, int], tuple[float, float, float]]] = {
    "cube": ((50, 50, 50), (1, 1, 1)),
    "fine": ((60, 60, 30), (1, 1, 2)),
    "context": ((60, 60, 30), (2, 2, 4)),
    "slice": ((96, 96, 1), (1, 1, 1)),
}
LOWEST_HU, HIGHEST_HU = -500, 1000


def _cut(study: Study) -> bytes:
    """Each view as (z, y, x). The slice's two layers are the CT and the mask, as 0 and 500."""
    import SimpleITK as sitk

    image, mask = (sitk.DICOMOrient(part, "LPS") for part in study.read())
    voxels = np.argwhere(sitk.GetArrayViewFromImage(mask))[:, ::-1]
    widest = voxels[voxels[:, 2] == np.bincount(voxels[:, 2]).argmax()]

    def around(source: sitk.Image, view: View, outside: int) -> NDArray[np.float32]:
        size, spacing = GRIDS[view]
        centre = (widest if view == "slice" else voxels).mean(axis=0).tolist()
        middle = np.array(image.TransformContinuousIndexToPhysicalPoint(centre))
        grid = sitk.Image(size, sitk.sitkFloat32)
        grid.SetSpacing(spacing)
        grid.SetOrigin((middle - (np.array(size) - 1) * spacing / 2).tolist())
        resampled = sitk.Resample(
            source, grid, sitk.Transform(), sitk.sitkLinear, outside, grid.GetPixelID()
        )
        return np.asarray(sitk.GetArrayFromImage(resampled))

    views = {view: around(image, view, LOWEST_HU).clip(LOWEST_HU, HIGHEST_HU) for view in GRIDS}
    views["slice"] = np.concatenate([views["slice"], 500 * around(mask, "slice", 0)])
    rounded = {view: values.round().astype(np.int16) for view, values in views.items()}
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **rounded)
    return buffer.getvalue()


def cut_all(studies: Sequence[Study], bench: Workbench) -> list[bytes | BadStudy]:
    return bench.run("Patches", repr((GRIDS, LOWEST_HU, HIGHEST_HU)), _cut, studies)


def patches_of(studies: Sequence[Study], views: Sequence[View], bench: Workbench) -> list[Patches]:
    """For each view, an array of (patients, z, y, x)."""
    found = cut_all(studies, bench)
    if faults := [result for result in found if isinstance(result, BadStudy)]:
        raise CannotFit(f"{len(faults)} studies cannot be read: {faults[0]}")
    archives = [np.load(io.BytesIO(result)) for result in found if isinstance(result, bytes)]
    return [np.stack([archive[view] for archive in archives]) for view in views]
