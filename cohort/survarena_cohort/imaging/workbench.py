"""One computation for many studies: on every core, and never twice."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import platformdirs

from survarena_cohort.extras import require
from survarena_cohort.imaging.released import BadStudy
from survarena_cohort.imaging.study import Study

# Told the stage, the amount done and the amount in all.
Progress = Callable[[str, int, int], None]
Compute = Callable[[Study], bytes]


class Cache(Protocol):
    def find(self, key: str) -> bytes | None: ...

    def write(self, key: str, content: bytes) -> None: ...


@dataclass(frozen=True)
class FolderCache:
    folder: Path = field(default_factory=lambda: platformdirs.user_cache_path("survarena"))

    def find(self, key: str) -> bytes | None:
        return path.read_bytes() if (path := self.folder / key).is_file() else None

    def write(self, key: str, content: bytes) -> None:
        (path := self.folder / key).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(content)
        Path(draft.name).replace(path)


def _attempt(compute: Compute, study: Study, key: str) -> tuple[str, bytes | BadStudy]:
    try:
        return key, compute(study)
    except BadStudy as error:
        return key, error


def _yield_to_others() -> None:
    """A process takes one core, and gives way to the server and to scoring."""
    os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"
    if hasattr(os, "nice"):
        os.nice(10)


@dataclass(frozen=True)
class Workbench:
    """Where long work keeps its results and tells its progress. -1 `processes` is every core."""

    cache: Cache = field(default_factory=FolderCache)
    progress: Progress = lambda *_: None
    processes: int = -1

    def run(
        self, stage: str, settings: str, compute: Compute, studies: Sequence[Study]
    ) -> list[bytes | BadStudy]:
        """Each result is cached as it comes, so neither a bad study nor a cut costs the others."""
        from joblib import Parallel, delayed

        require("imaging", "reading images")
        keys: list[str] = []
        results: dict[str, bytes | BadStudy] = {}
        missing: dict[str, Study] = {}
        for study in studies:
            try:
                name = hashlib.sha256(f"{stage} {settings} {study.identity()}".encode()).hexdigest()
            except BadStudy as error:
                keys.append(key := str(len(keys)))
                results[key] = error
                continue
            keys.append(key := f"derived/{name}")
            if (found := self.cache.find(key)) is None:
                missing[key] = study
            else:
                results[key] = found
        if missing:
            total = len(results) + len(missing)
            self.progress(stage, len(results), total)
            processes = self.processes if len(missing) > 1 else 1
            pool = Parallel(
                processes, return_as="generator_unordered", initializer=_yield_to_others
            )
            for key, result in pool(delayed(_attempt)(compute, s, k) for k, s in missing.items()):
                if isinstance(result, bytes):
                    self.cache.write(key, result)
                results[key] = result
                self.progress(stage, len(results), total)
        return [results[key] for key in keys]
