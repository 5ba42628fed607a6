"""PyRadiomics, without its passes over the whole image.

Stock PyRadiomics spends most of its time on voxels far from the tumour. Cropping first would move
the resampling grid, and even a grid that moves by rounding changes values, since resampled CT
numbers are truncated to integers. So the origin stays, and only the work is cut.
"""

import json
import logging
import warnings
from functools import cache
from typing import Any

import numpy as np
import SimpleITK as sitk
from radiomics import featureextractor, getFeatureClasses, imageoperations

from survarena_cohort.imaging.files import indices_of

# A voxel's weight in a cubic spline's coefficients falls by 0.268 a step: this far, below rounding.
SPLINE_REACH = 32
# A cube of 40 cm at 1 mm. A mask that passes it has stray voxels, or a wrong spacing.
MAX_RESAMPLED = 64_000_000
logging.getLogger("radiomics").setLevel(logging.ERROR)


class _BinnedOnce:
    """The six classes of features would each discretize the same image again."""

    settings: dict[str, Any]
    coefficients: dict[str, Any]

    def _applyBinning(self, matrix: Any) -> Any:
        shared = self.settings["binned"]
        if not shared:
            shared += super()._applyBinning(matrix), dict(self.coefficients)  # type: ignore[misc]
        self.coefficients |= shared[1]
        return shared[0]


_CLASSES = {
    name: type(stock.__name__, (_BinnedOnce, stock), {"__module__": stock.__module__})
    for name, stock in getFeatureClasses().items()
    if not name.startswith("shape")
}


def _spline_onto(grid: sitk.Image, image: sitk.Image) -> sitk.Image:
    """`sitk.Resample` with a B-spline, whose coefficients are found only near `grid`."""
    corners = [grid.TransformIndexToPhysicalPoint(end) for end in ((0, 0, 0), grid.GetSize())]
    ends = indices_of(np.array(corners), image)
    low = np.maximum(ends.min(axis=0).astype(int) - SPLINE_REACH, 0)
    high = np.minimum(ends.max(axis=0).astype(int) + SPLINE_REACH, image.GetSize())
    near = sitk.RegionOfInterest(image, (high - low).tolist(), low.tolist())
    coefficients = sitk.BSplineDecomposition(sitk.Cast(near, sitk.sitkFloat64))
    whole = sitk.Image(high.tolist(), sitk.sitkFloat64)
    whole.SetOrigin(image.GetOrigin())
    whole.SetSpacing(image.GetSpacing())
    whole.SetDirection(image.GetDirection())
    whole[tuple(map(slice, low.tolist(), high.tolist()))] = coefficients
    return sitk.Resample(
        whole, grid, interpolator=sitk.sitkBSplineResampler, outputPixelType=image.GetPixelID()
    )


def _refuse_vast(mask: sitk.Image, spacing: list[float] | None) -> None:
    marked = sitk.GetArrayViewFromImage(mask)
    slab = marked[marked.any(axis=(1, 2))]
    lengths = [np.ptp(np.flatnonzero(slab.any(axis=axes))) + 1 for axes in ((0, 1), (0, 2))]
    lengths.append(np.ptp(np.flatnonzero(marked.any(axis=(1, 2)))) + 1)
    own = np.array(mask.GetSpacing())
    steps = [new or old for new, old in zip(spacing or own, own, strict=True)]
    if np.prod(lengths) * np.prod(own / steps) > MAX_RESAMPLED:
        raise ValueError(f"resampled, the tumour's box would have over {MAX_RESAMPLED:,} voxels")


class Extractor(featureextractor.RadiomicsFeatureExtractor):  # type: ignore[misc]
    """For a mask of 0 and 1 on the image's own grid, as `Study.read` gives."""

    @staticmethod
    def loadImage(
        image: sitk.Image, mask: sitk.Image, generalInfo: None, **settings: Any
    ) -> tuple[sitk.Image, sitk.Image]:
        _refuse_vast(mask, settings["resampledPixelSpacing"])
        stock = featureextractor.RadiomicsFeatureExtractor.loadImage
        spline = settings["interpolator"] in ("sitkBSpline", sitk.sitkBSpline)
        if not (spline and settings["resampledPixelSpacing"]):
            return stock(image, mask, **settings)  # type: ignore[no-any-return]
        if settings["normalize"]:
            image = imageoperations.normalizeImage(image, **settings)
        cheaply = settings | {"interpolator": sitk.sitkNearestNeighbor}
        nearest, mask = imageoperations.resampleImage(image, mask, **cheaply)
        if np.allclose(nearest.GetSpacing(), image.GetSpacing()):  # then it was only cropped
            return nearest, mask
        return _spline_onto(mask, image), mask

    def computeFeatures(
        self, image: sitk.Image, mask: sitk.Image, imageTypeName: str, **settings: Any
    ) -> dict[str, Any]:
        found, binned = dict[str, Any](), list[Any]()
        for kind, names in self.enabledFeatures.items():
            if kind in _CLASSES:
                features = _CLASSES[kind](image, mask, binned=binned, **settings)
                for name in names or ():
                    features.enableFeatureByName(name)
                found |= {f"{imageTypeName}_{kind}_{k}": v for k, v in features.execute().items()}
        return found


@cache
def extractor_for(parameters: str) -> Extractor:
    """From a parameter file's content as JSON. Checking it takes as long as a small tumour."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # in pykwalify
        return Extractor(json.loads(parameters), additionalInfo=False, label=1)
