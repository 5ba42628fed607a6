"""`site check` and `site run`. Neither sends anything."""

import re
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from filelock import FileLock, Timeout

from survarena.connection import Connection
from survarena.site.folder import SiteFolder
from survarena_cohort.external.brief import Brief, Order
from survarena_cohort.external.report import About, Report
from survarena_cohort.external.site_checks import check_site
from survarena_cohort.external.site_file import SiteFile, read_site, read_site_files
from survarena_cohort.faults import InputError
from survarena_cohort.imaging.finding import LocalImages
from survarena_cohort.imaging.workbench import Workbench
from survarena_cohort.predictions import as_frame
from survarena_cohort.reading import Reading
from survarena_cohort.tables import csv_bytes
from survarena_sandbox.engine import APPTAINER, PROGRAMS, Engine, EngineError
from survarena_sandbox.probe import ISOLATION, failed_limits

if TYPE_CHECKING:
    from survarena_worker.validation import Outcome, Validation

Tell = Callable[[str], None]


def checked(path: Path, brief: Brief, bench: Workbench) -> tuple[SiteFile, Reading, dict[str, Any]]:
    _, site, tables = read_site_files(path)
    reading = read_site(site, brief, tables, LocalImages(path.parent, bench))
    return site, reading, check_site(site, brief, reading)


def _proven_engine(choice: str, tell: Tell) -> Engine:
    """The first that keeps a container from the network and from this machine's files."""
    problems = []
    for program in (*PROGRAMS, APPTAINER) if choice == "auto" else (choice,):
        try:
            failed = set(failed_limits(engine := Engine.find(program)))
        except EngineError as error:
            problems.append(str(error).removeprefix("no container engine answers: "))
            continue
        if not failed & ISOLATION:
            if unlimited := ", ".join(sorted(failed & {"cpu", "memory", "processes"})):
                tell(f"WARNING: {program} cannot limit {unlimited} here; let a scheduler do so")
            return engine
        problems.append(f"{program} does not isolate: {', '.join(sorted(failed & ISOLATION))}")
    raise EngineError("no container can be run safely: " + "; ".join(problems))


def _write_local(folder: Path, validation: "Validation", outcomes: list["Outcome"]) -> None:
    """Under the site's own ids, in the form that `survarena score` reads."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "predictions").mkdir(mode=0o700, parents=True)
    cohort, horizon = validation.cohort, validation.order.brief.protocol.horizon
    known = pd.DataFrame({"id": cohort.ids, "time": cohort.time, "event": cohort.event * 1})
    (folder / "outcomes.csv").write_bytes(csv_bytes(known))
    names: set[str] = set()
    for found in outcomes:
        name = re.sub(r"[^\w.-]+", "_", found.model.name)[:60].lstrip(".-")
        while name.casefold() in names or not name:
            name += "_"
        names.add(name.casefold())
        if found.entry:
            table = as_frame(found.entry, cohort.ids, horizon)
            (folder / "predictions" / f"{name}.csv").write_bytes(csv_bytes(table))
        if found.model.kind == "container":
            (folder / f"{name}.log").write_text(f"{found.run['message']}\n{found.run['log']}")


def run(
    folder: SiteFolder,
    order: Order,
    path: Path,
    server: Connection | None,
    engine: str,
    bench: Workbench,
    tell: Tell,
) -> Report:
    """After a cut it goes on with the first model that has not finished."""
    from survarena_worker.gpus import find_gpus
    from survarena_worker.validation import Validation

    try:
        lock = FileLock(folder.home / "run.lock", timeout=0).acquire()
    except Timeout:
        raise InputError(f"another `survarena site run` is at work in {folder.home}") from None
    with lock:
        folder.keep(None, [])
        site, reading, findings = checked(path, order.brief, bench)
        for warning in findings["warnings"]:
            tell(f"WARNING: {warning}")
        if findings["refusals"] or not order.models:
            raise InputError(
                *findings["refusals"] or ["the organizers have asked for no entry yet"]
            )
        validation = Validation(
            order,
            reading.cohort,
            About(endpoint=site.endpoint, origin=site.origin, absent=site.absent),
            folder.secret,
            bench,
            folder.model,
            cache(lambda: _proven_engine(engine, tell)),
            next(iter(find_gpus()), None) if order.brief.containers.gpu else None,
        )
        folder.require_distinct(validation.patients)
        outcomes = []
        for model in order.models:
            if server:
                server.fetch(folder.path_of(model), model.sha256, "site", "models", model.sha256)
            outcomes.append(found := validation.outcome(model))
            tell(f"{model.name}: {found.run['message']}")
        _write_local(folder.home / "local", validation, outcomes)
        folder.keep(report := validation.report(outcomes), validation.patients)
    return report
