"""What is shown of sites and their reports."""

from survarena_server.blinding.roles import Viewer, require_organizer, require_sight
from survarena_server.columns import Json
from survarena_server.sites.models import Site, SiteReport


def site_view(viewer: Viewer, site: Site) -> Json:
    require_organizer(viewer)
    report = site.reports[-1] if site.reports else None
    current = report and report.content["version"] == viewer.challenge.version
    ran = {entry["name"] for entry in report.content["entries"]} if report and current else set()
    return {
        "name": site.name,
        "revoked": site.token_digest is None,
        "hosted": site.hosted is not None,
        "requested": [asked.name for asked in site.requests],
        "awaited": [asked.name for asked in site.requests if asked.name not in ran],
        "reported_at": report and report.received_at.isoformat(),
        "released": bool(report and report.released),
    }


def site_reports(viewer: Viewer, sites: list[Site]) -> dict[str, SiteReport]:
    """For each site, the latest report that the viewer may see."""
    require_sight(viewer)
    if viewer.organizes or viewer.site:
        own = (site for site in sites if viewer.organizes or site is viewer.site)
        reports = {site.name: site.reports[-1] for site in own if site.reports}
        if viewer.organizes and reports:
            viewer.audited.append("saw the sites' results")
        return reports
    published = viewer.challenge.published_at is not None
    return {site.name: r for site in sites for r in site.reports if r.released and published}


def site_report_view(name: str, report: SiteReport) -> Json:
    """Sites round their figures and hide their small cells before they send them."""
    shown = (
        "version",
        "endpoint",
        "origin",
        "absent",
        "patients",
        "events",
        "entries",
        "comparisons",
    )
    return {
        "name": name,
        "released": report.released,
        "partial": bool(report.content["absent"]),
        **{key: report.content[key] for key in shown},
    }
