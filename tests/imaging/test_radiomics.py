import io
import json

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
import yaml
from radiomics.featureextractor import RadiomicsFeatureExtractor

import survarena
from survarena.demo.head_and_neck import scan, write_study
from survarena_baselines.imaging import radiomics
from tests.processes import run

REFERENCE = {
    "sarcoma": ("sarcoma/CT_image.nii.gz", "sarcoma/CT_mask.nii.gz"),
    "lung-phantom": (
        "lung-phantom/nifti/image/phantom.nii.gz",
        "lung-phantom/nifti/mask/mask.nii.gz",
    ),
}


@pytest.mark.parametrize("name", REFERENCE)
def test_all_values_match_the_reference(shared, name):
    paths = [shared / "data" / "ct" / path for path in REFERENCE[name]]
    found = json.loads(run("radiomics", *paths, "--json").stdout)
    expected = pd.read_csv(shared / "reference" / "radiomics" / f"{name}.csv")
    assert list(found["features"]) == list(expected["feature"]) and len(expected) == 1316
    np.testing.assert_allclose(list(found["features"].values()), expected["value"], 1e-6, 1e-12)
    assert found["seconds"] > 0


SETTINGS = {
    "radcure": radiomics.RADCURE,
    "normalized": {
        "setting": {"normalize": True, "normalizeScale": 100, "resampledPixelSpacing": [2, 2, 0]},
        "imageType": {"Original": {"binWidth": 5}, "LoG": {"sigma": [2.0]}},
    },
    "linear": {
        "setting": {"interpolator": "sitkLinear", "resampledPixelSpacing": [1, 1, 1], "label": 1},
        "featureClass": {"glcm": ["Contrast"], "firstorder": None},
    },
    "as it is": {"setting": {"resegmentRange": [60, 200]}},
}


@pytest.mark.filterwarnings("ignore:the load_module")  # in stock PyRadiomics
@pytest.mark.parametrize("spacing", [(1, 1, 3), (0.9, 0.9, 2), (1, 1, 1)])
@pytest.mark.parametrize("parameters", SETTINGS.values(), ids=SETTINGS)
def test_values_equal_stock_pyradiomics(tmp_path, parameters, spacing):
    """At a spacing of 1, grid points fall on voxels, where rounding decides the truncation."""
    image, mask = scan(np.random.default_rng(1), 1, 40, (40, 140, 140), spacing)
    write_study(tmp_path, "a", image, np.roll(mask, (12, 3, -9), (0, 1, 2)), spacing)
    (file := tmp_path / "parameters.yaml").write_text(yaml.safe_dump(parameters))
    paths = [str(tmp_path / kind / "a.nii.gz") for kind in ("images", "masks")]
    stock = RadiomicsFeatureExtractor(str(file), additionalInfo=False).execute(*paths)
    ours = survarena.extract_radiomics(*paths, parameters=file).drop(columns="fault").iloc[0]
    assert list(ours.index) == list(stock)
    np.testing.assert_allclose(ours, [float(value) for value in stock.values()], 1e-9, 1e-12)


def test_a_folder_survives_bad_scans_and_is_not_computed_twice(tmp_path, monkeypatch):
    rng = np.random.default_rng(2)
    for id in ("007", "b", "empty", "alone", "speck"):
        image, mask = scan(rng, 1, 30)
        if id in ("empty", "speck"):
            mask[:] = 0
            mask[5, 5, 5] = id == "speck"
        write_study(tmp_path, id, image, mask)
    (tmp_path / "masks" / "alone.nii.gz").unlink()
    folders = tmp_path / "images", tmp_path / "masks"
    done = run("radiomics", *folders, ok=False)
    assert all(f"patient {id}:" in done.stderr for id in ("empty", "alone", "speck"))
    table = pd.read_csv(io.StringIO(done.stdout), dtype={"id": str}).set_index("id")
    assert table.shape == (5, 1316) and list(table.dropna().index) == ["007", "b"]

    measured, extract = [], radiomics.extract
    monkeypatch.setattr(radiomics, "extract", lambda s, p: measured.append(s) or extract(s, p))
    changed = sitk.ReadImage(folders[0] / "b.nii.gz") + 1
    sitk.WriteImage(changed, folders[0] / "b.nii.gz")
    again = survarena.extract_radiomics(*folders, processes=1)
    assert {study.image.name[0] for study in measured} == {"b", "e", "s"}
    mean = "original_firstorder_Mean"
    assert list((again[mean] - table[mean]).dropna().round(2)) == [0, 1]


@pytest.mark.parametrize("text", ["setting: {binWidth: -1}", "settings: {}", "[1]", "a: [b"])
def test_a_faulty_parameter_file_is_named(tmp_path, text):
    (file := tmp_path / "p.yaml").write_text(text)
    with pytest.raises(survarena.InputError, match=r"p\.yaml"):
        survarena.extract_radiomics("a.nrrd", "b.nrrd", parameters=file)
