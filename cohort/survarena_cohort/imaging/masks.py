"""From a mask as it was saved to one of 0 and 1 on its image's own grid."""

import itertools
from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from survarena_cohort.imaging.files import indices_of, on_grid
from survarena_cohort.imaging.released import BadStudy

# Rounding, as from single precision or a header with two decimals, stays far below this.
NOISE = 0.05  # voxels


def choose_labels(mask: sitk.Image, wanted: Sequence[int]) -> sitk.Image:
    """In a mask of 0 and 255, label 1 is the 255."""
    values = sitk.GetArrayViewFromImage(mask)
    marked = values != 0
    labels = np.unique(values[marked])
    shown = ", ".join(f"{label:g}" for label in labels[:8]) + ", ..." * (len(labels) > 8)
    if not wanted and len(labels) > 1:
        raise BadStudy(f"the mask has several labels ({shown}); choose with `label`")
    if wanted and len(labels) and (list(wanted), list(labels)) != ([1], [255]):
        if not np.isin(labels, wanted).any():
            raise BadStudy(f"the mask has none of the chosen labels; it has {shown}")
        marked[marked] = np.isin(values[marked], wanted)
    return on_grid(marked.view(np.uint8), mask)


def lay_on(mask: sitk.Image, image: sitk.Image) -> sitk.Image:
    """A mask may be cropped or have its axes turned, but its voxels must be the image's."""
    size, values = np.array(image.GetSize()), sitk.GetArrayViewFromImage(mask)
    ends = list(itertools.product(*((0, length - 1) for length in mask.GetSize())))
    places = [*ends, (1, 0, 0), (0, 1, 0), (0, 0, 1)]
    found = indices_of(np.array([mask.TransformIndexToPhysicalPoint(p) for p in places]), image)
    nearest = found.round()
    steps = np.abs(nearest[-3:] - nearest[0]).sum(axis=1)
    if np.abs(found - nearest).max() > NOISE or (steps != 1).any():
        raise BadStudy(
            "the mask does not lie on its image: their origins, spacings or directions differ; "
            "export the mask on the image's grid"
        )
    if mask.GetSize() == image.GetSize() and np.array_equal(nearest, places):
        return on_grid(values, image)
    # One as large as the image that sticks out of it has lost its origin, wherever the tumour is.
    astray = (nearest[:8] < 0) | (nearest[:8] >= size)
    laid: sitk.Image = sitk.Resample(mask, image, interpolator=sitk.sitkNearestNeighbor)
    lost = np.count_nonzero(sitk.GetArrayViewFromImage(laid)) < np.count_nonzero(values)
    if lost or (astray.any() and values.size == size.prod()):
        raise BadStudy("the mask does not lie on its image: it reaches outside; check its origin")
    return laid
