"""A setting for processes that are wholly ours."""

import atexit
import gc


def collect_seldom() -> None:
    """Importing the libraries makes a million objects, which Python would search time and again."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
