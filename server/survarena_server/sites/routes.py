from typing import Annotated

from fastapi import APIRouter, Depends, Path, Response
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session
from starlette.datastructures import FormData

from survarena_cohort.external.report import Report
from survarena_cohort.external.signing import MAX_BYTES, Envelope
from survarena_server import blinding, forms
from survarena_server.access import Access, Caller, Where
from survarena_server.attachments import attachment
from survarena_server.blinding import Viewer
from survarena_server.challenges.models import Challenge
from survarena_server.challenges.routes import OrganizersForm, may_upload_as_organizer
from survarena_server.columns import Json
from survarena_server.errors import Conflict, Forbidden, NotSignedIn
from survarena_server.fields import Named, Short
from survarena_server.sites import hosted, service
from survarena_server.sites.models import Site
from survarena_server.sites.orders import Shipment
from survarena_server.sites.results import results
from survarena_server.storage import SHA256

router = APIRouter(tags=["sites"])

SITES = "/challenges/{slug}/sites"
_REPORT = {
    "max_body_size": MAX_BYTES,
    "openapi_extra": forms.documented(["file"], file=forms.BINARY),
}


class Entries(BaseModel):
    entries: list[Short] = Field(min_length=1, max_length=service.MOST_REQUESTS)


def _site(viewer: Viewer, name: str, doing: str | None = None) -> Site:
    blinding.require_organizer(viewer, doing and f"{doing} site {name}")
    return service.find(viewer.session, viewer.challenge, name)


@router.get(SITES)
def list_sites(access: Caller, slug: str) -> Json:
    with access.read(slug) as viewer:
        blinding.require_organizer(viewer)
        sites = service.every(viewer.session, viewer.challenge)
        return {"sites": [blinding.site_view(viewer, site) for site in sites]}


@router.post(SITES, status_code=201)
def register(access: Caller, slug: str, site: Named) -> Json:
    """The site's `token` is shown only in this answer."""
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, f"registered site {site.name}")
        row = service.register(viewer.session, viewer.challenge, site.name)
        return {"token": service.new_token(row)} | blinding.site_view(viewer, row)


@router.post(SITES + "/{name}/token")
def renew(access: Caller, slug: str, name: str) -> Json:
    """The earlier token, and the files signed with it, stop working."""
    with access.write(slug) as viewer:
        site = _site(viewer, name, "gave a new token to")
        return {"token": service.new_token(site)} | blinding.site_view(viewer, site)


@router.post(SITES + "/{name}/revoke")
def revoke(access: Caller, slug: str, name: str) -> Json:
    with access.write(slug) as viewer:
        (site := _site(viewer, name, "revoked the token of")).token_digest = None
        return blinding.site_view(viewer, site)


@router.post(SITES + "/{name}/requests")
def request(access: Caller, slug: str, name: str, asked: Entries) -> Json:
    """Ask the site to run entries, by their names on the leaderboard."""
    with access.write(slug) as viewer:
        site = _site(viewer, name, f"sent {', '.join(asked.entries)} to")
        service.request(viewer.session, viewer.challenge, site, asked.entries)
        return blinding.site_view(viewer, site)


@router.post(SITES + "/{name}/release")
def release(access: Caller, slug: str, name: str) -> Json:
    with access.write(slug) as viewer:
        service.release(viewer.challenge, site := _site(viewer, name, "released the results of"))
        return blinding.site_view(viewer, site)


@router.post(
    SITES + "/{name}/cohort",
    max_body_size=forms.PARCEL_BYTES,
    openapi_extra=forms.documented(["definition", "tables"], **forms.PARCEL),
)
def host(access: Caller, slug: str, name: str, form: OrganizersForm) -> Json:
    """Upload a cohort that you hold, and the platform's workers run what the site is asked."""
    return hosted.host(access, slug, name, forms.parcel_in(form))


def _shipment(access: Access, viewer: Viewer, site: Site) -> Shipment:
    return Shipment.of(access.installation.files(viewer.challenge), viewer.challenge, site)


@router.get(SITES + "/{name}/order")
def order_for_organizers(access: Caller, slug: str, name: str) -> Json:
    with access.read(slug) as viewer:
        return _shipment(access, viewer, _site(viewer, name)).order.model_dump(mode="json")


@router.get(SITES + "/{name}/bundle", response_class=Response)
def bundle(access: Caller, slug: str, name: str) -> Response:
    """The order and its models as one file, for a site with no network."""
    with access.read(slug) as viewer:
        shipment = _shipment(access, viewer, _site(viewer, name, "exported the jobs of"))
    return attachment(f"{slug}-jobs.tar", shipment.bundle())


def _receive(viewer: Viewer, site: Site, envelope: Envelope) -> Json:
    if site.token_digest is None:
        raise Conflict(f"the token of {site.name} is revoked")
    report = envelope.open(Report, site.token_digest)
    if new := service.receive(viewer.session, viewer.challenge, site, report):
        viewer.audited.append(f"delivered the results of site {site.name}")
    return {"site": site.name, "duplicate": not new}


def _envelope(form: FormData) -> Envelope:
    return Envelope.read(forms.in_memory(forms.file_field(form, "file"), MAX_BYTES).content)


@router.post(SITES + "/{name}/reports", **_REPORT)  # type: ignore[arg-type]
def import_report(
    access: Caller,
    slug: str,
    name: str,
    form: Annotated[FormData, forms.form_after(may_upload_as_organizer, 1)],
) -> Json:
    """The file that `survarena site export` wrote at the site."""
    envelope = _envelope(form)
    with access.write(slug) as viewer:
        return _receive(viewer, _site(viewer, name), envelope)


@router.get("/challenges/{slug}/validation")
def validation(access: Caller, slug: str) -> Json:
    """Each site's results and the pooled ones: all for organizers, else those released."""
    return results(access, slug)


def _own_challenge(access: Caller) -> Where:
    if (site := access.site) is None:
        raise (Forbidden if access.user else NotSignedIn)("this needs a site's own token")

    def find(session: Session) -> Challenge:
        return session.get_one(Challenge, site.challenge_id)

    return find


Own = Annotated[Where, Depends(_own_challenge)]


@router.get("/site/order", response_class=Response)
def order(access: Caller, challenge: Own) -> Response:
    """For a site: the protocol and the models that it is asked to run, signed."""
    with access.read(challenge) as viewer:
        shipment = _shipment(access, viewer, blinding.require_site(viewer))
    return Response(shipment.signed_order(), media_type="application/json")


@router.get("/site/models/{sha256}", response_class=Response)
def model(access: Caller, challenge: Own, sha256: Annotated[str, Path(pattern=SHA256)]) -> Response:
    with access.read(challenge) as viewer:
        _, chunks = _shipment(access, viewer, blinding.require_site(viewer)).model(sha256)
        viewer.audited.append(f"fetched model {sha256[:12]}")
    return attachment(sha256, chunks)


@router.post("/site/reports", **_REPORT)  # type: ignore[arg-type]
def send_report(
    access: Caller, challenge: Own, form: Annotated[FormData, forms.form_after(_own_challenge, 1)]
) -> Json:
    envelope = _envelope(form)
    with access.write(challenge) as viewer:
        return _receive(viewer, blinding.require_site(viewer), envelope)
