"""`site`: an organizer's commands."""

from pathlib import Path
from typing import Annotated

import typer

from survarena.cli.output import AsJson, Slug, Yes, client, confirm, progress_bars, show

app = typer.Typer()

Name = Annotated[str, typer.Argument(help="The site's name.")]
Cohort = Annotated[Path, typer.Argument(metavar="COHORT.yaml")]


@app.command()
def register(slug: Slug, name: Name, as_json: AsJson = False) -> None:
    """For organizers: add a site, and print its token on the last line."""
    site = client().register_site(slug, name)
    show(
        as_json, site, f"Registered {site['name']}. This token is shown only now:\n{site['token']}"
    )


@app.command()
def new_token(slug: Slug, name: Name, as_json: AsJson = False) -> None:
    """For organizers: replace a site's token, and print it on the last line."""
    site = client().renew_site(slug, name)
    show(as_json, site, f"The old token no longer works.\n{site['token']}")


@app.command()
def revoke(slug: Slug, name: Name, as_json: AsJson = False) -> None:
    """For organizers: end a site's access."""
    show(as_json, client().revoke_site(slug, name), f"The token of {name} no longer works.")


@app.command()
def request(
    slug: Slug,
    name: Name,
    entry: Annotated[list[str], typer.Option(metavar="NAME", help="As on the leaderboard.")],
    more: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="More entries.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """For organizers, after the close: ask a site to run containers and baselines."""
    site = client().request_validation(slug, name, [*entry, *(more or [])])
    show(as_json, site, f"{site['name']} is asked to run {', '.join(site['requested'])}.")


@app.command("list")
def list_sites(slug: Slug, as_json: AsJson = False) -> None:
    """For organizers: each site, and what is still awaited from it."""
    from survarena.printing import table_text

    sites = client().sites(slug)
    rows = [
        (
            site["name"],
            ", ".join(key for key in ("hosted", "revoked", "released") if site[key]),
            *(", ".join(site[key]) for key in ("requested", "awaited")),
        )
        for site in sites
    ]
    show(as_json, {"sites": sites}, table_text(["Site", "", "Asked to run", "Awaited"], rows))


@app.command()
def host(slug: Slug, name: Name, cohort: Cohort, as_json: AsJson = False) -> None:
    """For organizers: upload an external cohort, for the platform's own workers to run."""
    from survarena.site.printing import findings_text

    with progress_bars() as progress:
        findings = client().host_cohort(slug, name, cohort, progress)
    show(as_json, findings, lambda: findings_text(findings))


@app.command()
def release(slug: Slug, name: Name, yes: Yes = False, as_json: AsJson = False) -> None:
    """For organizers: show a site's results to all who see the leaderboard."""
    server = client()
    confirm(yes, f"Release the results of {name}?")
    show(as_json, server.release_site(slug, name), f"Released the results of {name}.")


@app.command()
def results(slug: Slug, as_json: AsJson = False) -> None:
    """The sites' results, as far as you may see them."""
    from survarena.site.printing import results_text

    found = client().site_results(slug)
    show(as_json, found, lambda: results_text(found))
