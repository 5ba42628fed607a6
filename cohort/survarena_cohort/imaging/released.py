"""The one form in which images are stored and released: NRRD, with geometry for a header.

NRRD keeps geometry in double precision, and its header is text that a server can hold to a list.
"""

import math
import re

from survarena_cohort.faults import InputError

# A whole-body CT of thin slices has 512 × 512 × 2,000.
MAX_VOXELS = 2**30
MAX_FILE_BYTES = 2**31
HEADER_BYTES = 2048
_VECTOR = r"\((?:[-+.\de]{1,25},){2}[-+.\de]{1,25}\)"
_HEADER = re.compile(
    rf"""NRRD0004
# Complete NRRD file format specification at:
# http://teem.sourceforge.net/nrrd/format.html
type: (?:(?:unsigned |signed )?(?:char|short|int|long long int)|float|double)
dimension: 3
space: left-posterior-superior
sizes: (\d{{1,5}}) (\d{{1,5}}) (\d{{1,5}})
space directions: {_VECTOR} {_VECTOR} {_VECTOR}
kinds: domain domain domain
(?:endian: little
)?encoding: gzip
space origin: {_VECTOR}

""".encode()
)


class BadStudy(Exception):
    """One patient's image or mask cannot be used. The message says why, and how to mend it."""


def require_size(sizes: tuple[int, ...]) -> None:
    if math.prod(sizes) > MAX_VOXELS:
        raise BadStudy(f"it has over {MAX_VOXELS:,} voxels, the limit")


def require_bare(opening: bytes) -> None:
    """Refuse a file whose first `HEADER_BYTES` hold anything but geometry."""
    match = _HEADER.match(opening)
    if not match or math.prod(map(int, match.groups())) > MAX_VOXELS:
        raise InputError(
            f"an image must be NRRD of up to {MAX_VOXELS:,} voxels with only geometry in its "
            "header, as `survarena challenge create` writes it"
        )
