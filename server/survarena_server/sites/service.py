"""Registering sites, asking them to run entries, and taking their reports."""

from sqlalchemy import select, update
from sqlalchemy.orm import Session, selectinload

from survarena_cohort.external.report import Report
from survarena_cohort.faults import listed, suggestion
from survarena_server.accounts.service import new_secret
from survarena_server.challenges.models import Challenge
from survarena_server.errors import Conflict, Forbidden, NotFound
from survarena_server.jobs.models import Job, Kind, Queue, State
from survarena_server.jobs.queue import container_queue, queue_job
from survarena_server.leaderboards.service import entries
from survarena_server.mail import notify
from survarena_server.names import checked_name, key_of
from survarena_server.sites import orders
from survarena_server.sites.models import TOKEN_PREFIX, Site, SiteReport, SiteRequest
from survarena_server.storage import digest_of
from survarena_server.teams.service import organizers

MOST_REQUESTS = 200


def every(session: Session, challenge: Challenge) -> list[Site]:
    sites = select(Site).filter_by(challenge_id=challenge.id).order_by(Site.id)
    whole = selectinload(Site.requests), selectinload(Site.reports)
    return list(session.scalars(sites.options(*whole)))


def _lookup(session: Session, challenge: Challenge, name: str) -> Site | None:
    key = key_of(checked_name(name, "a site's"))
    return session.scalar(select(Site).filter_by(challenge_id=challenge.id, key=key))


def find(session: Session, challenge: Challenge, name: str) -> Site:
    if (site := _lookup(session, challenge, name)) is None:
        raise NotFound(f"there is no site {name}; register it first")
    return site


def new_token(site: Site) -> str:
    token, site.token_digest = new_secret(TOKEN_PREFIX.rstrip("_"))
    return token


def register(session: Session, challenge: Challenge, name: str) -> Site:
    if _lookup(session, challenge, name):
        raise Conflict(f"there is already a site {name}")
    name = checked_name(name, "a site's")
    session.add(site := Site(challenge_id=challenge.id, name=name, key=key_of(name)))
    return site


def run_hosted(session: Session, challenge: Challenge, site: Site) -> None:
    """An earlier job is stopped, or its report could arrive after this one's."""
    if site.hosted and site.requests:
        if site.hosted["version"] != challenge.version:
            raise Conflict(f"the challenge was corrected; upload the cohort of {site.name} again")
        session.flush()
        earlier = update(Job).where(Job.product == f"site {site.id}", Job.state != State.DONE)
        session.execute(earlier.values(state=State.CANCELLED, lease=None))
        containers = any(asked.submission.kind == "container" for asked in site.requests)
        queue = container_queue(challenge) if containers else Queue.MODELS
        job = queue_job(
            session, challenge.id, Kind.VALIDATE, queue, site=site.id, subject=site.name
        )
        job.product = f"site {site.id}"


def request(session: Session, challenge: Challenge, site: Site, names: list[str]) -> None:
    if challenge.current_phase:
        raise Conflict("entries travel only after the close; close the challenge first")
    board = entries(session, challenge.test_phase)
    for name in names:
        row = board.get(name)
        if row is None:
            raise NotFound(f"there is no scored entry {listed([name])}{suggestion(name, board)}")
        if why := orders.why_it_stays(challenge, row):
            raise Conflict(f"{name} cannot travel: {why}")
        if row.id not in {asked.submission_id for asked in site.requests}:
            if name in {asked.name for asked in site.requests} and row.team:
                name = f"{row.team.name}/{row.name}"
            site.requests.append(SiteRequest(submission=row, submission_id=row.id, name=name))
    if len(site.requests) > MOST_REQUESTS:
        raise Conflict(f"a site can be asked for {MOST_REQUESTS} entries at most")
    run_hosted(session, challenge, site)


def receive(session: Session, challenge: Challenge, site: Site, report: Report) -> bool:
    """Return whether it is new. One that was sent before changes nothing."""
    if (report.challenge, report.site) != (challenge.slug, site.name):
        raise Forbidden(f"the report is of another site or challenge than {site.name}")
    if (digest := digest_of(report.model_dump_json().encode())) in {r.digest for r in site.reports}:
        return False
    if report.version != challenge.version:
        raise Conflict("the challenge has been corrected since; fetch the jobs and run them again")
    asked = {(row.submission.public_id, row.name) for row in site.requests}
    ran = [(entry.id, entry.name) for entry in report.entries]
    compared = {name for row in report.comparisons for name in (row.entry, row.against)}
    if len(set(ran) & asked) < len(ran) or compared - {name for _, name in ran}:
        raise Conflict("the report holds an entry that this site was not asked to run")
    if unknown := {*report.case_mix, *report.absent} - {
        *challenge.versions[-1].protocol["features"]
    }:
        raise Conflict(f"the challenge has no feature {listed(sorted(unknown))}")
    site.reports.append(SiteReport(digest=digest, content=report.model_dump(mode="json")))
    text, page = f"{site.name} has sent its results.", f"/challenges/{challenge.slug}/validation"
    notify(session, organizers(session, challenge), f"Validated: {challenge.title}", text, page)
    return True


def release(challenge: Challenge, site: Site) -> None:
    if not site.reports:
        raise Conflict(f"{site.name} has sent no results yet")
    if challenge.published_at is None:
        raise Conflict("publish the challenge first: the entries that sites ran show who won")
    site.reports[-1].released = True
