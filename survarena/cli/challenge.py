"""`challenge`: an organizer's commands."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from survarena.cli.output import AsJson, Slug, Yes, client, confirm, progress_bars, show, tell

app = typer.Typer(help="Check, create, run and publish challenges.")
File = Annotated[Path, typer.Argument(metavar="FILE.yaml")]
Json = dict[str, Any]
# A job that no worker takes is named after this long, and `close` gives up on it after the second.
NAME_AFTER, GIVE_UP_AFTER = 2, 30


@app.command()
def check(file: File, as_json: AsJson = False) -> None:
    """Offline: what was read, what was left out, and what looks like a leak."""
    from survarena.checking import check_file
    from survarena.findings import findings_text
    from survarena_cohort.faults import InputError

    with progress_bars() as progress:
        findings = check_file(file, progress)
    show(as_json, findings, lambda: findings_text(findings))
    if findings["refusals"]:
        raise InputError(*findings["refusals"])


@app.command()
def create(file: File, as_json: AsJson = False) -> None:
    """Upload the data, open the first phase and queue the baselines."""
    from survarena.checking import check_file
    from survarena_cohort.faults import InputError

    server = client()
    server.whoami()
    with progress_bars() as progress:
        findings = check_file(file, progress)  # here first, so that refused data never leaves
        if findings["refusals"]:
            raise InputError(*findings["refusals"])
        created = server.create_challenge(file, progress)
    for warning in findings["warnings"]:
        tell(f"WARNING: {warning}")
    sizes = ", ".join(f"{name} {s['patients']:,}" for name, s in created["check"]["splits"].items())
    first = created["phases"][0]
    text = (
        f"Created {created['slug']} (patients: {sizes}). Phase {first['name']} is "
        f"{first['state']}.\n{server.url}/challenges/{created['slug']}"
    )
    show(as_json, created, text)


@app.command("list")
def list_challenges(as_json: AsJson = False) -> None:
    """The challenges that you may see."""
    from survarena.printing import table_text

    found = client().challenges()
    rows = [
        (
            c["slug"],
            c["title"],
            c["role"],
            ", ".join(f"{p['name']} {p['state']}" for p in c["phases"]),
        )
        for c in found
    ]
    show(as_json, {"challenges": found}, table_text(["Slug", "Title", "You are", "Phases"], rows))


def _job_text(job: Json) -> str:
    why = job["waiting"] or job["progress"] or job["error"]
    return f"{job['kind']} {job['subject']} is {job['state']}" + (f": {why}" if why else "")


@app.command()
def close(
    slug: Slug,
    yes: Yes = False,
    timeout: Annotated[float | None, typer.Option(help="Seconds to wait at most.")] = None,
    as_json: AsJson = False,
) -> None:
    """Close the open phase for good, and wait until its leaderboard is final."""
    from survarena.connection import ServerError

    server = client()
    if phase := server.open_phase(slug):
        confirm(yes, f"Close phase {phase['name']} of {slug}? It can never be reopened.")
    closed = server.close_phase(slug, phase["name"] if phase else None)
    start, named = time.monotonic(), set[str]()

    def report(jobs: list[Json]) -> None:
        waited = time.monotonic() - start
        for text in map(_job_text, jobs[:20] if waited > NAME_AFTER else []):
            if text not in named:
                named.add(text)
                tell(f"Waiting: {text}")
        if waited > GIVE_UP_AFTER and all(job["waiting"] for job in jobs):
            raise ServerError("the phase is closed, but its jobs need a worker; start one")

    if failed := server.wait_for_jobs(slug, timeout, report, decisive=True):
        mend = "use `survarena submission rerun` or `cancel`, or `survarena challenge retry`"
        raise ServerError("\n".join(["the phase is closed, but", *map(_job_text, failed), mend]))
    following = next((p for p in closed["phases"] if p["state"] != "closed"), None)
    advice = f"See `survarena leaderboard {slug}`, then `survarena challenge publish {slug}`."
    show(
        as_json,
        closed,
        "Closed and scored. "
        + ("Phase {name} is {state}.".format(**following) if following else advice),
    )


@app.command()
def publish(slug: Slug, yes: Yes = False, as_json: AsJson = False) -> None:
    """Show the test results to teams."""
    server = client()
    confirm(yes, f"Publish the test results of {slug}? This cannot be taken back.")
    show(as_json, server.publish(slug), f"Published at {server.url}/challenges/{slug}")


@app.command()
def extend(
    slug: Slug,
    until: Annotated[str, typer.Argument(help="With its time zone, as in 2030-06-30T23:59+02:00.")],
    phase: Annotated[str | None, typer.Option(help="By default the open one.")] = None,
    as_json: AsJson = False,
) -> None:
    """Move a phase's deadline later."""
    server = client()
    name = phase or (server.open_phase(slug) or server.challenge(slug)["phases"][-1])["name"]
    show(as_json, server.extend_phase(slug, name, until), f"Phase {name} now closes at {until}.")


@app.command()
def jobs(slug: Slug, as_json: AsJson = False) -> None:
    """The unfinished and failed jobs, and the live workers."""
    found = client().jobs(slug)
    lines = [*map(_job_text, found["jobs"])] or ["No job is unfinished."]
    for worker in found["workers"]:
        serves = ", ".join(worker["queues"]) or "nothing"
        lines.append(f"Worker {worker['name']} serves {serves}. {worker['problem'] or ''}".strip())
    show(as_json, found, "\n".join(lines))


@app.command()
def retry(slug: Slug, as_json: AsJson = False) -> None:
    """Start again the training, ranking and analyses that the platform gave up on."""
    found = client().retry_jobs(slug)
    show(as_json, found, f"Queued {found['retried']} jobs again.")


@app.command()
def add_organizer(slug: Slug, email: str, as_json: AsJson = False) -> None:
    """Let another user organize the challenge, and so see its hidden outcomes."""
    show(as_json, client().add_organizer(slug, email), f"{email} now organizes {slug}.")


@app.command()
def announce(slug: Slug, text: str, as_json: AsJson = False) -> None:
    """Post news in Markdown, and mail it to the teams where the server sends e-mail."""
    show(as_json, client().announce(slug, text), "Announced.")


@app.command()
def correct(
    slug: Slug,
    file: File,
    reason: Annotated[str, typer.Option(help="What was wrong. Teams will see it.")],
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Correct the data or the protocol as a new version, and score everything again."""
    server = client()
    confirm(yes, f"Correct {slug}? Published results are hidden until you publish again.")
    with progress_bars() as progress:
        found = server.correct_challenge(slug, file, reason, progress)
    for warning in found["check"]["warnings"]:
        tell(f"WARNING: {warning}")
    show(as_json, found, f"{slug} is now at version {found['version']}, and is being scored again.")


@app.command()
def report(
    slug: Slug,
    to: Annotated[Path, typer.Option(metavar="DIR")] = Path("paper"),
    as_json: AsJson = False,
) -> None:
    """After the close: the paper's tables and figures, and its methods paragraph."""
    import tempfile
    import zipfile

    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(client().report(slug, Path(scratch, "report.zip"))) as archive,
    ):
        files = [archive.extract(name, to) for name in archive.namelist()]
    show(as_json, {"files": files}, "\n".join(files))


@app.command()
def export(
    slug: Slug,
    to: Annotated[Path | None, typer.Option(metavar="FILE.zip", help="Else SLUG.zip.")] = None,
    as_json: AsJson = False,
) -> None:
    """After the close: the archive that `survarena verify` checks. It holds the test outcomes."""
    path = client().export(slug, to or f"{slug}.zip")
    show(as_json, {"file": str(path)}, f"Wrote {path}. It holds the test outcomes: guard it.")


@app.command()
def delete(slug: Slug, yes: Yes = False, as_json: AsJson = False) -> None:
    """Delete a challenge for good, with its patients, submissions and results."""
    server = client()
    confirm(yes, f"Delete {slug} and all its files? This cannot be undone.")
    show(as_json, server.delete_challenge(slug), f"Deleted {slug}.")


@app.command()
def audit(slug: Slug, as_json: AsJson = False) -> None:
    """What the organizers have changed and seen."""
    from survarena.printing import audit_text

    events = client().audit(slug)
    show(as_json, {"events": events}, audit_text(events))


@app.command()
def schema() -> None:
    """Print the JSON Schema of a challenge file."""
    import json

    from survarena_cohort.challenge_file import ChallengeFile

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | ChallengeFile.model_json_schema(), indent=2))
