"""`site`: a site's own commands, and the files that pass between it and the organizers."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from survarena.cli import site_organizing
from survarena.cli.output import AsJson, Yes, client, confirm, progress_bars, show, tell
from survarena.cli.site_organizing import Cohort

if TYPE_CHECKING:
    from survarena.connection import Connection
    from survarena.site.folder import SiteFolder

app = typer.Typer(help="Validate entries at other hospitals.")
app.add_typer(site_organizing.app)

Home = Annotated[Path, typer.Option(envvar="SURVARENA_SITE_HOME", help="The site's own folder.")]
Offline = Annotated[bool, typer.Option("--offline", help="Use the jobs that are here already.")]
HOME = Path("survarena-site")


@contextmanager
def _at_site(home: Path, offline: bool) -> Iterator[tuple["SiteFolder", "Connection | None"]]:
    import httpx

    from survarena import credentials
    from survarena.connection import LOOPBACK, Connection, ServerError
    from survarena.site.folder import SiteFolder

    url, token = credentials.resolve(None, None)
    folder, server = SiteFolder(home, token), None if offline or not url else Connection(url, token)
    if server and not (server.url.startswith("https://") or httpx.URL(server.url).host in LOOPBACK):
        raise ServerError(f"a site speaks only HTTPS, and {url} is not")
    with server or nullcontext():
        yield folder, server


@app.command()
def init(
    table: Annotated[Path | None, typer.Argument(help="Your table of patients.")] = None,
    to: Annotated[Path, typer.Option(metavar="COHORT.yaml")] = Path("cohort.yaml"),
    home: Home = HOME,
    offline: Offline = False,
    as_json: AsJson = False,
) -> None:
    """At the site: draft a cohort file that maps your columns to the challenge's features."""
    from survarena.site.drafting import draft
    from survarena_cohort.faults import InputError

    if to.exists():
        raise InputError(f"{to} would be overwritten; give another name with --to")
    with _at_site(home, offline) as (folder, server):
        to.write_text(draft(folder.order(server).brief, table, to), encoding="utf-8")
    show(
        as_json, {"file": str(to)}, f"Wrote {to}. Fill it in, then run `survarena site check {to}`."
    )


@app.command()
def check(
    cohort: Cohort, home: Home = HOME, offline: Offline = False, as_json: AsJson = False
) -> None:
    """At the site: what was read, the event counts, and values far from the training range."""
    from survarena.site.printing import findings_text
    from survarena.site.running import checked
    from survarena_cohort.faults import InputError
    from survarena_cohort.imaging.workbench import Workbench

    with _at_site(home, offline) as (folder, server), progress_bars() as progress:
        *_, findings = checked(
            cohort, folder.order(server).brief, Workbench(folder.cache, progress)
        )
    show(as_json, findings, lambda: findings_text(findings))
    if findings["refusals"]:
        raise InputError(*findings["refusals"])


@app.command()
def run(
    cohort: Cohort,
    home: Home = HOME,
    offline: Offline = False,
    engine: Annotated[
        Literal["auto", "docker", "podman", "apptainer", "none"],
        typer.Option(envvar="SURVARENA_ENGINE"),
    ] = "auto",
    as_json: AsJson = False,
) -> None:
    """At the site: run what was asked, and send nothing. Run it again to resume."""
    from survarena.site import running
    from survarena.site.printing import entries_text
    from survarena_cohort.imaging.workbench import Workbench

    with _at_site(home, offline) as (folder, server), progress_bars() as progress:
        bench = Workbench(folder.cache, progress)
        report = running.run(folder, folder.order(server), cohort, server, engine, bench, tell)
    found = report.model_dump(mode="json")
    advice = f"Nothing was sent. Next: `survarena site {'send' if server else 'export --to FILE'}`."
    show(as_json, found, f"{entries_text(found['entries'])}\n\n{advice}")


def _approved(folder: "SiteFolder", yes: bool, as_json: bool, question: str) -> bytes:
    from survarena.site.printing import entries_text

    with folder.outgoing() as (report, content):
        summary = entries_text(report.model_dump()["entries"])
        preview = f"{content.decode()}\n\nThat is all that will leave. In short:\n{summary}"
        tell(preview) if as_json else show(False, None, preview)
        confirm(yes, question)
    return content


@app.command()
def send(yes: Yes = False, home: Home = HOME, as_json: AsJson = False) -> None:
    """At the site: show the aggregates, and send them if you approve."""
    from survarena.connection import ServerError

    with _at_site(home, False) as (folder, server):
        if server is None:
            raise ServerError("set SURVARENA_URL; or, with no network, use `survarena site export`")
        content = _approved(folder, yes, as_json, f"Send this to {server.url}?")
        receipt = server.insist("POST", "site", "reports", files={"file": ("report.json", content)})
    text = "The server had these results already." if receipt["duplicate"] else "Sent."
    show(as_json, receipt | {"sent": json.loads(content)}, text)


@app.command()
def export(
    to: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
    slug: Annotated[str | None, typer.Argument(help="For organizers: the challenge.")] = None,
    name: Annotated[str | None, typer.Argument(help="For organizers: the site.")] = None,
    yes: Yes = False,
    home: Home = HOME,
    as_json: AsJson = False,
) -> None:
    """With no network: an organizer writes a site's jobs to a file, and the site its results."""
    if slug and name:
        client().export_jobs(slug, name, to)
    elif slug:
        raise typer.BadParameter("give the site's name after the challenge")
    else:
        with _at_site(home, True) as (folder, _):
            to.write_bytes(_approved(folder, yes, as_json, f"Write this to {to}?"))
    show(
        as_json, {"file": str(to)}, f"Wrote {to}. Its recipient runs `survarena site import` on it."
    )


@app.command("import")
def import_file(file: Path, home: Home = HOME, as_json: AsJson = False) -> None:
    """With no network: a site reads its jobs from a file, and an organizer the site's results."""
    from survarena_cohort.archives import is_image_archive

    with file.open("rb") as stream:
        is_bundle = is_image_archive(stream)
    if is_bundle:
        with _at_site(home, True) as (folder, _):
            names = [model.name for model in folder.take_bundle(file).models]
        show(
            as_json,
            {"entries": names},
            f"Imported the protocol, and to run: {', '.join(names) or '-'}.",
        )
    else:
        receipt = client().import_results(file)
        text = (
            "The server had the results of {site} already."
            if receipt["duplicate"]
            else "Took in the results of {site}."
        )
        show(as_json, receipt, text.format(**receipt))
