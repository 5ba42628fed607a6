"""Queue each stored test leaderboard again, so that the tests of near copies are withheld."""

from alembic import op

revision = "0003"
down_revision = "0002"

_RANKED = "split = 'test' AND id IN (SELECT phase_id FROM boards)"


def upgrade() -> None:
    op.execute(
        f"UPDATE boards SET inputs = '' WHERE phase_id IN (SELECT id FROM phases WHERE {_RANKED})"
    )
    op.execute(f"UPDATE phases SET revision = revision + 1 WHERE {_RANKED}")
    op.execute(
        "INSERT INTO jobs (kind, queue, challenge_id, phase_id, turn, state, attempts, ready_at) "
        "SELECT 'rank', 'scoring', challenge_id, id, 0, 'queued', 0, '2000-01-01 00:00:00.000000' "
        f"FROM phases WHERE {_RANKED}"
    )
