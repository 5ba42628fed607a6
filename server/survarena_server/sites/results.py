"""The sites' reports, with what a worker has made of them."""

from survarena_cohort.external.report import notices_of
from survarena_server import blinding
from survarena_server.access import Access
from survarena_server.challenges.release import read_brief
from survarena_server.columns import Json
from survarena_server.jobs.models import Kind
from survarena_server.jobs.products import Product
from survarena_server.leaderboards.service import stored_state
from survarena_server.sites import service


def results(access: Access, slug: str) -> Json:
    """`updating` is true until the pooled figures and the shifts in case mix are in."""
    with access.read(slug) as viewer:
        challenge = viewer.challenge
        reports = blinding.site_reports(viewer, service.every(viewer.session, challenge))
        state = stored_state(viewer.session, challenge.test_phase)
    brief = read_brief(access.installation.files(challenge), challenge)
    sites = [
        blinding.site_report_view(name, report)
        | {"notices": notices_of(report.content, brief, challenge.version)}
        for name, report in reports.items()
    ]
    summary: Json | None = {"entries": [], "sites": {}}
    # A site sees its own report and nothing of the challenge's patients.
    if sites and not viewer.site:
        detail = {"reports": [report.id for report in reports.values()], "subject": "the sites"}
        summary = Product(challenge, Kind.SUMMARIZE, state, detail).json(access.installation)
    found = summary or {"entries": [], "sites": {}}
    return {
        "challenge": slug,
        "protocol": challenge.scoring | {"primary_metric": challenge.protocol.ranking[0]},
        "updating": summary is None,
        "entries": found["entries"],
        "sites": [site | found["sites"].get(site["name"], {}) for site in sites],
    }
