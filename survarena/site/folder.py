"""A site's folder: its order and models, its runs, and the report that awaits approval."""

import hashlib
import json
import secrets
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from io import BufferedReader
from pathlib import Path
from typing import Any

from survarena.connection import Connection, checksum
from survarena_cohort.external.brief import Model, Order
from survarena_cohort.external.report import Report
from survarena_cohort.external.signing import MAX_BYTES, MODELS, ORDER_FILE, Envelope, signed
from survarena_cohort.faults import InputError
from survarena_cohort.imaging.workbench import FolderCache
from survarena_sandbox import tars
from survarena_scoring.disclosure import SMALL_CELL

_OUTBOX, _SENT = "outbox.json", "sent.json"


class SiteFolder:
    def __init__(self, home: Path, token: str | None) -> None:
        if not token:
            raise InputError("set SURVARENA_TOKEN to the token that the organizers gave this site")
        self.home, self.cache = home, FolderCache(home)
        self._key = hashlib.sha256(token.strip().encode()).hexdigest()

    @cached_property
    def secret(self) -> str:
        """The key of the pseudonyms and of the cohort's hash. It never leaves."""
        if (found := self.cache.find("secret")) is None:
            self.cache.write("secret", found := secrets.token_hex(32).encode())
        return found.decode()

    def _opened(self, content: bytes) -> Order:
        order = Envelope.read(content).open(Order, self._key)
        owner = f"site {order.site} of challenge {order.brief.challenge}".encode()
        if (earlier := self.cache.find("owner") or owner) != owner:
            raise InputError(f"{self.home} belongs to {earlier.decode()}; give another --home")
        self.cache.write("owner", owner)
        return order

    def order(self, server: Connection | None) -> Order:
        """The server's, or else the last that was fetched or imported."""
        if server:
            order = self._opened(content := server.send("GET", "site", "order").content)
            self.cache.write(ORDER_FILE, content)
            return order
        if (stored := self.cache.find(ORDER_FILE)) is None:
            raise InputError(
                "there are no jobs: set SURVARENA_URL, or `survarena site import` them"
            )
        return self._opened(stored)

    def path_of(self, model: Model) -> Path:
        return self.home / MODELS / model.sha256

    @contextmanager
    def model(self, model: Model) -> Iterator["BufferedReader[Any]"]:
        path = self.path_of(model)
        if not path.is_file() or checksum(path) != model.sha256:
            raise InputError(f"{model.name} is missing or changed; fetch or import the jobs again")
        with path.open("rb") as stream:
            yield stream

    def take_bundle(self, bundle: Path) -> Order:
        """Its order counts only once every model has matched its signed checksum."""
        changed = InputError(f"{bundle} is not whole, or was changed; ask for it again")
        try:
            with bundle.open("rb") as file:
                members = tars.members(file)
                header, stream = next(members)
                if header.name != ORDER_FILE or header.size > MAX_BYTES or stream is None:
                    raise changed
                order = self._opened(content := stream.read())
                due = {f"{MODELS}/{model.sha256}": self.path_of(model) for model in order.models}
                for header, stream in members:
                    if header.name not in due or stream is None:
                        raise changed
                    (path := due.pop(header.name)).parent.mkdir(mode=0o700, exist_ok=True)
                    with (draft := path.with_suffix(".part")).open("wb") as copy:
                        shutil.copyfileobj(stream, copy, tars.CHUNK)
                    if checksum(draft) != path.name:
                        draft.unlink()
                        raise changed
                    draft.replace(path)
        except (*tars.DAMAGE, StopIteration):
            raise changed from None
        if due:
            raise changed
        self.cache.write(ORDER_FILE, content)
        return order

    def keep(self, report: Report | None, patients: list[str]) -> None:
        content = {"report": report and report.model_dump(mode="json"), "patients": patients}
        self.cache.write(_OUTBOX, json.dumps(content).encode())

    def _read(self, name: str) -> dict[str, Any]:
        return dict(json.loads(self.cache.find(name) or b"{}"))

    def require_distinct(self, patients: list[str]) -> None:
        ours = Counter(patients)
        for earlier in map(Counter[str], self._read(_SENT).values()):
            changed = max((ours - earlier).total(), (earlier - ours).total())
            if 0 < changed < SMALL_CELL:
                raise InputError(
                    f"this cohort differs in only {changed} patient(s) from one whose results have "
                    "left, so the two together would tell of them; the earlier results stand"
                )

    @contextmanager
    def outgoing(self) -> Iterator[tuple[Report, bytes]]:
        """The report, and the very bytes that would leave. Leaving the block counts as approval."""
        outbox = self._read(_OUTBOX)
        if not outbox.get("report"):
            raise InputError(f"{self.home} holds no finished results; use `survarena site run`")
        report = Report.model_validate(outbox["report"])
        self.require_distinct(outbox["patients"])
        yield report, signed(report, self._key)
        sent = self._read(_SENT) | {report.cohort: outbox["patients"]}
        self.cache.write(_SENT, json.dumps(sent).encode())
