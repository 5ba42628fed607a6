"""Radiomics of simulated full-size CTs, against stock PyRadiomics with the same settings."""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor
from threadpoolctl import threadpool_limits

import survarena
from benchmarks.targets import finish, report, seconds
from survarena.demo.head_and_neck import scan, write_study
from survarena_baselines.imaging.radiomics import RADCURE

SHAPE, SPACING = (120, 512, 512), (0.9765625, 0.9765625, 2.0)
VOLUMES = (5, 10, 20, 30, 45, 60)


def one_core(folder: Path, volume: int) -> tuple[float, ...]:
    """Seconds from the files to the values: ours, stock, and stock without its diagnostics."""
    paths = [str(folder / kind / f"{volume}.nii.gz") for kind in ("images", "masks")]
    found: list[Any] = []

    def ours() -> None:
        with tempfile.TemporaryDirectory() as cache:
            found.append(survarena.extract_radiomics(*paths, cache=cache).iloc[0])

    def stock(diagnostics: bool) -> None:
        found.append(RadiomicsFeatureExtractor(RADCURE, additionalInfo=diagnostics).execute(*paths))

    times = tuple(seconds(work, 3) for work in (ours, partial(stock, True), partial(stock, False)))
    assert all(found[0][name] == float(value) for name, value in found[-1].items())
    return times


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, rng = Path(scratch), np.random.default_rng(0)
        for volume in VOLUMES:
            write_study(folder, str(volume), *scan(rng, volume, 35, SHAPE, SPACING), SPACING)
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
        with threadpool_limits(1):
            times = {volume: one_core(folder, volume) for volume in VOLUMES}
            for volume, (ours, stock, bare) in (
                *times.items(),
                ("all", np.sum([*times.values()], 0)),
            ):
                report(
                    f"{volume} mL: {ours:.2f} s; stock {stock:.2f} s, {stock / ours:.1f}×; without "
                    f"diagnostics {bare:.2f} s, {bare / ours:.1f}×; equal values",
                    bool(stock / ours >= 3),
                )
            for number in range(18):
                write_study(folder, f"more{number}", *scan(rng, 25, 35, SHAPE, SPACING), SPACING)

            def whole(processes: int, cache: str) -> float:
                folders = folder / "images", folder / "masks"
                options: Any = {"processes": processes, "cache": folder / cache}
                return seconds(lambda: survarena.extract_radiomics(*folders, **options))

            one, every, again = whole(1, "one"), whole(-1, "every"), whole(-1, "every")
        cores = os.cpu_count() or 1
        report(
            f"24 CTs: {one:.1f} s on one core, {every:.1f} s on {cores}", one / every > 0.7 * cores
        )
        report(f"Again, from the cache: {again:.1f} s", again < every / 4)
    finish()


if __name__ == "__main__":
    main()
