"""Simulated head-and-neck patients with small CTs, whose risk follows volume, texture and EMR."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from numpy.typing import NDArray
from scipy import ndimage

SHAPE, SPACING = (24, 48, 48), (1.5, 1.5, 3.0)  # voxels as (z, y, x); mm as (x, y, z)


def scan(
    rng: np.random.Generator,
    volume: float,
    mottle: float,
    shape: tuple[int, int, int] = SHAPE,
    spacing: tuple[float, float, float] = SPACING,
) -> tuple[NDArray[np.int16], NDArray[np.uint8]]:
    """A neck of soft tissue around a tumour of `volume` mL, mottled by `mottle` HU."""
    z, y, x = (
        (axis - length / 2) * step
        for axis, length, step in zip(
            np.ogrid[tuple(map(slice, shape))], shape, spacing[::-1], strict=True
        )
    )
    stretch, centre = rng.lognormal(0, 0.12, 3), rng.uniform(-4, 4, 3)
    radii = (volume * 1000 * 3 / (4 * np.pi) / stretch.prod()) ** (1 / 3) * stretch
    mask = sum(((a - c) / r) ** 2 for a, c, r in zip((x, y, z), centre, radii, strict=True)) <= 1
    blotches = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), (0.5, 1.2, 1.2))
    tissue = np.where(x**2 + y**2 < (0.48 * shape[1] * spacing[1]) ** 2, 30, -1000)
    values = np.where(mask, 110 + mottle * blotches / blotches.std(), tissue)
    noisy = values + 12 * rng.standard_normal(shape, np.float32)
    return noisy.round().astype(np.int16), np.asarray(mask, dtype=np.uint8)


def write_study(folder: Path, id: str, image: Any, mask: Any, spacing: Any = SPACING) -> None:
    import SimpleITK as sitk

    for kind, values in (("images", image), ("masks", mask)):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        (written := sitk.GetImageFromArray(values)).SetSpacing(spacing)
        sitk.WriteImage(written, folder / kind / f"{id}.nii.gz")


def write_patients(folder: Path, train: int, test: int, seed: int = 0) -> None:
    """`set` takes the first patients for training. Every coefficient is made up."""
    rng, patients = np.random.default_rng(seed), train + test
    size, texture, age = rng.normal(size=(3, patients)).clip(-2.5, 2.5)
    late, hpv = rng.random(patients) < 1 / (1 + np.exp(-size)), rng.random(patients) < 0.45
    hazard = 0.9 * size + 0.8 * texture + 0.6 * age + 0.4 * late - 1.1 * hpv
    death, last_seen = 60 * rng.exponential(np.exp(-hazard)), rng.uniform(18, 84, patients)
    table = pd.DataFrame(
        {
            "id": [f"SIM{number:04}" for number in range(patients)],
            "months": np.minimum(death, last_seen).round(2),
            "died": (death <= last_seen) * 1,
            "age": (62 + 9 * age).round(),
            "sex": rng.choice(["female", "male"], patients, p=[0.25, 0.75]),
            "t_stage": np.where(late, "T3-4", "T0-2"),
            "n_stage": rng.choice(["N0", "N1", "N2"], patients),
            "hpv": np.where(hpv, "positive", "negative"),
            "set": np.where(np.arange(patients) < train, "train", "test"),
        }
    )
    for id, volume, mottle in zip(
        table["id"], 3 * np.exp(0.6 * size), 35 * np.exp(0.4 * texture), strict=True
    ):
        write_study(folder, id, *scan(rng, volume, mottle))
    table.to_csv(folder / "simulated-necks.csv", index=False)


def definition(slug: str) -> dict[str, Any]:
    return {
        "slug": slug,
        "title": "Simulated: head and neck cancer, from CT and the clinical record",
        "description": (
            "All patients and their CTs are simulated. The baselines are models of the RADCURE "
            "challenge (Kazmierski et al. 2023), and a stack of them."
        ),
        "endpoint": "death",
        "origin": "diagnosis",
        "horizon_months": 24,
        "public": True,
        "data": {
            "table": "simulated-necks.csv",
            "id": "id",
            "outcome": {
                "time": {"column": "months", "unit": "months"},
                "event": {"column": "died", "occurred": [1], "censored": [0]},
            },
            "features": {n: {"column": n} for n in ("age", "sex", "t_stage", "n_stage", "hpv")},
            "images": {"image": "images/{id}.nii.gz", "mask": "masks/{id}.nii.gz"},
        },
        "split": {"column": "set", "train": ["train"], "test": ["test"]},
    }


def write_challenge(folder: Path, slug: str, train: int = 200, test: int = 150) -> Path:
    write_patients(folder, train, test)
    (path := folder / f"{slug}.yaml").write_text(yaml.safe_dump(definition(slug), sort_keys=False))
    return path
