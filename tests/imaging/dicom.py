"""DICOM series and structure sets, written as a scanner and a planning system would."""

import numpy as np
from pydicom import Dataset, uid

FRAME = uid.generate_uid(entropy_srcs=["frame"])


def _save(path, kind, **fields):
    data = Dataset()
    data.update({"PatientName": "SECRET^NAME", "SOPClassUID": kind} | fields)
    data.SOPInstanceUID = uid.generate_uid()
    data.save_as(path, implicit_vr=True, little_endian=True, enforce_file_format=True)


def write_series(folder, values, heights, series="1.2.3", spacing=1.0):
    """File names run against the order of the slices."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (plane, z) in enumerate(zip(values, heights, strict=True)):
        _save(
            folder / f"{series}-{900 - number}",
            uid.CTImageStorage,
            Modality="CT",
            SeriesInstanceUID=series,
            FrameOfReferenceUID=FRAME,
            ImagePositionPatient=[0, 0, z],
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            PixelSpacing=[spacing, spacing],
            Rows=plane.shape[0],
            Columns=plane.shape[1],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=16,
            BitsStored=16,
            HighBit=15,
            PixelRepresentation=0,
            RescaleSlope=1,
            RescaleIntercept=-1024,
            PixelData=(plane + 1024).astype(np.uint16).tobytes(),
        )


def square(low, high, z):
    return [low, low, z, high, low, z, high, high, z, low, high, z]


def _item(**fields):
    (item := Dataset()).update(fields)
    return item


def write_structures(path, structures, frame=FRAME):
    numbered = list(enumerate(structures.items(), start=1))
    _save(
        path,
        uid.RTStructureSetStorage,
        Modality="RTSTRUCT",
        StructureSetROISequence=[
            _item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for number, (name, _) in numbered
        ],
        ROIContourSequence=[
            _item(
                ReferencedROINumber=number,
                ContourSequence=[
                    _item(ContourGeometricType="CLOSED_PLANAR", ContourData=points)
                    for points in contours
                ],
            )
            for number, (_, contours) in numbered
        ],
    )
