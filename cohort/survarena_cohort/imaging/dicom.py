"""DICOM series and RTSTRUCT contours."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from matplotlib.path import Path as Polygon
from pydicom.misc import is_dicom

from survarena_cohort.faults import listed
from survarena_cohort.imaging.files import indices_of, on_grid, readable
from survarena_cohort.imaging.released import BadStudy, require_size
from survarena_scoring.entry import Floats

# How far a slice or a contour may lie from the grid, in voxels. Both are stored as rounded text.
OFF_GRID = 0.25
_FRAME = "0020|0052"


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    """pydicom parses on access, and a damaged file can raise nearly anything."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about fields that go unused
            yield
    except BadStudy:
        raise
    except Exception as error:
        raise BadStudy(f"{path} cannot be read as DICOM: {str(error)[:200]}") from None


def _headers(folder: Path) -> dict[Path, pydicom.Dataset]:
    files = (path for path in sorted(folder.iterdir()) if path.is_file() and is_dicom(path))
    return {path: pydicom.dcmread(path, stop_before_pixels=True) for path in files}


def read_series(folder: Path) -> sitk.Image:
    """ITK would lay every slice on the first one's grid, evenly spaced, so that is checked here."""
    with _parsing(folder):
        series: dict[str, dict[Path, pydicom.Dataset]] = defaultdict(dict)
        for path, header in _headers(folder).items():
            scout = "LOCALIZER" in header.get("ImageType", "")
            if header.get("Modality") in ("CT", "MR") and not scout:
                series[header.SeriesInstanceUID][path] = header
        if len(series) != 1:
            raise BadStudy(f"{folder} must hold one CT or MR series, and holds {len(series)}")
        [slices] = series.values()
        first = next(iter(slices.values()))
        if len(slices) < 2:
            raise BadStudy(f"{folder} has one file; convert a multi-frame series to NIfTI")
        require_size((first.Rows, first.Columns, len(slices)))
        grids = [[*h.PixelSpacing, *h.ImageOrientationPatient] for h in slices.values()]
        if np.ptp(np.array(grids, float), axis=0).max() * max(first.Rows, first.Columns) > OFF_GRID:
            raise BadStudy(f"the slices in {folder} differ in their pixel spacing or orientation")
        normal = np.cross(*np.reshape(np.array(first.ImageOrientationPatient, float), (2, 3)))
        positions = np.array([header.ImagePositionPatient for header in slices.values()], float)
        order, paths = np.argsort(positions @ normal), list(slices)
        scales = {(h.get("RescaleSlope"), h.get("RescaleIntercept")) for h in slices.values()}
    reader = sitk.ImageSeriesReader()
    reader.SetFileNames([str(paths[place]) for place in order])
    if len(scales) > 1:  # else every slice would be cast to the type that suits the first
        reader.SetOutputPixelType(sitk.sitkFloat32)
    with readable(folder):
        image: sitk.Image = reader.Execute()
    expected = np.outer(np.arange(len(order)), [0, 0, 1])
    if np.abs(indices_of(positions[order], image) - expected).max() > OFF_GRID:
        raise BadStudy(
            f"the slices in {folder} are not evenly stacked: one is missing or repeated, or the "
            "gantry was tilted"
        )
    image.SetMetaData(_FRAME, str(first.get("FrameOfReferenceUID", "")))
    return image


def _structure_set(path: Path) -> pydicom.Dataset:
    headers = _headers(path).values() if path.is_dir() else [pydicom.dcmread(path, force=True)]
    found = [header for header in headers if header.get("Modality") == "RTSTRUCT"]
    if len(found) != 1:
        raise BadStudy(f"{path} must be or hold one RTSTRUCT file, and has {len(found)}")
    return found[0]


def _chosen(contours: pydicom.Dataset, wanted: Sequence[str]) -> list[pydicom.Dataset]:
    regions = list(contours.StructureSetROISequence)
    names = listed((region.ROIName for region in regions), 12)
    if not wanted and len(regions) > 1:
        raise BadStudy(f"the mask has several structures ({names}); choose with `structure`")
    patterns = [name.casefold().replace("[", "[[]") for name in wanted] or ["*"]
    found = [r for r in regions if any(fnmatchcase(r.ROIName.casefold(), p) for p in patterns)]
    if not found:
        raise BadStudy(f"the mask has no structure {listed(wanted)}; it has {names}")
    return found


def _points(data: bytes | Sequence[float]) -> Floats:
    """Over 64 kB of it cannot be labelled as numbers in explicit VR, and comes as raw bytes."""
    numbers = data.strip(b"\0 ").split(b"\\") if isinstance(data, bytes) else data
    return np.array(numbers, float).reshape(-1, 3)


def read_structures(path: Path, wanted: Sequence[str], image: sitk.Image) -> sitk.Image:
    """The voxels whose centres lie inside any wanted structure. A contour in another is a hole."""
    with _parsing(path):
        contours = _structure_set(path)
        regions = _chosen(contours, wanted)
        frames = {str(region.get("ReferencedFrameOfReferenceUID", "")) for region in regions}
        frames.add(image.GetMetaData(_FRAME) if image.HasMetaDataKey(_FRAME) else "")
        if len(frames - {""}) > 1:
            raise BadStudy("the mask does not lie on its image: it was drawn on another scan")
        outlines = [
            [
                indices_of(_points(contour.ContourData), image)
                for contour in drawn.get("ContourSequence", [])
                if contour.ContourGeometricType.startswith("CLOSED")
            ]
            for drawn in contours.ROIContourSequence
            if drawn.ReferencedROINumber in {region.ROINumber for region in regions}
        ]
    size = np.array(image.GetSize())
    mask = np.zeros(size[::-1], dtype=bool)
    for structure in outlines:
        inside = np.zeros_like(mask)
        for points in structure:
            z = round(points[0, 2])
            if (
                np.abs(points[:, 2] - z).max() > OFF_GRID
                or (abs(points - size / 2) > size / 2 + 1).any()
            ):
                raise BadStudy("the mask does not lie on its image: a contour is off its slices")
            if not 0 <= z < size[2]:
                raise BadStudy("the mask does not lie on its image: a contour is beyond its ends")
            low = np.ceil(points.min(axis=0)).astype(int).clip(0)
            high = np.minimum(np.floor(points.max(axis=0)).astype(int) + 1, size)
            y, x = np.mgrid[low[1] : high[1], low[0] : high[0]]
            centres = np.column_stack([x.ravel(), y.ravel()])
            inside[z, y, x] ^= Polygon(points[:, :2]).contains_points(centres).reshape(x.shape)
        mask |= inside
    return on_grid(mask.view(np.uint8), image)
