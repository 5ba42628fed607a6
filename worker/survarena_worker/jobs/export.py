"""The archive from which `survarena verify` computes the test leaderboard again."""

import json
import tempfile
import zipfile
from importlib.metadata import version

from survarena_cohort.predictions import as_frame
from survarena_cohort.tables import csv_bytes
from survarena_server import blinding
from survarena_server.challenges.fair_play import BOARD, MANIFEST, OUTCOMES
from survarena_server.submissions.service import find
from survarena_worker.context import Assignment


def run(assignment: Assignment) -> None:
    challenge, storage, board = assignment.challenge, assignment.storage, assignment.board()
    ids, horizon = assignment.patients("test").ids, challenge.protocol.horizon
    with assignment.installation.read() as session:
        rows = {entry["name"]: find(session, entry["id"]) for entry in board["entries"]}
    files = {name: f"predictions/{row.public_id}.csv" for name, row in rows.items()}
    manifest = {
        "format": 1,
        "software": version("survarena"),
        "versions": [blinding.version_view(each) for each in challenge.versions],
        "salt": challenge.versions[-1].salt,
        "predictions": files,
    }
    with tempfile.TemporaryFile() as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(MANIFEST, json.dumps(manifest, indent=1))
            archive.writestr(BOARD, json.dumps(board))
            archive.writestr(OUTCOMES, storage.get(challenge.files[OUTCOMES]))
            for name, row in rows.items():
                assignment.check()
                table = as_frame(assignment.entry(row), ids, horizon)
                archive.writestr(files[name], csv_bytes(table))
        file.seek(0)
        assignment.deliver(file)
