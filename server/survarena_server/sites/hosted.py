"""An external cohort that the organizers hold, for the platform's own workers to validate on."""

from survarena_cohort.external.report import About
from survarena_cohort.external.site_file import SiteFile, read_site
from survarena_cohort.faults import InputError
from survarena_cohort.yaml_file import read_yaml
from survarena_server import blinding
from survarena_server.access import Access
from survarena_server.challenges.release import read_brief
from survarena_server.columns import Json
from survarena_server.forms import Parcel
from survarena_server.imaging.studies import UploadedImages, listing_of
from survarena_server.sites import service


def host(access: Access, slug: str, name: str, parcel: Parcel) -> Json:
    """Return the findings of the check. No route gives these patients back."""
    from survarena_cohort.external.site_checks import check_site  # loads numba

    with access.read(slug) as viewer:
        blinding.require_organizer(viewer)
        service.find(viewer.session, challenge := viewer.challenge, name)
    storage, spec = access.installation.files(challenge), read_yaml(parcel.definition, SiteFile)
    brief, imager = read_brief(storage, challenge), UploadedImages(storage, parcel.imaging or b"{}")
    reading = read_site(spec, brief, parcel.tables_of(spec.data), imager)
    if (findings := check_site(spec, brief, reading))["refusals"]:
        raise InputError(*findings["refusals"])
    cohort = reading.cohort
    hosted = {
        "version": challenge.version,
        "cohort": storage.put(cohort.to_bytes()),
        "imaging": None if cohort.studies is None else storage.put(listing_of(cohort)),
        "about": About(endpoint=spec.endpoint, origin=spec.origin, absent=spec.absent).model_dump(),
    }
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, f"uploaded the cohort of site {name}")
        site = service.find(viewer.session, viewer.challenge, name)
        site.hosted = hosted
        service.run_hosted(viewer.session, viewer.challenge, site)
    return findings
