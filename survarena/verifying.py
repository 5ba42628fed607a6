"""`verify`: compute an exported leaderboard again, and check it against its hashes."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from survarena_cohort.faults import InputError
from survarena_cohort.outcomes import read_outcomes
from survarena_cohort.predictions import read_predictions
from survarena_cohort.tables import Limits, Upload
from survarena_scoring.analyses.ensemble import ensemble
from survarena_scoring.board import MAX_ENTRIES, score_entries
from survarena_scoring.protocol import Protocol
from survarena_server.challenges import fair_play

Json = dict[str, Any]

# Another processor adds in another order.
TOLERANCE = 1e-9
MAX_UNPACKED = 32 * 2**30


def _differences(ours: Any, theirs: Any, where: str) -> Iterator[str]:
    """Whatever was computed here must stand, the same, in the archive."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in (key for key in ours if key != "notices"):
            yield from _differences(ours[key], theirs.get(key), f"{where}.{key}")
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        for index, (one, other) in enumerate(zip(ours, theirs, strict=True)):
            label = one.get("name", index) if isinstance(one, dict) else index
            yield from _differences(one, other, f"{where}[{label}]")
    elif isinstance(ours, float) and isinstance(theirs, float):
        if not math.isclose(ours, theirs, abs_tol=TOLERANCE):
            yield f"{where} is {theirs!r} in the archive, and computes to {ours!r}"
    elif ours != theirs:
        yield f"{where} differs from what its predictions give"


def _check(read: Callable[[str], bytes]) -> Json:
    manifest, board = (json.loads(read(name)) for name in (fair_play.MANIFEST, fair_play.BOARD))
    if manifest["format"] != 1:
        raise InputError("the archive is from a newer survarena")
    version, salt, content = manifest["versions"][-1], manifest["salt"], read(fair_play.OUTCOMES)
    scoring = version["protocol"]["scoring"]
    protocol = Protocol(**scoring | {"metrics": tuple(scoring["metrics"])})
    cohort, _ = read_outcomes(Upload(fair_play.OUTCOMES, content))
    baselines = {entry["name"] for entry in board["entries"] if entry["baseline"]}
    entries = [
        read_predictions(
            Upload(at, read(at)), name, cohort.ids, protocol.horizon, name in baselines
        )
        for name, at in manifest["predictions"].items()
    ]
    hashes = {
        "protocol_hash": fair_play.protocol_hash(version["protocol"]),
        "outcomes_hash": fair_play.outcomes_hash(salt, content),
        "inputs": fair_play.inputs_hash(salt, version["protocol"], entries),
    }
    what = "the protocol does", "the test outcomes do", "the predictions do"
    problems = [
        f"{subject} not match the hash on record"
        for subject, (key, found) in zip(what, hashes.items(), strict=True)
        if found != (version | board)[key]
    ]
    job = cohort.time, cohort.event, entries, protocol
    computed = {**score_entries(*job, "cpu"), "ensemble": ensemble(*job)}
    problems += _differences(computed, board, "leaderboard")
    known = {"challenge": version["protocol"]["challenge"], "version": version["number"]}
    return known | hashes | {"entries": len(entries), "problems": problems}


def verify(export: str | os.PathLike[str]) -> Json:
    """Check an export, zipped or unpacked. It passes if the answer's `problems` is empty.

    Its three hashes must also be those that the challenge published, or the whole archive could
    have been made anew.
    """
    path = Path(export)
    try:
        if path.is_dir():
            return _check(lambda name: (path / name).read_bytes())
        with zipfile.ZipFile(path) as archive:
            sizes = [member.file_size for member in archive.infolist()] or [0]
            if (
                max(sizes) > Limits.size
                or sum(sizes) > MAX_UNPACKED
                or len(sizes) > 2 * MAX_ENTRIES
            ):
                raise InputError(f"{path} unpacks to more than any export does")
            return _check(archive.read)
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
    ) as error:
        raise InputError(f"{path} is not a whole export: {str(error)[:200]}") from None
