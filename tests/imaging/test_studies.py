import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from survarena_cohort.faults import InputError
from survarena_cohort.imaging.files import from_released
from survarena_cohort.imaging.released import BadStudy, require_bare
from survarena_cohort.imaging.study import SourceStudy
from tests.imaging import dicom

CT = np.random.default_rng(0).integers(-1000, 1000, (10, 20, 24)).astype(np.int16)
TUMOUR = np.zeros(CT.shape, np.uint8)
TUMOUR[2:5, 4:9, 10:17] = 1
ORIGIN, SPACING = (-12.25, 30.5, 101.0), (0.75, 0.75, 2.0)


def image_of(values, origin=ORIGIN, spacing=SPACING):
    image = sitk.GetImageFromArray(values)
    image.SetOrigin(origin)
    image.SetSpacing(spacing)
    return image


def study(folder, mask, image=None, ending=".nrrd", **choice):
    paths = folder / f"ct{ending}", folder / f"mask{ending}"
    for path, part in zip(paths, (image or image_of(CT), mask), strict=True):
        sitk.WriteImage(part, path)
    return SourceStudy(*paths, **choice)


ORDINARY = {
    "255": image_of(TUMOUR * 255),
    "floats": image_of(TUMOUR.astype(np.float32)),
    "noise in the origin": image_of(TUMOUR, np.add(ORIGIN, [0.004, -0.004, 0.01])),
    "cropped": image_of(TUMOUR)[8:20, 2:12, 1:6],
    "flipped": image_of(TUMOUR)[:, ::-1, ::-1],
    "axes swapped": sitk.PermuteAxes(image_of(TUMOUR), (2, 0, 1)),
}


@pytest.mark.parametrize("ending", [".nrrd", ".nii.gz"])
@pytest.mark.parametrize("mask", ORDINARY.values(), ids=ORDINARY)
def test_an_ordinary_mask_gives_the_same_files_as_a_clean_one(tmp_path, mask, ending):
    clean = study(tmp_path, image_of(TUMOUR)).released()
    given = study(tmp_path, mask, ending=ending)
    assert given.released() == clean
    assert given.volume() == pytest.approx(3 * 5 * 7 * 0.75**2 * 2 / 1000, abs=1e-6)


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (image_of(TUMOUR * 0), "empty"),
        (image_of(TUMOUR + np.roll(TUMOUR, 4, 0) * 2), r"several labels \(1, 2\)"),
        (image_of(TUMOUR, (0, 0, 0)), "does not lie on"),
        (image_of(TUMOUR, np.add(ORIGIN, [0.3, 0, 0])), "does not lie on"),
        (image_of(TUMOUR, np.add(ORIGIN, [0, 0, 2])), "does not lie on"),
        (image_of(TUMOUR, spacing=(1.5, 1.5, 2)), "does not lie on"),
        (image_of(TUMOUR[:6], np.add(ORIGIN, [0, 0, 14])), "reaches outside"),
        (sitk.GetImageFromArray(TUMOUR[3]), "three dimensions"),
    ],
)
def test_a_faulty_mask_is_refused_with_its_cause(tmp_path, mask, message):
    with pytest.raises(BadStudy, match=message):
        study(tmp_path, mask).read()


def test_chosen_labels_are_joined(tmp_path):
    mask = image_of(TUMOUR + np.roll(TUMOUR, 4, 0) * 2 + np.roll(TUMOUR, 8, 1) * 3)
    one = study(tmp_path, mask, labels=(2,)).volume()
    assert study(tmp_path, mask, labels=(1, 3)).volume() == pytest.approx(2 * one)
    with pytest.raises(BadStudy, match="it has 1, 2, 3"):
        study(tmp_path, mask, labels=(7,)).read()


def test_damaged_and_vast_files_are_refused(tmp_path):
    given = study(tmp_path, image_of(TUMOUR))
    whole = given.image.read_bytes()
    for content, message in (
        (whole[:2000], "cannot be read"),
        (b"id,time\n", "not NRRD or NIfTI"),
        (whole.replace(b"sizes: 24 20 10", b"sizes: 9000 9000 9000"), "the limit"),
    ):
        given.image.write_bytes(content)
        with pytest.raises(BadStudy, match=message):
            given.read()


def test_released_files_keep_every_voxel_and_no_header_field(tmp_path):
    image = image_of(CT)
    image.SetMetaData("patient", "SECRET")
    given = study(tmp_path, image_of(TUMOUR), image)
    assert b"SECRET" in given.image.read_bytes()
    with pytest.raises(InputError, match="only geometry"):
        require_bare(given.image.read_bytes())
    for content, values in zip(given.released(), (CT, TUMOUR), strict=True):
        require_bare(content)
        back = from_released(content)
        assert np.array_equal(sitk.GetArrayFromImage(back), values)
        assert (back.GetOrigin(), back.GetSpacing()) == (ORIGIN, SPACING)


def test_dicom_gives_hounsfield_units_and_contours_with_holes(tmp_path):
    dicom.write_series(tmp_path, CT, np.arange(10) * 2.0)
    ring = [dicom.square(3.5, 9.5, 4), dicom.square(5.5, 7.5, 4)]
    node = [dicom.square(8.5, 11.5, 4.01)]
    dicom.write_structures(tmp_path / "rs.dcm", {"GTVp": ring, "GTVn": node, "Body": ring})
    image, mask = SourceStudy(tmp_path, tmp_path, structures=("gtv*",)).read()
    expected = np.zeros_like(TUMOUR)
    expected[2, 4:10, 4:10] = expected[2, 9:12, 9:12] = 1
    expected[2, 6:8, 6:8] = 0
    assert np.array_equal(sitk.GetArrayFromImage(image), CT)
    assert np.array_equal(sitk.GetArrayFromImage(mask), expected)
    assert b"SECRET" not in b"".join(SourceStudy(tmp_path, tmp_path, (), ("GTVp",)).released())
    for wanted, message in (((), "several structures"), (("CTV",), "it has 'GTVp', 'GTVn'")):
        with pytest.raises(BadStudy, match=message):
            SourceStudy(tmp_path, tmp_path / "rs.dcm", structures=wanted).read()


@pytest.mark.parametrize(
    ("heights", "z", "frame", "message"),
    [
        ([0, 2, 4, 6, 10, 12, 14, 16, 18, 20], 4, dicom.FRAME, "not evenly stacked"),
        ([0, 2, 4, 4, 6, 8, 10, 12, 14, 16], 4, dicom.FRAME, "not evenly stacked"),
        (range(0, 20, 2), 5, dicom.FRAME, "does not lie on"),
        (range(0, 20, 2), 40, dicom.FRAME, "does not lie on"),
        (range(0, 20, 2), 4, "1.2.999", "another scan"),
    ],
)
def test_faulty_dicom_is_refused(tmp_path, heights, z, frame, message):
    dicom.write_series(tmp_path / "ct", CT, heights)
    dicom.write_structures(tmp_path / "rs.dcm", {"GTV": [dicom.square(3, 9, z)]}, frame)
    with pytest.raises(BadStudy, match=message):
        SourceStudy(tmp_path / "ct", tmp_path / "rs.dcm").read()


def test_slices_of_another_spacing_are_refused(tmp_path):
    dicom.write_series(tmp_path, CT, range(10))
    dicom.write_series(tmp_path, CT[:3], range(3), spacing=1.5)
    with pytest.raises(BadStudy, match="differ in their pixel spacing"):
        SourceStudy(tmp_path, tmp_path).read()


@pytest.mark.filterwarnings("ignore:The value for the data element")
def test_a_contour_too_long_for_explicit_vr_is_read(tmp_path):
    dicom.write_series(tmp_path / "ct", CT, range(10))
    points = [3.5, 3.5, 4] * 8000 + dicom.square(3.5, 9.5, 4)
    dicom.write_structures(path := tmp_path / "rs.dcm", {"GTV": [points]})
    contours = pydicom.dcmread(path)
    contours.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    pydicom.dcmwrite(path, contours)
    assert SourceStudy(tmp_path / "ct", path).volume() == 0.036


def test_two_series_in_one_folder_are_refused(tmp_path):
    for series in ("1.2.3", "1.2.4"):
        dicom.write_series(tmp_path, CT, range(10), series)
    with pytest.raises(BadStudy, match="holds 2"):
        SourceStudy(tmp_path, tmp_path).read()


def test_real_volumes(shared):
    ct = shared / "data" / "ct"
    lung = ct / "lung-phantom"
    nifti = SourceStudy(lung / "nifti/image/phantom.nii.gz", lung / "nifti/mask/mask.nii.gz")
    series = SourceStudy(lung / "dicom/image", lung / "dicom/mask/DCM_RS_00060.dcm")
    assert series.volume() == pytest.approx(nifti.volume(), rel=0.02)
    hn1 = SourceStudy(ct / "hn1/HN1006.nii.gz", ct / "hn1/HN1006_mask.nii.gz")
    assert hn1.volume() == pytest.approx(17.015, abs=5e-4)
