"""Importing this maps every table."""

from survarena_server.accounts import models as accounts
from survarena_server.audit import models as audit
from survarena_server.challenges import models as challenges
from survarena_server.columns import Base
from survarena_server.jobs import models as jobs
from survarena_server.leaderboards import models as leaderboards
from survarena_server.sites import models as sites
from survarena_server.submissions import models as submissions
from survarena_server.teams import models as teams
from survarena_server.uploads import models as uploads

__all__ = [
    "Base",
    "accounts",
    "audit",
    "challenges",
    "jobs",
    "leaderboards",
    "sites",
    "submissions",
    "teams",
    "uploads",
]
