"""The pages' forms and downloads. Each is a REST route's own function, at the same path."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from survarena_server.accounts import routes as accounts
from survarena_server.challenges import routes as challenges
from survarena_server.jobs import routes as jobs
from survarena_server.leaderboards import routes as leaderboards
from survarena_server.pages.answers import came_from, go_to, page
from survarena_server.sites import routes as sites
from survarena_server.submissions import routes as submissions
from survarena_server.teams import routes as teams

router = APIRouter()

Endpoint = Callable[..., Any]

# What the page says afterwards.
_FORMS: dict[Endpoint, str] = {
    accounts.create_token: "",
    accounts.revoke_token: "The token no longer works.",
    challenges.describe: "Saved.",
    challenges.announce: "Announced.",
    challenges.revise_agreement: "Saved. Participants must accept this version.",
    challenges.accept_agreement: "You have accepted the agreement.",
    challenges.delete: "The challenge and its files are deleted.",
    challenges.close: "The phase is closed.",
    challenges.extend: "The deadline is set.",
    challenges.publish: "The results are published.",
    jobs.retry_jobs: "The failed jobs are queued again.",
    teams.create: "Your team now awaits an organizer's approval.",
    teams.ask_to_join: "The team can now see your request.",
    teams.approve: "Approved.",
    teams.accept_member: "Accepted. An organizer approves them next.",
    teams.remove_member: "Removed from the team.",
    teams.invite: "The invitation is on its way by e-mail.",
    teams.invite_organizer: "The invitation is on its way by e-mail.",
    teams.disqualify: "The team is disqualified.",
    teams.reinstate: "The team is reinstated.",
    submissions.submit: "Accepted.",
    submissions.withdraw: "Withdrawn.",
    submissions.cancel: "Cancelled.",
    submissions.rerun: "Queued again.",
    submissions.describe: "Saved the description.",
    submissions.disqualify: "The entry is disqualified.",
    submissions.reinstate: "The entry is reinstated.",
    sites.register: "",
    sites.renew: "",
    sites.revoke: "The site's token no longer works.",
    sites.request: "The site is asked to run these entries.",
    sites.release: "The site's results are released.",
    sites.host: "The cohort is uploaded.",
    sites.import_report: "The site's results are in.",
}
_DOWNLOADS = (
    challenges.download,
    leaderboards.leaderboard_table,
    leaderboards.download_archive,
    sites.bundle,
)


def _after(request: Request, answer: dict[str, Any], said: str) -> Response:
    back = "/" if "deleted" in answer else came_from(request)
    if link := answer.get("link"):
        link = str(request.base_url).rstrip("/") * link.startswith("/") + link
    if link or "token" in answer:
        return page(request, "secret.html", link=link, answer=answer, back=back)
    if answer.get("dry_run"):
        said = "The file is valid, and nothing was submitted."
    elif answer.get("duplicate"):
        said = "The same file was sent before, so nothing has changed."
    if answer.get("dry_run") or "cohort" in answer:
        said = " ".join([said, *answer.get("notices", []), *answer.get("warnings", [])])[:900]
    return go_to(back, said)


def _as_form(endpoint: Endpoint, said: str) -> Endpoint:
    """It takes its JSON body's fields from a form, and answers with a page."""

    def from_form(parameter: inspect.Parameter) -> inspect.Parameter:
        kind = parameter.annotation
        if inspect.isclass(kind) and issubclass(kind, BaseModel):
            parameter = parameter.replace(
                annotation=Annotated[kind, Form()], default=parameter.empty
            )
        return parameter.replace(kind=parameter.KEYWORD_ONLY)

    def form(request: Request, **arguments: Any) -> Response:
        return _after(request, endpoint(**arguments), said)

    own, theirs = (inspect.signature(each).parameters for each in (form, endpoint))
    form.__signature__ = inspect.Signature([own["request"], *map(from_form, theirs.values())])  # type: ignore[attr-defined]
    return form


for _feature in (accounts, challenges, jobs, leaderboards, sites, submissions, teams):
    for _route in _feature.router.routes:
        assert isinstance(_route, APIRoute)
        if _route.endpoint in _DOWNLOADS:
            router.get(_route.path)(_route.endpoint)
        elif _route.endpoint in _FORMS:
            _form = _as_form(_route.endpoint, _FORMS[_route.endpoint])
            router.post(_route.path, max_body_size=_route.max_body_size)(_form)
