"""The REST API, from Python."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from survarena import transfers
from survarena.connection import Json, pauses
from survarena.leaderboard import Leaderboard
from survarena.organizing import Organizing, PathLike
from survarena.transfers import Progress, silent
from survarena_cohort.archives import is_image_archive
from survarena_cohort.faults import InputError

if TYPE_CHECKING:
    import pandas as pd


class Client(Organizing):
    """A survarena server. Without arguments, the one in the environment or `survarena login`.

    Bad files raise `InputError`, and every other refusal `ServerError`. Uploads and waits ride
    out up to `patience` seconds in which the server cannot be reached.
    """

    def whoami(self) -> Json:
        return self.ask("GET", "me")

    def challenges(self) -> list[Json]:
        return list(self.ask("GET", "challenges")["challenges"])

    def accept_agreement(self, slug: str, version: int) -> Json:
        """Its `text` and `version` are in `challenge(slug)["agreement"]`."""
        return self.ask(
            "POST", "challenges", slug, "agreement", "accept", json={"version": version}
        )

    def join_team(self, slug: str, name: str) -> Json:
        return self.ask("POST", "challenges", slug, "join", json={"name": name})

    def invite(self, slug: str, team: str, email: str) -> Json:
        """`link` is for you to pass on, where the server sends no e-mail."""
        route = "challenges", slug, "teams", team, "invitations"
        return self.ask("POST", *route, json={"email": email})

    def accept_member(self, slug: str, team: str, email: str) -> Json:
        route = "challenges", slug, "teams", team, "members", "accept"
        return self.ask("POST", *route, json={"email": email})

    def remove_member(self, slug: str, team: str, email: str) -> Json:
        route = "challenges", slug, "teams", team, "members", "remove"
        return self.ask("POST", *route, json={"email": email})

    def create_team(self, slug: str, name: str) -> Json:
        return self.ask("POST", "challenges", slug, "teams", json={"name": name})

    def teams(self, slug: str) -> list[Json]:
        return list(self.ask("GET", "challenges", slug, "teams")["teams"])

    def download(
        self,
        slug: str,
        to: PathLike,
        hidden: bool = False,
        images: bool = True,
        progress: Progress = silent,
    ) -> list[Path]:
        """Return the tables. Organizers add `hidden` for hidden outcomes and the source ids."""
        listing = self.ask("GET", "challenges", slug, "files", params={"hidden": hidden})["files"]
        Path(to).mkdir(mode=0o700, parents=True, exist_ok=True)
        tables = transfers.fetch_files(self, slug, listing, Path(to))
        (protocol := Path(to, "challenge.json")).write_text(
            json.dumps(self.challenge(slug), indent=2)
        )
        if images:
            transfers.fetch_studies(self, slug, tables, progress)
        return [protocol, *tables]

    def submit(
        self,
        slug: str,
        source: "PathLike | pd.DataFrame",
        name: str,
        wait: bool = False,
        dry_run: bool = False,
        progress: Progress = silent,
    ) -> Json:
        """Send predictions or an image archive. After a cut, the same call resumes an image."""
        route = "POST", "challenges", slug, "submissions"
        if not isinstance(source, str | os.PathLike):
            indexed = any(level and level not in source.columns for level in source.index.names)
            file = "data frame", source.to_csv(index=indexed).encode()
        else:
            with Path(source).open("rb") as stream:
                if is_image_archive(stream):
                    if dry_run:
                        raise InputError("try an image for free with `survarena model test`")
                    upload = transfers.send_container(self, slug, stream, progress)
                    receipt = self.insist(*route, data={"name": name, "upload": upload})
                    return receipt | self.wait(receipt["id"]) if wait else receipt
                file = Path(source).name, stream.read()
        options: Json = {
            "files": {"file": file},
            "data": {"name": name},
            "params": {"dry_run": dry_run},
        }
        receipt = self.ask(*route, **options)
        return receipt | self.wait(receipt["id"]) if wait and not dry_run else receipt

    def submission(self, id: str) -> Json:
        return self.ask("GET", "submissions", id)

    def submissions(self, slug: str) -> list[Json]:
        return list(self.ask("GET", "challenges", slug, "submissions")["submissions"])

    def wait(
        self, id: str, timeout: float | None = None, tell: Callable[[Json], None] | None = None
    ) -> Json:
        """Until the submission is scored, failed or cancelled. `tell` is given each look."""
        pause = pauses(timeout, f"submission {id}")
        while (found := self.insist("GET", "submissions", id))["status"] in ("queued", "running"):
            if tell:
                tell(found)
            pause()
        return found

    def describe(
        self, id: str, inputs: Sequence[str] = (), method: str = "", code: str = ""
    ) -> Json:
        about = {"inputs": list(inputs), "method": method, "code": code}
        return self.ask("POST", "submissions", id, "description", json=about)

    def withdraw(self, id: str) -> Json:
        return self.ask("POST", "submissions", id, "withdraw")

    def cancel(self, id: str) -> Json:
        return self.ask("POST", "submissions", id, "cancel")

    def leaderboard(
        self, slug: str, phase: str | None = None, analyses: bool = False, timeout: float = 30
    ) -> Leaderboard:
        """Waits up to `timeout` seconds for a board that is `updating`, then gives it as it is."""
        params = {"analyses": analyses} | ({"phase": phase} if phase else {})
        route = "challenges", slug, "leaderboard"
        return Leaderboard(self.settled(*route, params=params, timeout=timeout))

    def entry(self, slug: str, id: str) -> Json:
        """A test entry with its curves and subgroups."""
        return self.settled("challenges", slug, "entries", id)

    def compare(self, slug: str, first: str, second: str) -> Json:
        """Two test entries, by their ids."""
        return self.settled(
            "challenges", slug, "compare", params={"first": first, "second": second}
        )

    def site_results(self, slug: str) -> Json:
        return self.settled("challenges", slug, "validation")
