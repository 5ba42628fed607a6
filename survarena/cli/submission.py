"""`submission`."""

from typing import Annotated, Any

import typer

from survarena.cli.output import AsJson, Reason, Slug, Undo, client, show

app = typer.Typer(help="List, inspect, describe, withdraw and rerun submissions.")
Id = Annotated[str, typer.Argument(help="As `survarena submission list` shows it.")]


def run_text(title: str, run: dict[str, Any]) -> str:
    return f"{title}: {run['message']}" + (f"\n--- log ---\n{run['log']}" if run["log"] else "")


def submission_text(found: dict[str, Any]) -> str:
    cause = f" ({found['cause']})" if found["cause"] else ""
    lines = [f"{found['name']} ({found['id']}) is {found['status']}{cause}."]
    if found.get("duplicate"):
        lines.append("The same file was sent before, so this is that submission.")
    if found.get("waiting"):
        lines.append(f"It is waiting: {found['waiting']}.")
    if found.get("shown_score") is not None:
        lines.append(f"Your team's validation score is {found['shown_score']:.2f}.")
    elif found["status"] == "scored" and "metrics" not in found:
        lines.append("Its results stay hidden until the organizers publish them.")
    if found["status"] in ("failed", "cancelled"):
        charged = (
            "It still counts against the quota." if found["uses_quota"] else "It uses no quota."
        )
        lines.append(charged)
    elif "places_left" in found:
        lines.append(f"Submissions left in this phase: {found['places_left']}.")
    lines += [f"Notice: {notice}" for notice in found["notices"]]
    for key, title in (("trial", "On training patients"), ("hidden_run", "On hidden patients")):
        if found.get(key):
            lines.append(run_text(title, found[key]))
    return "\n".join(lines)


@app.command("list")
def list_submissions(slug: Slug, as_json: AsJson = False) -> None:
    """Your team's submissions, or for organizers all of them."""
    from survarena.printing import table_text

    found = client().submissions(slug)
    rows = [
        [
            *(row[key] for key in ("id", "phase", "team", "name", "status")),
            row["cause"] or row["waiting"] or "",
        ]
        for row in found
    ]
    show(
        as_json,
        {"submissions": found},
        table_text(["Id", "Phase", "Team", "Name", "Status", ""], rows),
    )


@app.command("show")
def show_submission(id: Id, as_json: AsJson = False) -> None:
    """One submission, with the logs of its container that you may see."""
    show(as_json, found := client().submission(id), submission_text(found))


@app.command()
def withdraw(id: Id, as_json: AsJson = False) -> None:
    """Take a test entry back before the close."""
    show(as_json, found := client().withdraw(id), submission_text(found))


@app.command()
def cancel(id: Id, as_json: AsJson = False) -> None:
    """Stop a submission that is not scored yet."""
    show(as_json, found := client().cancel(id), submission_text(found))


@app.command()
def rerun(id: Id, as_json: AsJson = False) -> None:
    """Run a failed submission, or a scored container, again. For organizers."""
    show(as_json, found := client().rerun(id), submission_text(found))


@app.command()
def describe(
    id: Id,
    uses: Annotated[
        list[str] | None,
        typer.Option(
            "--input", help="emr, volume, radiomics, ct or 'tumour sizes'. May be repeated."
        ),
    ] = None,
    method: str = "",
    code: Annotated[str, typer.Option(help="A link to the code.")] = "",
    as_json: AsJson = False,
) -> None:
    """Say what an entry uses and how it works, for the published leaderboard."""
    show(as_json, client().describe(id, uses or [], method, code), "Saved the description.")


@app.command()
def disqualify(id: Id, reason: Reason, undo: Undo = False, as_json: AsJson = False) -> None:
    """Take a test entry out of the ranking. For organizers."""
    found = client().disqualify(id, reason, undo)
    show(as_json, found, f"{'Reinstated' if undo else 'Disqualified'} {found['name']}.")
