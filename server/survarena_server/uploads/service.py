"""An image comes in parts, each checked and stored by itself, so a cut costs one part at most."""

import hashlib
from datetime import datetime
from typing import BinaryIO

from sqlalchemy import select, update

from survarena_server import blinding
from survarena_server.access import Access
from survarena_server.blinding import Viewer
from survarena_server.challenges import phases
from survarena_server.columns import Json
from survarena_server.errors import NotFound, Refusal, TooLarge
from survarena_server.storage import digest_of
from survarena_server.submissions import quota
from survarena_server.submissions.models import PLATFORM, Submission
from survarena_server.uploads.models import MAX_IMAGE_BYTES, PART_BYTES, ImagePart, ImageUpload

# Unfinished uploads and images that failed their trial cost no quota, but they do fill disks.
SPARE_UPLOADS = 3


def own(viewer: Viewer, public_id: str) -> ImageUpload:
    where = {"team_id": blinding.require_team(viewer).id}
    found = select(ImageUpload).filter_by(
        public_id=public_id if public_id.isalnum() else "", **where
    )
    if (upload := viewer.session.scalar(found)) is None:
        raise NotFound("there is no such upload; start it again")
    return upload


def _drop_spares(viewer: Viewer, uploads: list[ImageUpload], own: list[Submission]) -> list[str]:
    needed = {row.upload_id for row in own if row.holds_a_place or row.cause == PLATFORM}
    spare = [upload for upload in uploads if upload.id not in needed][: 1 - SPARE_UPLOADS]
    for upload in spare:
        viewer.session.execute(
            update(Submission).filter_by(upload_id=upload.id).values(upload_id=None)
        )
        viewer.session.delete(upload)
    return [upload.folder for upload in spare]


def start(access: Access, slug: str, size: int, digest: str, began: datetime) -> Json:
    """Begin an upload, or find the team's earlier one of the same bytes."""
    if size > MAX_IMAGE_BYTES:
        raise TooLarge(f"the image has over {MAX_IMAGE_BYTES // 2**30} GiB, the limit")
    dropped = []
    with access.write(slug) as viewer:
        team, session = blinding.require_agreed_team(viewer), viewer.session
        phase = phases.open_phase(viewer.challenge)
        found = select(ImageUpload).filter_by(team_id=team.id, phase_id=phase.id)
        uploads = list(session.scalars(found.order_by(ImageUpload.id)))
        upload = next((u for u in uploads if (u.digest, u.size) == (digest, size)), None)
        phases.accepting(viewer.challenge, "container", upload.started_at if upload else began)
        submissions = quota.of_team(session, phase, team.id)
        if not quota.same_bytes(submissions, digest):
            quota.require_place(phase, submissions)
        if upload is None:
            dropped = _drop_spares(viewer, uploads, submissions)
            upload = ImageUpload(team_id=team.id, phase_id=phase.id, size=size, digest=digest)
            upload.started_at = began
            session.add(upload)
            session.flush()
        missing = sorted(set(range(upload.part_count)) - {part.number for part in upload.parts})
    for folder in dropped:
        access.installation.files(viewer.challenge).within(folder).remove()
    return {"id": upload.public_id, "part_bytes": PART_BYTES, "missing": missing}


def put_part(
    access: Access, slug: str, public_id: str, number: int, content: bytes, digest: str
) -> None:
    """The first copy of a part stands, so an image cannot change once it is submitted."""
    if digest_of(content) != digest:
        raise Refusal("the part does not match its checksum; send it again")
    with access.read(slug) as viewer:
        upload = own(viewer, public_id)
        stored = select(ImagePart.id).filter_by(upload_id=upload.id, number=number)
        if viewer.session.scalar(stored):
            return
    if not content or len(content) != min(PART_BYTES, upload.size - number * PART_BYTES):
        raise Refusal(f"part {number} has the wrong length; all but the last have {PART_BYTES}")
    part = ImagePart(upload_id=upload.id, number=number, digest=digest)
    access.installation.files(viewer.challenge).write(upload.key_of(part), content)
    with access.write(slug) as viewer:
        own(viewer, public_id)
        if not viewer.session.scalar(stored):
            viewer.session.add(part)


def store_whole(access: Access, slug: str, file: BinaryIO, began: datetime) -> str:
    """For an archive that came in one request."""
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    upload = start(access, slug, file.tell(), digest, began)
    for number in upload["missing"]:
        file.seek(number * PART_BYTES)
        content = file.read(PART_BYTES)
        put_part(access, slug, upload["id"], number, content, digest_of(content))
    return str(upload["id"])
