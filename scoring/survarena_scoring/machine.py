"""Compiling kernels, and the memory that they work in."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

Result = TypeVar("Result")

BATCH_BYTES = 200 * 2**20


@cache
def _sources(folder: Path) -> bytes:
    texts = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return b"".join(text for text in texts if b"numba.extending" in text)


def compiled(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile on first use, cache on disk, and release the GIL.

    numba checks its cache against the function's own file alone, and would run old code after a
    change to anything that the function calls. So a hash of those files goes into its name.
    """
    folders = Path(__file__).parent, Path(function.__code__.co_filename).parent
    function.__qualname__ += "_" + hashlib.sha256(b"".join(map(_sources, folders))).hexdigest()[:12]
    kernel: Callable[..., Result] = numba.njit(cache=True, nogil=True, error_model="numpy")(
        function
    )
    return kernel


def batches(total: int, bytes_each: int, most: int = 128) -> Iterator[slice]:
    """Slices of `range(total)` that each fit in `BATCH_BYTES`."""
    size = max(1, min(most, BATCH_BYTES // max(bytes_each, 1)))
    return (slice(start, min(start + size, total)) for start in range(0, total, size))


def aligned(shape: tuple[int, ...], dtype: type = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, dtype=np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
