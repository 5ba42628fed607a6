from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from sqlalchemy import select
from sqlalchemy.orm import selectinload
from starlette.datastructures import FormData

from survarena_cohort import yaml_file
from survarena_server import blinding, forms
from survarena_server.access import Access, Caller
from survarena_server.attachments import attachment
from survarena_server.challenges import corrections, notices, phases
from survarena_server.challenges.creation import create_challenge
from survarena_server.challenges.deletion import delete_challenge
from survarena_server.challenges.models import Challenge
from survarena_server.columns import Json, now
from survarena_server.errors import Refusal
from survarena_server.fields import Long, Reason, Short, in_zone
from survarena_server.storage import key_of

router = APIRouter(prefix="/challenges", tags=["challenges"])


class Deadline(BaseModel):
    closes_at: datetime
    zone: ZoneInfo | None = None


class Description(BaseModel):
    title: Annotated[Short, Field(min_length=1, max_length=200)]
    description: Long = ""
    public: bool = False


class Markdown(BaseModel):
    text: Annotated[Long, Field(min_length=1, pattern=r"\S")]


class Accepted(BaseModel):
    version: int = Field(ge=1, lt=2**31)


class Confirmation(BaseModel):
    confirm: Short


def visible(access: Access) -> list[Json]:
    parts = ("phases", "baselines", "versions", "agreements", "announcements")
    whole = select(Challenge).options(*(selectinload(getattr(Challenge, part)) for part in parts))
    with access.installation.read() as session:
        challenges = session.scalars(whole.order_by(Challenge.id.desc()))
        viewers = (blinding.viewer_of(session, c, access.user, access.site) for c in challenges)
        return [blinding.challenge_view(viewer) for viewer in viewers if viewer.sees_challenge]


def may_create(access: Caller) -> None:
    blinding.require_creator(access.signed_in)
    access.rates.count("uploads", access.who)


def may_upload_as_organizer(access: Caller, slug: str) -> None:
    with access.read(slug) as viewer:
        blinding.require_organizer(viewer)
    access.rates.count("uploads", access.who)


OrganizersForm = Annotated[
    FormData, forms.form_after(may_upload_as_organizer, forms.PARCEL_FILES, yaml_file.MAX_BYTES)
]


@router.get("")
def list_challenges(access: Caller) -> Json:
    return {"challenges": visible(access)}


@router.post(
    "",
    status_code=201,
    max_body_size=forms.PARCEL_BYTES,
    openapi_extra=forms.documented(["definition", "tables"], **forms.PARCEL),
)
def create(
    access: Caller, form: Annotated[FormData, forms.form_after(may_create, forms.PARCEL_FILES)]
) -> Json:
    """Send the challenge file, and for each of its tables the file and the path that names it."""
    findings = create_challenge(access.installation, access.signed_in, forms.parcel_in(form))
    with access.read(findings["slug"]) as viewer:
        return blinding.challenge_view(viewer) | {"check": findings}


@router.get("/{slug}")
def show(access: Caller, slug: str) -> Json:
    with access.read(slug) as viewer:
        return blinding.challenge_view(viewer)


@router.post(
    "/{slug}/versions",
    status_code=201,
    max_body_size=forms.PARCEL_BYTES,
    openapi_extra=forms.documented(
        ["definition", "reason"], reason={"type": "string"}, **forms.PARCEL
    ),
)
def correct(access: Caller, slug: str, form: OrganizersForm) -> Json:
    """Correct the data or the protocol. Without `tables`, the patients stay as they are."""
    findings = corrections.correct(access, slug, forms.parcel_in(form), reason_in(form))
    return show(access, slug) | {"check": findings}


def reason_in(form: FormData) -> str:
    try:
        return TypeAdapter(Reason).validate_python(form.get("reason"))
    except ValidationError:
        raise Refusal("give the `reason`, in up to 2,000 characters; teams will see it") from None


@router.post("/{slug}/description")
def describe(access: Caller, slug: str, text: Description) -> Json:
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, f"edited the description (public: {text.public})")
        for key, value in text:
            setattr(viewer.challenge, key, value)
        return blinding.challenge_view(viewer)


@router.post("/{slug}/announcements", status_code=201)
def announce(access: Caller, slug: str, announcement: Markdown) -> Json:
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, "made an announcement")
        notices.announce(viewer.session, viewer.challenge, announcement.text)
        return blinding.challenge_view(viewer)


@router.post("/{slug}/agreement")
def revise_agreement(access: Caller, slug: str, agreement: Markdown) -> Json:
    """A changed text is a new version, which every participant must accept."""
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, "set the data-use agreement")
        notices.revise_agreement(viewer.challenge, agreement.text)
        return blinding.challenge_view(viewer)


@router.post("/{slug}/agreement/accept")
def accept_agreement(access: Caller, slug: str, accepted: Accepted) -> Json:
    with access.write(slug) as viewer:
        notices.accept(viewer, accepted.version)
        return blinding.challenge_view(viewer)


@router.post("/{slug}/delete")
def delete(access: Caller, slug: str, confirmation: Confirmation) -> Json:
    """For good, with every patient, submission and result. `confirm` repeats the slug."""
    delete_challenge(access, slug, confirmation.confirm)
    return {"deleted": slug}


@router.get("/{slug}/files")
def list_files(access: Caller, slug: str, hidden: bool = False) -> Json:
    """What may be downloaded now. Organizers add `hidden` for outcomes and the id mapping."""
    with access.read(slug) as viewer:
        files = blinding.downloads(viewer, hidden)
    return {"files": [{"name": name, "sha256": digest} for name, digest in files.items()]}


@router.get("/{slug}/files/{name}", response_class=Response)
def download(access: Caller, slug: str, name: str) -> Response:
    with access.read(slug) as viewer:
        digest = blinding.download(viewer, name)
    storage = access.installation.files(viewer.challenge)
    return attachment(name, storage.chunks(key_of(digest), digest))


@router.post("/{slug}/phases/{phase}/close")
def close(access: Caller, slug: str, phase: str) -> Json:
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, f"closed phase {phase}")
        phases.close(viewer.challenge, phases.named(viewer.challenge, phase))
        return blinding.challenge_view(viewer)


@router.post("/{slug}/phases/{phase}/extend")
def extend(access: Caller, slug: str, phase: str, deadline: Deadline) -> Json:
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer)
        until = in_zone(deadline.closes_at, deadline.zone)
        phases.extend(viewer.challenge, phases.named(viewer.challenge, phase), until)
        viewer.audited.append(f"extended phase {phase} to {until}")
        return blinding.challenge_view(viewer)


@router.post("/{slug}/publish")
def publish(access: Caller, slug: str) -> Json:
    with access.write(slug) as viewer:
        blinding.require_organizer(viewer, "published the results")
        if viewer.challenge.published_at is None:
            phases.require_final(viewer.session, viewer.challenge)
            viewer.challenge.published_at = now()
            notices.announce(viewer.session, viewer.challenge, "The results are published.")
        return blinding.challenge_view(viewer)
