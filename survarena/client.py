"""The REST API, from Python."""

import json
import os
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from survarena import transfers
from survarena.connection import Connection, Json, pauses
from survarena.leaderboard import Leaderboard
from survarena.transfers import Progress
from survarena_cohort.archives import is_image_archive
from survarena_cohort.faults import InputError

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]


def _silent(stage: str, done: int, total: int) -> None:
    pass


class Client(Connection):
    """A survarena server. Without arguments, the one in the environment or `survarena login`.

    Bad files raise `InputError`, and every other refusal `ServerError`. Uploads and waits ride
    out up to `patience` seconds in which the server cannot be reached.
    """

    def whoami(self) -> Json:
        return self.ask("GET", "me")

    def challenges(self) -> list[Json]:
        return list(self.ask("GET", "challenges")["challenges"])

    def challenge(self, slug: str) -> Json:
        return self.ask("GET", "challenges", slug)

    def _definition(self, path: Path, progress: Progress) -> Json:
        """The form that carries a challenge file and its tables, once its images are sent."""
        from survarena_cohort.challenge_file import read_challenge_files

        definition, challenge, tables = read_challenge_files(path)
        files = [("definition", (path.name, definition.content))]
        files += [("tables", (Path(name).name, table.content)) for name, table in tables.items()]
        if challenge.data.images:
            from survarena.checking import read_local

            cohort = read_local(path, progress)[1].cohort
            listing = transfers.send_studies(self, challenge.slug, cohort, progress)
            files.append(("imaging", ("imaging.json", listing)))
        return {"files": files, "data": {"paths": list(tables)}}

    def create_challenge(self, path: PathLike, progress: Progress = _silent) -> Json:
        """Upload a challenge file with its data. The answer's `check` holds the findings."""
        return self.ask("POST", "challenges", **self._definition(Path(path), progress))

    def open_phase(self, slug: str) -> Json | None:
        return next((p for p in self.challenge(slug)["phases"] if p["state"] == "open"), None)

    def close_phase(self, slug: str, phase: str | None = None) -> Json:
        """By default the open one. Closing a closed challenge changes nothing."""
        phase = phase or (self.open_phase(slug) or self.challenge(slug)["phases"][-1])["name"]
        return self.ask("POST", "challenges", slug, "phases", phase, "close")

    def extend_phase(self, slug: str, phase: str, closes_at: datetime | str) -> Json:
        body = {"closes_at": closes_at if isinstance(closes_at, str) else closes_at.isoformat()}
        return self.ask("POST", "challenges", slug, "phases", phase, "extend", json=body)

    def publish(self, slug: str) -> Json:
        return self.ask("POST", "challenges", slug, "publish")

    def jobs(self, slug: str) -> Json:
        """The challenge's unfinished and failed `jobs`, and the live `workers`."""
        return self.ask("GET", "challenges", slug, "jobs")

    def retry_jobs(self, slug: str) -> Json:
        return self.ask("POST", "challenges", slug, "jobs", "retry")

    def wait_for_jobs(
        self,
        slug: str,
        timeout: float | None = None,
        tell: Callable[[list[Json]], None] | None = None,
    ) -> list[Json]:
        """Return the jobs that failed. `tell` is given the unfinished ones at each look."""
        pause = pauses(timeout, f"the jobs of {slug}")
        while True:
            jobs = self.insist("GET", "challenges", slug, "jobs")["jobs"]
            unfinished = [job for job in jobs if job["state"] != "failed"]
            if not unfinished:
                return list(jobs)
            if tell:
                tell(unfinished)
            pause()

    def audit(self, slug: str) -> list[Json]:
        return list(self.ask("GET", "challenges", slug, "audit")["events"])

    def add_organizer(self, slug: str, email: str) -> Json:
        return self.ask("POST", "challenges", slug, "organizers", json={"email": email})

    def create_team(self, slug: str, name: str) -> Json:
        return self.ask("POST", "challenges", slug, "teams", json={"name": name})

    def teams(self, slug: str) -> list[Json]:
        return list(self.ask("GET", "challenges", slug, "teams")["teams"])

    def approve_team(self, slug: str, name: str) -> Json:
        return self.ask("POST", "challenges", slug, "teams", name, "approve")

    def add_member(self, slug: str, team: str, email: str) -> Json:
        return self.ask("POST", "challenges", slug, "teams", team, "members", json={"email": email})

    def download(
        self,
        slug: str,
        to: PathLike,
        hidden: bool = False,
        images: bool = True,
        progress: Progress = _silent,
    ) -> list[Path]:
        """Return the tables. Organizers add `hidden` for hidden outcomes and the source ids."""
        listing = self.ask("GET", "challenges", slug, "files", params={"hidden": hidden})["files"]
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
        progress: Progress = _silent,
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

    def withdraw(self, id: str) -> Json:
        return self.ask("POST", "submissions", id, "withdraw")

    def cancel(self, id: str) -> Json:
        return self.ask("POST", "submissions", id, "cancel")

    def rerun(self, id: str) -> Json:
        return self.ask("POST", "submissions", id, "rerun")

    def leaderboard(
        self, slug: str, phase: str | None = None, analyses: bool = False, timeout: float = 30
    ) -> Leaderboard:
        """Waits up to `timeout` seconds for a board that is `updating`, then gives it as it is."""
        params = {"analyses": analyses} | ({"phase": phase} if phase else {})
        deadline, pause = time.monotonic() + timeout, pauses(None, "")
        while True:
            board = self.ask("GET", "challenges", slug, "leaderboard", params=params)
            if not board["updating"] or time.monotonic() > deadline:
                return Leaderboard(board)
            pause()
