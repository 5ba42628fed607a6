"""The part of the client that is for organizers."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from survarena import transfers
from survarena.connection import Connection, Json, pauses
from survarena.transfers import Progress, silent
from survarena_cohort.faults import InputError

if TYPE_CHECKING:
    from survarena_cohort.tables import Upload

PathLike = str | os.PathLike[str]


def _form(definition: "Upload", tables: Mapping[str, "Upload"], imaging: bytes | None) -> Json:
    files = [("definition", (Path(definition.name).name, definition.content))]
    files += [("tables", (Path(name).name, table.content)) for name, table in tables.items()]
    files += [("imaging", ("imaging.json", imaging))] if imaging else []
    return {"files": files, "data": {"paths": list(tables)}}


class Organizing(Connection):
    def challenge(self, slug: str) -> Json:
        return self.ask("GET", "challenges", slug)

    def open_phase(self, slug: str) -> Json | None:
        return next((p for p in self.challenge(slug)["phases"] if p["state"] == "open"), None)

    def _definition(self, path: Path, progress: Progress) -> Json:
        """The form that carries a challenge file and its tables, once its images are sent."""
        from survarena_cohort.challenge_file import read_challenge_files

        definition, challenge, tables = read_challenge_files(path)
        listing = None
        if challenge.data.images:
            from survarena.checking import read_local

            cohort = read_local(path, progress)[1].cohort
            listing = transfers.send_studies(self, challenge.slug, cohort, progress)
        return _form(definition, tables, listing)

    def correct_challenge(
        self, slug: str, path: PathLike, reason: str, progress: Progress = silent
    ) -> Json:
        """Make a new, visible version from the corrected files, and score everything again."""
        form = self._definition(Path(path), progress)
        form["data"]["reason"] = reason
        return self.ask("POST", "challenges", slug, "versions", **form)

    def delete_challenge(self, slug: str) -> Json:
        return self.ask("POST", "challenges", slug, "delete", json={"confirm": slug})

    def announce(self, slug: str, text: str) -> Json:
        return self.ask("POST", "challenges", slug, "announcements", json={"text": text})

    def set_agreement(self, slug: str, text: str) -> Json:
        return self.ask("POST", "challenges", slug, "agreement", json={"text": text})

    def create_challenge(self, path: PathLike, progress: Progress = silent) -> Json:
        """Upload a challenge file with its data. The answer's `check` holds the findings."""
        return self.ask("POST", "challenges", **self._definition(Path(path), progress))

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
        decisive: bool = False,
    ) -> list[Json]:
        """Return the jobs that failed. `tell` is given the unfinished ones at each look.

        With `decisive`, only those count that can change a leaderboard, and not its analyses.
        """
        pause = pauses(timeout, f"the jobs of {slug}")
        while True:
            jobs = self.insist("GET", "challenges", slug, "jobs")["jobs"]
            jobs = [job for job in jobs if job["decisive"] or not decisive]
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

    def approve_team(self, slug: str, name: str) -> Json:
        return self.ask("POST", "challenges", slug, "teams", name, "approve")

    def add_member(self, slug: str, team: str, email: str) -> Json:
        return self.ask("POST", "challenges", slug, "teams", team, "members", json={"email": email})

    def rerun(self, id: str) -> Json:
        return self.ask("POST", "submissions", id, "rerun")

    def disqualify_team(self, slug: str, name: str, reason: str, undo: bool = False) -> Json:
        ruling = "reinstate" if undo else "disqualify"
        return self.ask("POST", "challenges", slug, "teams", name, ruling, json={"reason": reason})

    def disqualify(self, id: str, reason: str, undo: bool = False) -> Json:
        ruling = "reinstate" if undo else "disqualify"
        return self.ask("POST", "submissions", id, ruling, json={"reason": reason})

    def report(self, slug: str, to: PathLike) -> Path:
        """The paper's tables, figures and methods paragraph, as a zip file."""
        return self.fetch(Path(to), None, "challenges", slug, "archives", "report")

    def export(self, slug: str, to: PathLike) -> Path:
        """The zip file that `survarena.verify` checks. It holds the test outcomes."""
        return self.fetch(Path(to), None, "challenges", slug, "archives", "export")

    def sites(self, slug: str) -> list[Json]:
        return list(self.ask("GET", "challenges", slug, "sites")["sites"])

    def register_site(self, slug: str, name: str) -> Json:
        return self.ask("POST", "challenges", slug, "sites", json={"name": name})

    def renew_site(self, slug: str, name: str) -> Json:
        return self.ask("POST", "challenges", slug, "sites", name, "token")

    def revoke_site(self, slug: str, name: str) -> Json:
        return self.ask("POST", "challenges", slug, "sites", name, "revoke")

    def release_site(self, slug: str, name: str) -> Json:
        return self.ask("POST", "challenges", slug, "sites", name, "release")

    def request_validation(self, slug: str, name: str, entries: Sequence[str]) -> Json:
        route = "challenges", slug, "sites", name, "requests"
        return self.ask("POST", *route, json={"entries": list(entries)})

    def export_jobs(self, slug: str, name: str, to: PathLike) -> Path:
        return self.fetch(Path(to), None, "challenges", slug, "sites", name, "bundle")

    def import_results(self, path: PathLike) -> Json:
        from survarena_cohort.external.signing import MAX_BYTES, Envelope
        from survarena_cohort.tables import load_file

        report = Envelope.read(content := load_file(path, MAX_BYTES).content).content
        route = "challenges", str(report.get("challenge")), "sites", str(report.get("site"))
        return self.ask("POST", *route, "reports", files={"file": ("report.json", content)})

    def host_cohort(
        self, slug: str, name: str, path: PathLike, progress: Progress = silent
    ) -> Json:
        """Upload an external cohort for a site. It is checked here, so a refused one stays."""
        from survarena.site.running import checked
        from survarena_cohort.external.brief import Order
        from survarena_cohort.external.site_file import read_site_files
        from survarena_cohort.imaging.workbench import Workbench

        route = "challenges", slug, "sites", name
        brief = Order.model_validate_json(json.dumps(self.ask("GET", *route, "order"))).brief
        site, reading, findings = checked(Path(path), brief, Workbench(progress=progress))
        if findings["refusals"]:
            raise InputError(*findings["refusals"])
        images = site.data.images
        listing = transfers.send_studies(self, slug, reading.cohort, progress) if images else None
        definition, _, tables = read_site_files(Path(path))
        return self.ask("POST", *route, "cohort", **_form(definition, tables, listing))
