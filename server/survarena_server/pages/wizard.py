"""Making a challenge in the browser: upload, pick the columns, read the findings, open."""

import re
import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from sqlalchemy import select
from starlette.datastructures import FormData, UploadFile

from survarena_cohort.challenge_file import ChallengeFile
from survarena_cohort.faults import InputError
from survarena_cohort.reading import read_cohort
from survarena_cohort.tables import Limits, Upload
from survarena_cohort.yaml_file import MAX_BYTES, read_yaml
from survarena_server import blinding, forms
from survarena_server.access import Access, Caller
from survarena_server.challenges import creation, picking
from survarena_server.challenges.models import Draft, new_folder
from survarena_server.challenges.release import DEFINITION
from survarena_server.challenges.routes import may_create
from survarena_server.columns import Json, now
from survarena_server.errors import Conflict, NotFound, Refusal
from survarena_server.pages.answers import go_to, page

router = APIRouter(prefix="/new")

# The tables still have every column, so they lie in a folder of their own, and not for long.
KEPT = timedelta(days=1)


@dataclass
class _Upload:
    access: Access
    draft: Draft

    @property
    def state(self) -> Json:
        return self.draft.answers or {}

    def save(self, **changes: object) -> None:
        self.draft.answers = self.state | changes
        with self.access.installation.write() as session:
            session.merge(self.draft)

    def parcel(self) -> forms.Parcel:
        storage, state = self.access.installation.files(self.draft), self.state
        tables = {name: Upload(name, storage.get(at)) for name, at in state["tables"].items()}
        if state["definition"]:
            return forms.Parcel(Upload(DEFINITION, storage.get(state["definition"])), tables)
        picked = state["answers"], state["columns"], next(iter(tables)), state["sheet"]
        return forms.Parcel(picking.definition_from(*picked), tables)

    def check(self) -> None:
        self.save(findings=None)
        parcel = self.parcel()
        try:
            spec = read_yaml(parcel.definition, ChallengeFile)
        except InputError as error:  # nobody has seen the lines of a file that a form made
            raise (
                error
                if self.state["definition"]
                else InputError(*(f.message for f in error.faults))
            ) from None
        if spec.data.images:
            raise Refusal("a challenge with images is made by `survarena challenge create`")
        with self.access.installation.read() as session:
            creation.require_free(session, spec)
        reading = read_cohort(spec, parcel.tables_of(spec.data), secrets.token_hex(16))
        drawn = bool(spec.split.random and spec.split.seed is None)
        self.save(
            findings=creation.findings_of(spec, reading) | {"title": spec.title, "drawn": drawn}
        )

    def discard(self) -> None:
        self.draft.expires_at = now()
        self.save()
        self.access.installation.files(self.draft).remove()


def _own(access: Caller, draft: str) -> _Upload:
    blinding.require_creator(access.signed_in)
    where = {"user_id": access.signed_in.id, "slug": f":{draft}" if draft.isalnum() else ":"}
    with access.installation.read() as session:
        found = session.scalar(select(Draft).filter_by(**where).where(Draft.expires_at > now()))
    if found is None:
        raise NotFound("that upload has been used, or is over a day old; start again")
    return _Upload(access, found)


Own = Annotated[_Upload, Depends(_own)]


@router.get("")
def start(request: Request, access: Caller) -> Response:
    blinding.require_creator(access.signed_in)
    return page(request, "new/upload.html")


@router.post("", max_body_size=forms.PARCEL_BYTES)
def upload(
    access: Caller, form: Annotated[FormData, forms.form_after(may_create, forms.PARCEL_FILES)]
) -> Response:
    tables, file, sheet = forms.tables_in(form), form.get("definition"), form.get("sheet")
    definition = isinstance(file, UploadFile) and file.filename and forms.in_memory(file, MAX_BYTES)
    if len(tables) != 1 and not (tables and definition):
        raise Refusal("choose one table; several need a challenge file that joins them")
    sheet = sheet if isinstance(sheet, str) and sheet else None
    columns = [] if definition else picking.columns_of(next(iter(tables.values())), sheet)
    name, until = secrets.token_hex(12), now() + KEPT
    draft = Draft(
        user_id=access.signed_in.id, slug=f":{name}", folder=new_folder(), expires_at=until
    )
    with access.installation.write() as session:
        session.add(draft)
    storage, own = access.installation.files(draft), _Upload(access, draft)
    own.save(
        tables={path: storage.put(table.content) for path, table in tables.items()},
        definition=storage.put(definition.content) if definition else None,
        sheet=sheet,
        columns=columns,
        answers={},
        findings=None,
    )
    if not definition:
        return go_to(f"/new/{name}")
    own.check()
    return go_to(f"/new/{name}/check")


@router.get("/{draft}")
def columns(request: Request, own: Own) -> Response:
    if own.state["definition"]:
        return go_to("/new")
    return page(request, "new/columns.html", **own.state)


@router.post("/{draft}", max_body_size=8 * MAX_BYTES)
def pick(
    own: Own,
    draft: str,
    form: Annotated[FormData, forms.form_after(_own, 0, MAX_BYTES, 20 * Limits.columns)],
) -> Response:
    own.save(
        answers={k: re.sub("\r\n?", "\n", v) for k, v in form.items() if isinstance(v, str) and v}
    )
    own.check()
    return go_to(f"/new/{draft}/check")


@router.get("/{draft}/check")
def findings(request: Request, own: Own, draft: str) -> Response:
    if own.state["findings"] is None:
        return go_to(f"/new/{draft}")
    return page(request, "new/findings.html", draft=draft, **own.state)


@router.post("/{draft}/open")
def open_challenge(access: Caller, own: Own) -> Response:
    if own.state["findings"] is None:
        raise Conflict("check the challenge first")
    slug = creation.create_challenge(access.installation, access.signed_in, own.parcel())["slug"]
    own.discard()
    return go_to(
        f"/challenges/{slug}/manage", "The challenge is created, and its baselines are queued."
    )


@router.post("/{draft}/discard")
def discard(own: Own) -> Response:
    own.discard()
    return go_to("/", "The upload is deleted.")
