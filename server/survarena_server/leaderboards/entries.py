"""One test entry in depth, and any two side by side."""

import json

from survarena_server import blinding
from survarena_server.access import Access
from survarena_server.columns import Json
from survarena_server.errors import NotFound
from survarena_server.jobs.models import Kind
from survarena_server.jobs.products import Product
from survarena_server.jobs.queue import put_first
from survarena_server.leaderboards.service import Shown, leaderboard
from survarena_server.submissions.service import find


def _standing(shown: Shown, id: str) -> Json:
    for entry in shown.stored.board["entries"]:
        if entry["id"] == id:
            return dict(entry)
    raise NotFound("there is no such entry on the leaderboard")


def _heading(shown: Shown) -> Json:
    board = shown.stored.board
    return shown.heading | {key: board[key] for key in ("precision", "protocol", "cohort")}


def entry(access: Access, slug: str, id: str) -> Json:
    """`analyses` is null while `updating`, and where no coarse curve would be safe to show."""
    with access.read(slug) as viewer:
        challenge = viewer.challenge
        shown = leaderboard(viewer, challenge.test_phase)
        standing, row = _standing(shown, id), find(viewer.session, id)
        exact = blinding.sees_exactly(viewer, challenge.test_phase, f"the analyses of entry {id}")
    installation, digest = access.installation, row.analyses_digest
    analyses = json.loads(installation.files(challenge).get(digest)) if digest else None
    if updating := analyses is None:
        with installation.write() as session:
            put_first(session, row)
    if not exact:  # what is scored cannot change once it is published
        detail = {"team": row.team_id, "subject": "a team's curves"}
        published = str(challenge.published_at)
        curves = Product(challenge, Kind.COARSEN, published, detail).json(installation)
        updating |= curves is None
        analyses = blinding.coarse_analyses(analyses, curves[id]) if analyses and curves else None
    found = {"comparisons": shown.stored.comparisons.get(standing["name"], [])}
    return _heading(shown) | standing | found | {"analyses": analyses, "updating": updating}


def comparison(access: Access, slug: str, first: str, second: str) -> Json:
    """`withheld` is true for two entries so alike that their difference tells of a few patients."""
    with access.read(slug) as viewer:
        shown = leaderboard(viewer, viewer.challenge.test_phase)
        pair = [_standing(shown, id) for id in (first, second)]
    detail = {"entries": [[row["id"], row["name"]] for row in pair], "subject": "two entries"}
    product = Product(viewer.challenge, Kind.COMPARE, shown.stored.board["inputs"], detail)
    found = product.json(access.installation, lambda: access.rates.count("comparisons", access.who))
    withheld = bool(found and found["alike"] and not viewer.organizes)
    rows = found["comparisons"] if found and not withheld else []
    return _heading(shown) | {
        "updating": found is None,
        "withheld": withheld,
        "entries": pair,
        "comparisons": rows if viewer.organizes else blinding.coarse_comparisons(rows),
    }
