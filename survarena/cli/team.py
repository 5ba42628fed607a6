"""`team`."""

import typer

from survarena.cli.output import AsJson, Reason, Slug, Undo, client, show

app = typer.Typer(help="Form, join, approve and list teams.")


@app.command()
def create(slug: Slug, name: str, as_json: AsJson = False) -> None:
    """Ask to take part in a challenge, as a new team."""
    team = client().create_team(slug, name)
    show(as_json, team, f"Team {team['name']} now awaits an organizer's approval.")


@app.command()
def join(slug: Slug, name: str, as_json: AsJson = False) -> None:
    """Ask to join a team. One of it accepts you, and then an organizer approves."""
    show(as_json, client().join_team(slug, name), f"Asked to join {name}.")


@app.command()
def invite(slug: Slug, name: str, email: str, as_json: AsJson = False) -> None:
    """Invite someone to your team."""
    sent = client().invite(slug, name, email)
    link = sent["link"] and (client().url if sent["link"][0] == "/" else "") + sent["link"]
    show(as_json, sent, f"Pass this link to {email}:\n{link}" if link else f"Mailed {email}.")


@app.command()
def accept(slug: Slug, name: str, email: str, as_json: AsJson = False) -> None:
    """Accept someone who asked to join your team."""
    show(as_json, client().accept_member(slug, name, email), f"{email} awaits an organizer now.")


@app.command()
def remove(slug: Slug, name: str, email: str, as_json: AsJson = False) -> None:
    """Take someone out of a team. For an approved member, it takes an organizer."""
    show(as_json, client().remove_member(slug, name, email), f"{email} is out of {name}.")


@app.command()
def disqualify(
    slug: Slug, name: str, reason: Reason, undo: Undo = False, as_json: AsJson = False
) -> None:
    """Take a team's entries out of the ranking, and end its access. For organizers."""
    team = client().disqualify_team(slug, name, reason, undo)
    show(as_json, team, f"{'Reinstated' if undo else 'Disqualified'} {team['name']}.")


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

    def person_text(person: dict[str, object]) -> str:
        doubt = "" if person["verified"] else "unconfirmed address, "
        return f"{person['email']} ({doubt}{person['state']})"

    teams = client().teams(slug)
    rows = [
        (
            team["name"],
            "disqualified"
            if team["disqualified"]
            else "approved"
            if team["approved"]
            else "pending",
            ", ".join(map(person_text, team["people"])),
        )
        for team in teams
    ]
    show(as_json, {"teams": teams}, table_text(["Team", "State", "Members"], rows))
