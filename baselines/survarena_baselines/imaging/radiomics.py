"""Radiomic features of studies, by default the 1,316 of the RADCURE challenge."""

import json
import warnings
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from survarena_cohort.extras import require
from survarena_cohort.imaging.released import BadStudy
from survarena_cohort.imaging.study import Study
from survarena_cohort.imaging.workbench import Workbench

# In the shape of a PyRadiomics parameter file.
Parameters = dict[str, Any]
_IMAGE_TYPES = "Original Wavelet Square SquareRoot Logarithm Exponential Gradient"
RADCURE: Parameters = {
    "setting": {"binWidth": 25, "resampledPixelSpacing": [1, 1, 1]},
    "imageType": {name: {} for name in _IMAGE_TYPES.split()},
}


def extract(study: Study, parameters: Parameters = RADCURE) -> dict[str, float]:
    """`Study.read` has chosen the label and laid the mask on the image, whatever the settings."""
    from survarena_baselines.imaging.extractor import extractor_for

    extractor = extractor_for(json.dumps(parameters))
    try:
        with warnings.catch_warnings(action="ignore"):  # of divisions that PyRadiomics then mends
            found = extractor.execute(*study.read())
    except (ValueError, RuntimeError, MemoryError) as error:
        raise BadStudy(f"PyRadiomics cannot measure it: {str(error)[-200:]}") from None
    return {name: float(np.real(value)) for name, value in found.items()}


def _as_json(parameters: Parameters, study: Study) -> bytes:
    return json.dumps(extract(study, parameters)).encode()


def extract_all(
    studies: Sequence[Study], bench: Workbench, parameters: Parameters = RADCURE
) -> tuple[pd.DataFrame, dict[int, str]]:
    """A row for each study, and by row the reason for each that is blank."""
    require("imaging", "radiomics")
    settings = json.dumps([parameters, version("pyradiomics-bhklab")])
    found = bench.run("Radiomics", settings, partial(_as_json, parameters), studies)
    rows: list[dict[str, float]] = [
        {} if isinstance(result, BadStudy) else json.loads(result) for result in found
    ]
    names = list(dict.fromkeys(name for row in rows for name in row))
    values = np.array([[row.get(name, np.nan) for name in names] for row in rows], dtype=float)
    faults = {row: str(result) for row, result in enumerate(found) if isinstance(result, BadStudy)}
    return pd.DataFrame(np.where(np.isfinite(values), values, np.nan), columns=names), faults
