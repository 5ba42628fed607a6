"""`radiomics`: PyRadiomics features of one image and mask, or of a folder of them."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import yaml

from survarena_baselines.imaging.radiomics import RADCURE, Parameters, extract_all
from survarena_cohort.extras import require
from survarena_cohort.faults import Fault, InputError, listed
from survarena_cohort.imaging.study import IMAGE_ENDINGS, SourceStudy
from survarena_cohort.imaging.workbench import FolderCache, Progress, Workbench
from survarena_cohort.tables import load_file
from survarena_cohort.yaml_file import MAX_BYTES, plain_yaml

PathLike = str | os.PathLike[str]


def _parameters(path: PathLike) -> Parameters:
    from pykwalify.errors import PyKwalifyException

    from survarena_baselines.imaging.extractor import extractor_for

    plain_yaml(upload := load_file(path, MAX_BYTES))
    try:
        extractor_for(json.dumps(parameters := yaml.safe_load(upload.content)))
    except (PyKwalifyException, ValueError, TypeError, yaml.YAMLError) as error:
        said = " ".join(str(getattr(error, "msg", error)).split())
        raise InputError(Fault(f"PyRadiomics refuses it: {said[:400]}", str(path))) from None
    return dict(parameters)


def _stem(path: Path) -> str:
    ending = next((e for e in (*IMAGE_ENDINGS, ".dcm") if path.name.lower().endswith(e)), "")
    return path.name[: len(path.name) - len(ending)]


def _members(folder: Path, endings: tuple[str, ...]) -> dict[str, Path]:
    """A folder's image files and DICOM folders, by patient."""
    paths = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    paths = [path for path in paths if path.is_dir() or path.name.lower().endswith(endings)]
    if len(found := {_stem(path): path for path in paths}) < len(paths):
        twice = listed(path.name for path in paths if path not in found.values())
        raise InputError(f"{folder} holds {twice} under another ending too; keep one")
    return found


def _pairs(image: Path, mask: Path) -> dict[str, tuple[Path, Path]]:
    images = _members(image, IMAGE_ENDINGS) if image.is_dir() and mask.is_dir() else {}
    if not images:
        return {_stem(image): (image, mask)}
    masks = _members(mask, (*IMAGE_ENDINGS, ".dcm"))
    return {
        id: (
            path,
            masks.get(f"{id}_mask") or (image != mask and masks.get(id)) or mask / f"{id}_mask",
        )
        for id, path in images.items()
        if not id.endswith("_mask")
    }


def extract_radiomics(
    image: PathLike,
    mask: PathLike,
    *,
    parameters: PathLike | None = None,
    label: Sequence[int] = (),
    structure: Sequence[str] = (),
    processes: int = -1,
    cache: PathLike | None = None,
    progress: Progress = lambda *_: None,
) -> pd.DataFrame:
    """A row of features for each patient, indexed by id. `fault` says why a row is blank.

    `image` and `mask` are one patient's, or two folders in which the mask of `ID` is called `ID`
    or `ID_mask`. `parameters` is a PyRadiomics parameter file, by default the RADCURE settings.
    Results are kept in the folder `cache`, by content and settings.
    """
    require("imaging", "radiomics")
    settings = RADCURE if parameters is None else _parameters(parameters)
    labels = tuple(label) or tuple(filter(None, [(settings.get("setting") or {}).get("label")]))
    pairs = _pairs(Path(image), Path(mask))
    studies = [SourceStudy(*pair, labels, tuple(structure)) for pair in pairs.values()]
    bench = Workbench(FolderCache(Path(cache)) if cache else FolderCache(), progress, processes)
    table, faults = extract_all(studies, bench, settings)
    table = pd.concat([table, pd.Series(faults, table.index, object, "fault")], axis=1)
    return table.set_axis(pd.Index(list(pairs), name="id"))
