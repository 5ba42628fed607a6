"""The hashes that tie a leaderboard to the protocol and the outcomes fixed at the opening."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import asdict

from survarena_cohort.challenge_file import ChallengeFile
from survarena_cohort.predictions import packed
from survarena_scoring.entry import Entry
from survarena_server.challenges.models import Version
from survarena_server.columns import Json
from survarena_server.storage import digest_of

# The files of an export, beside its predictions.
MANIFEST, BOARD, OUTCOMES = "manifest.json", "leaderboard.json", "test_outcomes.csv"


def protocol_hash(protocol: Json) -> str:
    return digest_of(json.dumps(protocol, sort_keys=True, separators=(",", ":")).encode())


def outcomes_hash(salt: str, outcomes: bytes) -> str:
    return digest_of(salt.encode() + outcomes)


def inputs_hash(salt: str, protocol: Json, entries: Sequence[Entry]) -> str:
    """Of all that a leaderboard is computed from. Each version's outcomes have their own salt."""
    entered = sorted([entry.name, entry.baseline, digest_of(packed(entry))] for entry in entries)
    return digest_of(json.dumps([salt, protocol_hash(protocol), entered]).encode())


def new_version(spec: ChallengeFile, outcomes: bytes) -> Version:
    """Deadlines may move, and so are no part of the protocol."""
    protocol = {
        "challenge": spec.slug,
        "endpoint": spec.endpoint,
        "origin": str(spec.moment),
        "scoring": json.loads(json.dumps(asdict(spec.protocol))),
        "features": list(spec.data.described),
        "baselines": [baseline.model_dump() for baseline in spec.baselines],
        "phases": [
            {"name": p.name, "split": p.split, "accepts": p.accepts, "max_submissions": p.quota}
            for p in spec.phases
        ],
        "containers": spec.containers.model_dump(),
        "absent_features": spec.absent_features,
    }
    salt = secrets.token_hex(32)
    hashed = outcomes_hash(salt, outcomes)
    return Version(reason="The opening", protocol=protocol, salt=salt, outcomes_hash=hashed)
