"""`team`."""

import typer

from survarena.cli.output import AsJson, Slug, client, show

app = typer.Typer(help="Create, list and approve teams.")


@app.command()
def create(slug: Slug, name: str, as_json: AsJson = False) -> None:
    """Ask to take part in a challenge, as a new team."""
    team = client().create_team(slug, name)
    show(as_json, team, f"Team {team['name']} now awaits an organizer's approval.")


@app.command()
def approve(slug: Slug, name: str, as_json: AsJson = False) -> None:
    """Let a team download the data and submit. For organizers."""
    team = client().approve_team(slug, name)
    show(as_json, team, f"Approved {team['name']} ({', '.join(team['members'])}).")


@app.command()
def add(slug: Slug, name: str, email: str, as_json: AsJson = False) -> None:
    """Put a user in a team. For organizers."""
    team = client().add_member(slug, name, email)
    show(as_json, team, f"Team {team['name']} has {', '.join(team['members'])}.")


@app.command("list")
def list_teams(slug: Slug, as_json: AsJson = False) -> None:
    """Your team, or for organizers every team."""
    from survarena.printing import table_text

    teams = client().teams(slug)
    rows = [
        (team["name"], "approved" if team["approved"] else "pending", ", ".join(team["members"]))
        for team in teams
    ]
    show(as_json, {"teams": teams}, table_text(["Team", "State", "Members"], rows))
