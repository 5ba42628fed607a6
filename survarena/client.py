"""The REST API, from Python."""

import hashlib
import json
import os
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self
from urllib.parse import quote

import httpx

from survarena import credentials
from survarena.leaderboard import Leaderboard
from survarena_cohort.archives import is_image_archive
from survarena_cohort.faults import Fault, InputError

if TYPE_CHECKING:
    import pandas as pd

Json = dict[str, Any]
PathLike = str | os.PathLike[str]
# Told the stage, the bytes done and the bytes in all.
Progress = Callable[[str, int, int], None]
AWAY = (None, 502, 503, 504)


class ServerError(RuntimeError):
    """The server refused, or could not be reached, in which case `status` is None."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def _pauses(timeout: float | None, what: str) -> Callable[[], None]:
    """A sleep that lengthens as the wait does, and raises `TimeoutError` in the end."""
    start = time.monotonic()

    def pause() -> None:
        waited = time.monotonic() - start
        if timeout is not None and waited > timeout:
            raise TimeoutError(f"gave up waiting for {what} after {timeout:g} s")
        time.sleep(min(max(0.02, waited / 10), 2))

    return pause


class Client:
    """A survarena server. Without arguments, the one in the environment or `survarena login`.

    Bad files raise `InputError`, and every other refusal `ServerError`. Uploads and waits ride
    out up to `patience` seconds in which the server cannot be reached.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, patience: float = 60
    ) -> None:
        url, token = credentials.resolve(url, token)
        if url is None:
            raise ServerError("no server is named: set SURVARENA_URL, or run `survarena login`")
        if not url.startswith(("http://", "https://")):
            raise ServerError(f"the address {url} must start with https:// or http://")
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise ServerError("the token holds characters that no token has; copy it again")
        self.url, self.patience = url, patience
        try:
            self._http = httpx.Client(
                base_url=f"{url}/api/v1",
                headers={"Authorization": f"Bearer {token}"} if token else {},
                timeout=httpx.Timeout(600, connect=10),
                # A proxy named in the environment cannot reach this machine's own server.
                trust_env=httpx.URL(url).host not in ("127.0.0.1", "localhost", "::1"),
            )
        except httpx.InvalidURL as error:
            raise ServerError(f"the address {url} is not valid: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _send(self, method: str, *path: str, **options: Any) -> httpx.Response:
        try:
            route = "/".join(quote(part, safe="") for part in path)
            response = self._http.request(method, route, **options)
        except httpx.HTTPError as error:
            raise ServerError(f"cannot reach {self.url}: {error}") from None
        if response.is_success:
            return response
        try:
            body = dict(response.json())
        except (ValueError, TypeError):
            body = {}
        if body.get("faults"):
            raise InputError(*(Fault(**fault) for fault in body["faults"]))
        fallback = f"{self.url} answered {response.status_code} {response.reason_phrase}"
        raise ServerError(str(body.get("detail", fallback)), response.status_code)

    def _json(self, method: str, *path: str, **options: Any) -> Json:
        response = self._send(method, *path, **options)
        try:
            return dict(response.json()) if response.content else {}
        except (ValueError, TypeError):
            raise ServerError(
                f"{self.url} is not a survarena server", response.status_code
            ) from None

    def _persist(self, method: str, *path: str, **options: Any) -> Json:
        """For requests that are harmless to repeat, once the server is known to exist."""
        deadline, pause = time.monotonic() + self.patience, _pauses(None, "")
        while True:
            try:
                return self._json(method, *path, **options)
            except ServerError as error:
                if error.status not in AWAY or time.monotonic() > deadline:
                    raise
            pause()

    def whoami(self) -> Json:
        return self._json("GET", "me")

    def challenges(self) -> list[Json]:
        return list(self._json("GET", "challenges")["challenges"])

    def challenge(self, slug: str) -> Json:
        return self._json("GET", "challenges", slug)

    def create_challenge(self, path: PathLike) -> Json:
        """Upload a challenge file with its tables. The answer's `check` holds the findings."""
        from survarena_cohort.challenge_file import read_challenge_files

        definition, _, tables = read_challenge_files(Path(path))
        files = [("definition", (Path(path).name, definition.content))]
        files += [("tables", (Path(name).name, table.content)) for name, table in tables.items()]
        return self._json("POST", "challenges", files=files, data={"paths": list(tables)})

    def open_phase(self, slug: str) -> Json | None:
        return next((p for p in self.challenge(slug)["phases"] if p["state"] == "open"), None)

    def close_phase(self, slug: str, phase: str | None = None) -> Json:
        """By default the open one. Closing a closed challenge changes nothing."""
        phase = phase or (self.open_phase(slug) or self.challenge(slug)["phases"][-1])["name"]
        return self._json("POST", "challenges", slug, "phases", phase, "close")

    def extend_phase(self, slug: str, phase: str, closes_at: datetime | str) -> Json:
        body = {"closes_at": closes_at if isinstance(closes_at, str) else closes_at.isoformat()}
        return self._json("POST", "challenges", slug, "phases", phase, "extend", json=body)

    def publish(self, slug: str) -> Json:
        return self._json("POST", "challenges", slug, "publish")

    def jobs(self, slug: str) -> Json:
        """The challenge's unfinished and failed `jobs`, and the live `workers`."""
        return self._json("GET", "challenges", slug, "jobs")

    def retry_jobs(self, slug: str) -> Json:
        return self._json("POST", "challenges", slug, "jobs", "retry")

    def wait_for_jobs(
        self,
        slug: str,
        timeout: float | None = None,
        tell: Callable[[list[Json]], None] | None = None,
    ) -> list[Json]:
        """Return the jobs that failed. `tell` is given the unfinished ones at each look."""
        pause = _pauses(timeout, f"the jobs of {slug}")
        while True:
            jobs = self._persist("GET", "challenges", slug, "jobs")["jobs"]
            unfinished = [job for job in jobs if job["state"] != "failed"]
            if not unfinished:
                return list(jobs)
            if tell:
                tell(unfinished)
            pause()

    def audit(self, slug: str) -> list[Json]:
        return list(self._json("GET", "challenges", slug, "audit")["events"])

    def add_organizer(self, slug: str, email: str) -> Json:
        return self._json("POST", "challenges", slug, "organizers", json={"email": email})

    def create_team(self, slug: str, name: str) -> Json:
        return self._json("POST", "challenges", slug, "teams", json={"name": name})

    def teams(self, slug: str) -> list[Json]:
        return list(self._json("GET", "challenges", slug, "teams")["teams"])

    def approve_team(self, slug: str, name: str) -> Json:
        return self._json("POST", "challenges", slug, "teams", name, "approve")

    def add_member(self, slug: str, team: str, email: str) -> Json:
        return self._json(
            "POST", "challenges", slug, "teams", team, "members", json={"email": email}
        )

    def download(self, slug: str, to: PathLike, hidden: bool = False) -> list[Path]:
        """Organizers add `hidden` for the hidden outcomes and the map from pseudonyms to ids."""
        listing = self._json("GET", "challenges", slug, "files", params={"hidden": hidden})["files"]
        contents = {"challenge.json": json.dumps(self.challenge(slug), indent=2).encode()}
        for file in listing:
            content = self._send("GET", "challenges", slug, "files", file["name"]).content
            if hashlib.sha256(content).hexdigest() != file["sha256"]:
                raise ServerError(f"{file['name']} changed on the way; download again")
            contents[Path(file["name"]).name] = content
        (folder := Path(to)).mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, content in contents.items():
            (folder / name).write_bytes(content)
        return [folder / name for name in contents]

    def submit(
        self,
        slug: str,
        source: "PathLike | pd.DataFrame",
        name: str,
        wait: bool = False,
        dry_run: bool = False,
        progress: Progress | None = None,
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
                    upload = self._upload(slug, stream, progress or (lambda *_: None))
                    receipt = self._persist(*route, data={"name": name, "upload": upload})
                    return receipt | self.wait(receipt["id"]) if wait else receipt
                file = Path(source).name, stream.read()
        options: Json = {
            "files": {"file": file},
            "data": {"name": name},
            "params": {"dry_run": dry_run},
        }
        receipt = self._json(*route, **options)
        return receipt | self.wait(receipt["id"]) if wait and not dry_run else receipt

    def _upload(self, slug: str, stream: BinaryIO, progress: Progress) -> str:
        self.challenge(slug)  # a wrong address or token should not cost a long checksum first
        size, whole = os.fstat(stream.fileno()).st_size, hashlib.sha256()
        while chunk := stream.read(2**23):
            whole.update(chunk)
            progress("Checksum", stream.tell(), size)
        route = "challenges", slug, "uploads"
        upload = self._persist("POST", *route, json={"size": size, "sha256": whole.hexdigest()})
        for left, number in zip(
            range(len(upload["missing"]), 0, -1), upload["missing"], strict=True
        ):
            stream.seek(number * upload["part_bytes"])
            part = stream.read(upload["part_bytes"])
            headers = {"X-Content-SHA256": hashlib.sha256(part).hexdigest()}
            self._persist(
                "PUT", *route, upload["id"], "parts", str(number), content=part, headers=headers
            )
            progress("Upload", max(0, size - (left - 1) * upload["part_bytes"]), size)
        return str(upload["id"])

    def submission(self, id: str) -> Json:
        return self._json("GET", "submissions", id)

    def submissions(self, slug: str) -> list[Json]:
        return list(self._json("GET", "challenges", slug, "submissions")["submissions"])

    def wait(
        self, id: str, timeout: float | None = None, tell: Callable[[Json], None] | None = None
    ) -> Json:
        """Until the submission is scored, failed or cancelled. `tell` is given each look."""
        pause = _pauses(timeout, f"submission {id}")
        while (found := self._persist("GET", "submissions", id))["status"] in ("queued", "running"):
            if tell:
                tell(found)
            pause()
        return found

    def withdraw(self, id: str) -> Json:
        return self._json("POST", "submissions", id, "withdraw")

    def cancel(self, id: str) -> Json:
        return self._json("POST", "submissions", id, "cancel")

    def rerun(self, id: str) -> Json:
        return self._json("POST", "submissions", id, "rerun")

    def leaderboard(
        self, slug: str, phase: str | None = None, analyses: bool = False, timeout: float = 30
    ) -> Leaderboard:
        """Waits up to `timeout` seconds for a board that is `updating`, then gives it as it is."""
        params = {"analyses": analyses} | ({"phase": phase} if phase else {})
        deadline, pause = time.monotonic() + timeout, _pauses(None, "")
        while True:
            board = self._json("GET", "challenges", slug, "leaderboard", params=params)
            if not board["updating"] or time.monotonic() > deadline:
                return Leaderboard(board)
            pause()
