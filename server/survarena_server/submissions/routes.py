import json
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from starlette.datastructures import FormData

from survarena_cohort.archives import is_image_archive
from survarena_cohort.baselines import Uses
from survarena_server import blinding, forms
from survarena_server.access import Caller, Where
from survarena_server.challenges import phases
from survarena_server.columns import Json
from survarena_server.errors import Conflict, Refusal
from survarena_server.fields import Long, Ruling, Short
from survarena_server.submissions import service
from survarena_server.submissions.intake import Intake
from survarena_server.uploads import service as uploads
from survarena_server.uploads.models import MAX_IMAGE_BYTES

router = APIRouter(tags=["submissions"])


class About(BaseModel):
    inputs: list[Uses] = []
    method: Annotated[Long, Field(max_length=2000)] = ""
    code: Annotated[Short, Field(pattern=r"^(https?://\S+)?$")] = ""


def _about(form: FormData) -> Json | None:
    given = {key: form[key] for key in ("method", "code") if form.get(key)}
    try:
        about = About.model_validate(given | {"inputs": form.getlist("inputs")})
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    return None if about.model_dump() == About().model_dump() else about.model_dump()


def _intake(access: Caller, request: Request, slug: str) -> Intake:
    with access.read(slug) as viewer:
        blinding.require_agreed_team(viewer)
        phases.open_phase(viewer.challenge)
    access.rates.count("uploads", access.who)
    return Intake(access, slug, request.state.began)


def _challenge_of(access: Caller, id: str) -> Where:
    _ = access.signed_in
    return lambda session: service.find(session, id).phase.challenge


Its = Annotated[Where, Depends(_challenge_of)]


@router.post(
    "/challenges/{slug}/submissions",
    status_code=201,
    max_body_size=MAX_IMAGE_BYTES + 2**20,
    openapi_extra=forms.documented(
        ["name"], name={"type": "string"}, file=forms.BINARY, upload={"type": "string"}
    ),
)
def submit(
    intake: Annotated[Intake, Depends(_intake)],
    form: Annotated[FormData, forms.form_after(_intake, 1)],
    response: Response,
    dry_run: bool = False,
) -> Json:
    """Send `name`, and a prediction `file`, an image archive as `file`, or the id of an `upload`.

    A bad file is refused with its `faults`, and costs no quota. The same bytes sent again give
    the earlier submission, with status 200. `dry_run` only checks a prediction file. The
    fields of a description may come too.
    """
    name, intake = forms.text_field(form, "name"), replace(intake, about=_about(form))
    file = None if "upload" in form else forms.file_field(form, "file")
    if file is not None and not is_image_archive(file.file):
        receipt = intake.predictions(forms.in_memory(file, intake.limits().size), name, dry_run)
    elif dry_run:
        raise Refusal("a dry run is for prediction files; try an image with `survarena model test`")
    elif file is not None:
        upload = uploads.store_whole(intake.access, intake.slug, file.file, intake.began)
        receipt = intake.container(upload, name)
    else:
        receipt = intake.container(forms.text_field(form, "upload"), name)
    if dry_run or receipt["duplicate"]:
        response.status_code = 200
    return receipt


@router.get("/challenges/{slug}/submissions")
def list_submissions(access: Caller, slug: str) -> Json:
    with access.read(slug) as viewer:
        return {"submissions": service.views(viewer, service.visible(viewer))}


@router.get("/submissions/{id}")
def show(access: Caller, challenge: Its, id: str) -> Json:
    with access.read(challenge) as viewer:
        return service.views(viewer, [service.find(viewer.session, id)], logs=True)[0]


@router.get("/submissions/{id}/analyses")
def analyses(access: Caller, challenge: Its, id: str) -> Json:
    """For organizers: calibration, decision curve, risk groups, subgroups and the rest."""
    with access.read(challenge) as viewer:
        submission = service.find(viewer.session, id)
        blinding.require_own(viewer, submission)
        blinding.require_organizer(viewer, f"saw the analyses of submission {id}")
        if submission.analyses_digest is None:
            raise Conflict("there are no analyses yet; they follow the scoring of a test entry")
    return dict(
        json.loads(access.installation.files(viewer.challenge).get(submission.analyses_digest))
    )


@router.post("/submissions/{id}/withdraw")
def withdraw(access: Caller, challenge: Its, id: str) -> Json:
    with access.write(challenge) as viewer:
        service.cancel(viewer, submission := service.find(viewer.session, id), withdraw=True)
        return blinding.submission_view(viewer, submission)


@router.post("/submissions/{id}/cancel")
def cancel(access: Caller, challenge: Its, id: str) -> Json:
    with access.write(challenge) as viewer:
        service.cancel(viewer, submission := service.find(viewer.session, id), withdraw=False)
        return blinding.submission_view(viewer, submission)


@router.post("/submissions/{id}/rerun")
def rerun(access: Caller, challenge: Its, id: str) -> Json:
    with access.write(challenge) as viewer:
        service.rerun(viewer, submission := service.find(viewer.session, id))
        return blinding.submission_view(viewer, submission)


@router.post("/submissions/{id}/description")
def describe(access: Caller, challenge: Its, id: str, about: About) -> Json:
    """The inputs used, the method, and a link to the code, for the published leaderboard."""
    with access.write(challenge) as viewer:
        service.describe(viewer, submission := service.find(viewer.session, id), about.model_dump())
        return blinding.submission_view(viewer, submission)


@router.post("/submissions/{id}/disqualify")
def disqualify(access: Caller, challenge: Its, id: str, ruling: Ruling) -> Json:
    """The entry leaves the ranking, and the leaderboard lists it with the reason."""
    with access.write(challenge) as viewer:
        service.rule(viewer, submission := service.find(viewer.session, id), ruling.reason, True)
        return blinding.submission_view(viewer, submission)


@router.post("/submissions/{id}/reinstate")
def reinstate(access: Caller, challenge: Its, id: str, ruling: Ruling) -> Json:
    with access.write(challenge) as viewer:
        service.rule(viewer, submission := service.find(viewer.session, id), ruling.reason, False)
        return blinding.submission_view(viewer, submission)
