import json
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from starlette.datastructures import FormData

from survarena_cohort.archives import is_image_archive
from survarena_server import blinding, forms
from survarena_server.access import Caller, Where
from survarena_server.challenges import phases
from survarena_server.columns import Json
from survarena_server.errors import Conflict, Refusal
from survarena_server.submissions import service
from survarena_server.submissions.intake import Intake
from survarena_server.uploads import service as uploads
from survarena_server.uploads.models import MAX_IMAGE_BYTES

router = APIRouter(tags=["submissions"])


def _intake(access: Caller, request: Request, slug: str) -> Intake:
    with access.read(slug) as viewer:
        blinding.require_team(viewer)
        phases.open_phase(viewer.challenge)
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
    the earlier submission, with status 200. `dry_run` only checks a prediction file.
    """
    name = forms.text_field(form, "name")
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
