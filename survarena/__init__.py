"""Score prognostic models, and take part in challenges.

>>> import survarena
>>> survarena.score("outcomes.csv", {"mine": "predictions.csv"}, horizon=24)  # doctest: +SKIP
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from survarena.baselines import run_baseline
    from survarena.client import Client
    from survarena.comparing import compare_models
    from survarena.connection import ServerError
    from survarena.kinetics import fit_kinetics
    from survarena.leaderboard import Leaderboard
    from survarena.offline import score
    from survarena.radiomics import extract_radiomics
    from survarena.verifying import verify
    from survarena_cohort.faults import InputError

__all__ = [
    "Client",
    "InputError",
    "Leaderboard",
    "ServerError",
    "compare_models",
    "extract_radiomics",
    "fit_kinetics",
    "run_baseline",
    "score",
    "verify",
]

# Each name loads on first use, so that the command line starts without numpy or pandas.
_HOMES = {
    "Client": "survarena.client",
    "InputError": "survarena_cohort.faults",
    "Leaderboard": "survarena.leaderboard",
    "ServerError": "survarena.connection",
    "extract_radiomics": "survarena.radiomics",
    "run_baseline": "survarena.baselines",
    "compare_models": "survarena.comparing",
    "fit_kinetics": "survarena.kinetics",
    "score": "survarena.offline",
    "verify": "survarena.verifying",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("survarena")
    if name not in _HOMES:
        raise AttributeError(f"module 'survarena' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
