"""One challenge must not release the outcomes that another, on the same patients, hides."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from survarena_cohort.cohort import Cohort
from survarena_server.challenges.models import Challenge
from survarena_server.challenges.release import SOURCE_PATIENTS
from survarena_server.errors import Conflict
from survarena_server.installation import Installation

# A table that was saved again has another hash, and unrelated tables share ids such as 1, 2, 3.
# So they also count as one when, among the shared ids, this many and this share of the patients
# with an event have it at the same time. Longer follow-up changes no such time.
SAME_EVENTS = 10
SAME_SHARE = 0.5
A_DAY = 0.04


def _others(
    session: Session, installation: Installation, slug: str
) -> Iterator[tuple[Challenge, Cohort]]:
    """With the patients of each version, since what an earlier one released stays released."""
    for other in session.scalars(select(Challenge).where(Challenge.slug != slug)):
        for digest in {version.files[SOURCE_PATIENTS] for version in other.versions}:
            yield other, Cohort.from_bytes(installation.files(other).get(digest))


def refuse_reuse(
    session: Session, installation: Installation, slug: str, cohort: Cohort, tables: list[str]
) -> None:
    """`cohort` has source ids. No message gives a count, which could be used to test guesses."""
    for other, theirs in _others(session, installation, slug):
        _, here, there = np.intersect1d(cohort.ids, theirs.ids, True, return_indices=True)
        events = cohort.event[here] & theirs.event[there]
        agree = (events & (np.abs(cohort.time[here] - theirs.time[there]) < A_DAY)).sum()
        same_table = not set(tables).isdisjoint(other.table_digests)
        if not (same_table or agree >= max(SAME_EVENTS, SAME_SHARE * events.sum())):
            continue
        released_here, released_there = (
            cohort.split[here] == "train",
            theirs.split[there] == "train",
        )
        if (released_there & ~released_here).any():
            raise Conflict(
                "another challenge on this table has released the outcomes of patients whom this "
                "one would hide; use the same training split, or other patients"
            )
        if other.published_at is None and (released_here & ~released_there).any():
            raise Conflict(
                "this training split would release outcomes that an unpublished challenge on the "
                "same table hides; use the same training split, or wait until it is published"
            )
