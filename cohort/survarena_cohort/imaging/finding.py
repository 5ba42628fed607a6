"""Finding each patient's files on this machine, and checking them."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path

from survarena_cohort.faults import listed
from survarena_cohort.imaging.released import BadStudy
from survarena_cohort.imaging.study import SourceStudy, Study
from survarena_cohort.imaging.workbench import Workbench
from survarena_cohort.selection import Selection

_FIELD = re.compile(r"\{([^{}]+)\}")


def _volume(study: Study) -> bytes:
    return repr(study.volume()).encode()


@dataclass(frozen=True)
class LocalImages:
    """An `Imager` for paths that are relative to `folder`."""

    folder: Path
    bench: Workbench

    def _paths(self, pattern: str, rows: Selection) -> list[Path | BadStudy]:
        cells = {
            name: (rows.ids if name == "id" else rows.column(name)).text
            for name in _FIELD.findall(pattern)
        }

        def find(row: int) -> Path | BadStudy:
            def filled(text: str, escape: bool) -> str:
                value = {name: column[row] for name, column in cells.items()}
                return _FIELD.sub(
                    lambda f: glob.escape(value[f[1]]) if escape else value[f[1]], text
                )

            if blank := [name for name, column in cells.items() if not column[row]]:
                return BadStudy(f"its {listed(blank)} is blank")
            # Only * is special, so that a folder may be called CT [2020].
            wanted = filled(re.sub(r"([?\[])(?![^{]*\})", r"[\1]", pattern), escape=True)
            found = sorted(glob.glob(wanted, root_dir=self.folder))  # noqa: PTH207 - may be absolute
            if len(found) == 1:
                return self.folder / found[0]
            path = self.folder / filled(pattern, escape=False)
            return BadStudy(f"{path} matches {listed(found)}" if found else f"{path} is missing")

        return [find(row) for row in range(len(rows.ids))]

    def __call__(self, rows: Selection) -> list[tuple[Study, float] | BadStudy]:
        spec = rows.data.images
        assert spec is not None
        found: list[Study | BadStudy] = []
        for image, mask in zip(
            *(self._paths(p, rows) for p in (spec.image, spec.mask)), strict=True
        ):
            if isinstance(image, BadStudy):
                found.append(image)
            elif isinstance(mask, BadStudy):
                found.append(mask)
            else:
                found.append(SourceStudy(image, mask, tuple(spec.label), tuple(spec.structure)))
        studies = [study for study in found if isinstance(study, Study)]
        volumes = dict(zip(studies, self.bench.run("Images", "", _volume, studies), strict=True))

        def measured(study: Study) -> tuple[Study, float] | BadStudy:
            volume = volumes[study]
            return volume if isinstance(volume, BadStudy) else (study, float(volume))

        return [study if isinstance(study, BadStudy) else measured(study) for study in found]
