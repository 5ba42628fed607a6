"""A real embedded server with a simulated challenge and many teams, for the benchmarks to time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd

from survarena import Client
from tests import cohorts
from tests.processes import Server

API = "/api/v1/challenges/trial"


def write_challenge(folder: Path, patients: int, features: int, **changes: Any) -> Path:
    """Three in ten patients are for the test, as in RADCURE."""
    rng, frame = np.random.default_rng(1), cohorts.table(patients)
    extra = {f"x{n}": rng.lognormal(size=patients).round(4) for n in range(features - 3)}
    frame = pd.concat([frame, pd.DataFrame(extra)], axis=1)
    frame["part"] = np.where(np.arange(patients) % 10 < 3, "test", "train")
    few = [["age"], ["stage"], ["age", "sex"], None]
    return cohorts.write(
        folder,
        frame,
        data={"features": {name: {"column": name} for name in ("age", "stage", "sex", *extra)}},
        baselines=[
            {"name": f"base{n}", "model": "linear"} | ({"features": f} if f else {})
            for n, f in enumerate(few)
        ],
        phases=[{"name": "final", "split": "test", "max_submissions": 20}],
        replicates=10_000,
        permutations=10_000,
        **changes,
    )


@dataclass
class Stage:
    server: Server
    organizer: Client
    tokens: dict[str, str]
    http: httpx.Client

    def call(self, who: str, method: str, path: str, **options: Any) -> httpx.Response:
        headers = {"Authorization": f"Bearer {self.tokens[who]}"}
        return self.http.request(method, path, headers=headers, **options)

    def enrol(self) -> pd.DataFrame:
        """Return the test patients' features."""
        for team in self.teams:
            self.call(team, "POST", f"{API}/teams", json={"name": team}).raise_for_status()
            self.organizer.approve_team("trial", team)
        self.organizer.download("trial", folder := self.server.home.with_name("data"), hidden=True)
        return pd.read_csv(folder / "test.csv", usecols=["id", "age", "stage"])

    @property
    def teams(self) -> list[str]:
        return list(self.tokens)[1:]

    def submit(self, team: str, file: bytes, name: str) -> httpx.Response:
        form = {"name": name, "inputs": "emr", "method": "A regression on age and stage"}
        return self.call(team, "POST", f"{API}/submissions", data=form, files={"file": file})


def prediction_file(test: pd.DataFrame, seed: int) -> bytes:
    rows = cohorts.predictions(test, 0.3 + seed % 7 / 5, seed)
    curves = {f"survival_{month}": (1 - rows["binary"]) ** (month / 24) for month in range(25)}
    return rows.assign(**curves).to_csv(index=False, float_format="%.7g").encode()


@contextmanager
def staged(folder: Path, teams: int) -> Iterator[Stage]:
    with Server(folder, env={"SURVARENA_ENGINE": "none"}) as server:
        names = "organizer", *(f"team{number}" for number in range(teams))
        tokens = {name: server.token(f"{name}@example.org", "--organizer") for name in names}
        limits = httpx.Limits(max_connections=None, keepalive_expiry=2)
        with (
            Client(server.url, tokens["organizer"]) as organizer,
            httpx.Client(base_url=server.url, timeout=600, limits=limits, trust_env=False) as http,
        ):
            yield Stage(server, organizer, tokens, http)
