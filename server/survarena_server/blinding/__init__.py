"""Who sees what. Every route, page and download asks here, and what is not listed is denied.

Views are built by naming the fields to show, never by removing the ones to hide, so a field added
to a model or a result stays hidden until it is listed here.
"""

from survarena_server.blinding.records import (
    challenge_view,
    download,
    downloads,
    imaging_listings,
    submission_view,
    team_view,
    version_view,
)
from survarena_server.blinding.results import (
    coarse_analyses,
    coarse_board,
    coarse_comparisons,
    ladder_view,
    may_see_board,
    require_board,
    rounded,
    sees_exactly,
)
from survarena_server.blinding.roles import (
    Viewer,
    no_such_challenge,
    require_agreed_team,
    require_creator,
    require_member,
    require_organizer,
    require_own,
    require_sight,
    require_site,
    require_team,
    viewer_of,
)
from survarena_server.blinding.sites import site_report_view, site_reports, site_view

__all__ = [
    "Viewer",
    "challenge_view",
    "coarse_analyses",
    "coarse_board",
    "coarse_comparisons",
    "download",
    "downloads",
    "imaging_listings",
    "ladder_view",
    "may_see_board",
    "no_such_challenge",
    "require_agreed_team",
    "require_board",
    "require_creator",
    "require_member",
    "require_organizer",
    "require_own",
    "require_sight",
    "require_site",
    "require_team",
    "rounded",
    "sees_exactly",
    "site_report_view",
    "site_reports",
    "site_view",
    "submission_view",
    "team_view",
    "version_view",
    "viewer_of",
]
