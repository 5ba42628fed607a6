"""The optional libraries, and the one line that says how to get them."""

import importlib.util
from typing import Literal

Extra = Literal["cluster", "deep", "imaging"]
_MODULES = {
    "cluster": ("psycopg", "redis", "s3fs"),
    "deep": ("torch",),
    "imaging": ("SimpleITK", "pydicom", "radiomics"),
}


class MissingExtra(ImportError):
    def __init__(self, extra: Extra, what: str) -> None:
        super().__init__(f"{what} needs an extra: run `pip install '.[{extra}]'` in a clone")


def installed(extra: Extra) -> bool:
    return all(map(importlib.util.find_spec, _MODULES[extra]))


def require(extra: Extra, what: str) -> None:
    if not installed(extra):
        raise MissingExtra(extra, what)
