"""`survarena demo`: example challenges, set up through the same API as any other."""

import json
import secrets
import shlex
import shutil
import sys
import threading
from contextlib import suppress
from pathlib import Path

from survarena import hosting
from survarena.client import Client
from survarena.connection import ServerError
from survarena.demo import cohort, entries, head_and_neck, landmark
from survarena_cohort.extras import installed
from survarena_server.accounts import passwords
from survarena_server.accounts import service as accounts
from survarena_server.errors import Conflict
from survarena_server.installation import Installation
from survarena_server.settings import DATABASE_FILE, Settings

FINISHED, OPEN, LANDMARK = "gbsg2", "gbsg2-open", "simulated-landmark"
IMAGING = "simulated-imaging"
ROLES = ("organizer", "newcomer", *entries.TEAMS)


def _tokens(installation: Installation, logins: Path) -> dict[str, str]:
    if not logins.read_text():
        with installation.write() as session:
            users = {
                r: accounts.add_user(session, f"{r}@example.org", r == ROLES[0]) for r in ROLES
            }
            tokens = {role: accounts.new_token(session, user) for role, user in users.items()}
            password_hash = passwords.hashed(password := secrets.token_hex(8))
            for user in users.values():
                user.password_hash = password_hash
            logins.write_text(json.dumps(tokens | {"password": password}))
    return dict(json.loads(logins.read_text()))


def _seed(url: str, tokens: dict[str, str], folder: Path) -> None:
    """Each step is skipped where it has been done, so an interrupted start carries on."""
    clients = {role: Client(url, tokens[role]) for role in ROLES}
    organizer = clients["organizer"]
    existing = {challenge["slug"] for challenge in organizer.challenges()}
    if LANDMARK not in existing:
        organizer.create_challenge(landmark.write_challenge(folder, LANDMARK))
    for slug, players in ((OPEN, ["newcomer", *entries.TEAMS]), (FINISHED, list(entries.TEAMS))):
        if slug not in existing:
            organizer.create_challenge(cohort.write_challenge(folder, slug, slug == FINISHED))
        if (phase := organizer.open_phase(slug)) is None:
            continue
        joined = {team["name"] for team in organizer.teams(slug) if team["approved"]}
        for team in (team for team in players if team not in joined):
            if team not in {team["name"] for team in organizer.teams(slug)}:
                clients[team].create_team(slug, team)
            organizer.approve_team(slug, team)
        organizer.download(slug, data := folder / slug)
        for team, models in entries.TEAMS.items():
            sent = {row["name"] for row in clients[team].submissions(slug)}
            for name in (name for name in models if name not in sent):
                predictions = entries.predict(models[name], data, phase["split"])
                id = clients[team].submit(slug, predictions, name)["id"]
                clients[team].describe(id, ["emr"], name.replace("-", " ").capitalize())
        if slug == OPEN:
            example = entries.predict(entries.weibull, data, phase["split"])
            example.to_csv(folder / "example-predictions.csv", index=False)
    organizer.wait_for_jobs(OPEN)
    for slug in (FINISHED, LANDMARK):
        organizer.close_phase(slug)
        organizer.wait_for_jobs(slug)
        organizer.publish(slug)


def _seed_imaging(url: str, token: str, folder: Path) -> None:
    """It takes a minute or two, so it comes after the welcome, and gives up if the server stops."""
    with Client(url, token, patience=0) as organizer, suppress(ServerError):
        if IMAGING not in {challenge["slug"] for challenge in organizer.challenges()}:
            organizer.create_challenge(head_and_neck.write_challenge(folder / IMAGING, IMAGING))
        organizer.close_phase(IMAGING)
        organizer.wait_for_jobs(IMAGING)
        organizer.publish(IMAGING)
        print(f"\nCT and radiomics, on simulated patients: {url}/challenges/{IMAGING}", flush=True)


def _welcome(url: str, tokens: dict[str, str], folder: Path) -> str:
    on_path = shutil.which("survarena")
    ours = Path(sys.executable).with_name("survarena")
    found = on_path and Path(on_path).resolve() == ours.resolve()
    command = "survarena" if found or not ours.exists() else shlex.quote(str(ours))
    example = shlex.quote(str(folder / "example-predictions.csv"))
    return f"""
survarena is at {url}

A finished challenge: {url}/challenges/{FINISHED}
An open challenge:    {url}/challenges/{OPEN}
Tumour kinetics, on simulated patients: {url}/challenges/{LANDMARK}

Take part in the open one, from another terminal:

  export SURVARENA_URL={url}
  export SURVARENA_TOKEN={tokens["newcomer"]}
  {command} download {OPEN} --to {shlex.quote(str(folder / "data"))}
  {command} submit {OPEN} {example} --name first-try --wait
  {command} leaderboard {OPEN}

In the browser, sign in as newcomer@example.org or organizer@example.org, with the password
{tokens["password"]}. The organizer's token is {tokens["organizer"]}
Ctrl-C stops the server."""


def run_demo(home: Path, port: int) -> None:
    settings = Settings.embedded(home).model_copy(update={"engine": "none", "log_level": "warning"})
    folder = settings.home / "demo"
    logins = folder / "logins.json"
    if (settings.home / DATABASE_FILE).exists() and not logins.exists():
        raise Conflict(f"{settings.home} holds a real installation; give the demo another --home")
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    logins.touch(mode=0o600)

    def on_ready(installation: Installation, url: str) -> None:
        print("Training and scoring the demo's entries...", file=sys.stderr, flush=True)
        tokens = _tokens(installation, logins)
        _seed(url, tokens, folder)
        print(_welcome(url, tokens, folder), flush=True)
        if installed("imaging"):
            print("A simulated imaging challenge is being prepared...", file=sys.stderr, flush=True)
            arguments = url, tokens["organizer"], folder
            threading.Thread(target=_seed_imaging, args=arguments, daemon=True).start()

    hosting.serve(settings, "127.0.0.1", port, True, on_ready)
