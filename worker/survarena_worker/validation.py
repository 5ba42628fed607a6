"""Running models on an external cohort, and reducing the results to what may leave it.

A site's own command and the platform's workers both call this.
"""

import hmac
import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from io import BufferedReader
from typing import Any

import numpy as np

from survarena_baselines.fitting import FittedBaseline
from survarena_baselines.imaging.convnets import ConvnetModel
from survarena_cohort.cohort import Cohort
from survarena_cohort.external.brief import Model, Order
from survarena_cohort.external.report import About, Comparison, Figure, Report, mix_of, picked
from survarena_cohort.external.site_file import patient_digests
from survarena_cohort.imaging.workbench import Workbench
from survarena_cohort.predictions import packed, unpacked
from survarena_sandbox.archives import BadImage
from survarena_sandbox.engine import Engine
from survarena_sandbox.images import load_archive
from survarena_sandbox.runner import Run
from survarena_sandbox.sandboxes import sandbox_in
from survarena_sandbox.workspace import open_workspace, sweep
from survarena_scoring.analyses.calibration import calibration
from survarena_scoring.board import score_entries
from survarena_scoring.disclosure import SMALL_CELL, differ_in_few, singles_out
from survarena_scoring.entry import Entry
from survarena_scoring.timeline import Timeline
from survarena_server.challenges.release import pseudonym
from survarena_worker.trial import Attempt, limits_of, run_on


@dataclass(frozen=True)
class Outcome:
    """Of one model. `run` is `Attempt.report`, which stays at the site."""

    model: Model
    entry: Entry | None
    run: dict[str, Any]


@dataclass
class Validation:
    """`bench.cache` keeps each model's one run on each version of the cohort."""

    order: Order
    cohort: Cohort
    about: About
    secret: str
    bench: Workbench
    open_model: Callable[[Model], AbstractContextManager["BufferedReader[Any]"]]
    engine: Callable[[], Engine]
    gpu: str | None = None
    check: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        digests = patient_digests(self.cohort)
        self.patients = [self._keyed(digest) for digest in digests]
        self.version = self._keyed("".join(sorted(self.patients)))
        # Runs are stored in this order, which no change of ids moves. It puts patients with the
        # same outcome side by side, so models get them shuffled again, by their pseudonyms.
        self._rows = np.argsort(self.patients, kind="stable")
        key = self.version + self.secret
        self._names = np.array([pseudonym(key, str(row)) for row in range(len(digests))], object)
        self._blind = self.cohort.take(self._rows).renamed(self._names)

    def _keyed(self, text: str) -> str:
        return hmac.digest(self.secret.encode(), text.encode(), "sha256").hex()

    def _attempt(self, model: Model) -> Attempt | str:
        brief, blind = self.order.brief, self._blind
        no_images = brief.images and blind.studies is None
        with self.open_model(model) as stream:
            if model.kind == "baseline":
                fitted = FittedBaseline.model_validate_json(stream.read())
                if no_images and (
                    fitted.inputs.radiomics or isinstance(fitted.learner, ConvnetModel)
                ):
                    return "no images"
                return Attempt(
                    Run(None, "it finished", "", 0), fitted.predict("", blind, self.bench)
                )
            if no_images:
                return "no images"
            sweep(engine := self.engine())
            with open_workspace(engine) as workspace:
                try:
                    image = load_archive(workspace, stream, self.check)
                except BadImage:
                    return "invalid image"
                sandbox = sandbox_in(workspace, limits_of(brief.containers.model_dump()), self.gpu)
                return run_on(blind, sandbox, image, brief.protocol.horizon, self.check)

    def _key(self, name: str) -> str:
        return f"derived/runs/{self.version}-{self.order.brief.protocol.horizon:g}/{name}"

    def _stored(self, sha256: str, name: str = "", baseline: bool = False) -> Entry:
        content = self.bench.cache.find(self._key(f"{sha256}.npy"))
        return unpacked(content or b"", name, baseline).take(np.argsort(self._rows))

    def outcome(self, model: Model) -> Outcome:
        """A failure is kept too, or a container could tell of the patients by how it fails."""
        cache, key = self.bench.cache, self._key(model.sha256)
        if (record := cache.find(f"{key}.json")) is None:
            attempt = self._attempt(model)
            if isinstance(attempt, Attempt) and attempt.entry:
                rows = np.searchsorted(self._blind.ids, self._names)
                cache.write(f"{key}.npy", packed(attempt.entry.take(rows)))
            failed = {"cause": attempt, "message": attempt, "log": ""}
            record = json.dumps(failed if isinstance(attempt, str) else attempt.report()).encode()
            cache.write(f"{key}.json", record)
        run = json.loads(record)
        entry = (
            None
            if run["cause"]
            else self._stored(model.sha256, model.name, model.kind == "baseline")
        )
        return Outcome(model, entry, run)

    def _withheld(self, outcomes: list[Outcome]) -> dict[str, str]:
        """Why, by name. Each model is held against all that have ever passed on these patients."""
        cache, key, causes = self.bench.cache, self._key("passed.json"), {}
        passed = {sha256: self._stored(sha256) for sha256 in json.loads(cache.find(key) or b"[]")}
        for model, entry in ((found.model, found.entry) for found in outcomes):
            if entry is None or model.sha256 in passed:
                continue
            if singles_out(entry):
                causes[model.name] = "singles out patients"
            elif any(differ_in_few(entry, other) for other in passed.values()):
                causes[model.name] = "too like another entry"
            else:
                passed[model.sha256] = entry
        cache.write(key, json.dumps(list(passed)).encode())
        return causes

    def report(self, outcomes: list[Outcome]) -> Report:
        cohort, brief, withheld = self.cohort, self.order.brief, self._withheld(outcomes)
        safe = [
            found.entry for found in outcomes if found.entry and found.model.name not in withheld
        ]
        results: dict[str, dict[str, Any]] = {}
        for found in outcomes:
            name, cause = found.model.name, found.run["cause"]
            results[name] = {
                "id": found.model.id,
                "baseline": found.model.kind == "baseline",
                "status": "failed" if cause else "withheld" if name in withheld else "scored",
                "cause": cause or withheld.get(name),
            }
        protocol = replace(brief.protocol, permutations=0)
        board = score_entries(cohort.time, cohort.event, safe, protocol, "cpu")
        for standing in board["entries"]:
            metrics = {key: picked(Figure, found) for key, found in standing["metrics"].items()}
            results[standing["name"]] |= {"rank": standing["rank"], "metrics": metrics}
        timeline = Timeline(cohort.time, cohort.event, protocol.horizon, protocol.method)
        for entry in safe:
            fit = calibration(timeline, entry.binary[timeline.rows], protocol)
            keys = "observed_to_expected", "slope"
            results[entry.name]["calibration"] = {key: picked(Figure, fit[key]) for key in keys}
        patients, events = len(cohort.ids), int(cohort.event.sum())
        return Report.model_validate(
            {
                **self.about.model_dump(),
                "challenge": brief.challenge,
                "site": self.order.site,
                "version": self.order.version,
                "cohort": self.version,
                "patients": patients,
                "events": events if patients - events >= SMALL_CELL else None,
                "entries": [{"name": name, **result} for name, result in results.items()],
                "comparisons": [picked(Comparison, row) for row in board["comparisons"]],
                "case_mix": {
                    name: mix_of(cohort.features[name], expected)
                    for name, expected in brief.features.items()
                    if name not in self.about.absent
                },
            }
        )
