"""The challenge file. docs/challenge.schema.json is generated from these models."""

import math
import re
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    Field,
    StringConstraints,
    model_validator,
)

from survarena_cohort.data_block import DataBlock, Endpoint, Value, Values, refuse_overlap
from survarena_cohort.faults import listed
from survarena_cohort.tables import Upload, load_file
from survarena_cohort.tables.dates import read_dates
from survarena_cohort.yaml_file import MAX_BYTES, Block, read_yaml
from survarena_scoring.protocol import MAX_HORIZON, MAX_RESAMPLES, Method, Metric, Protocol

SplitName = Literal["train", "validation", "test"]
Network = Literal["deepsurv", "coxtime", "deephit", "logistic-hazard", "pc-hazard"]
LearnerName = Literal[
    "cox", "aft", "cox-lasso", "coxboost", "glmboost", "forest", "svm", "xgboost", Network
]
ModelName = Literal["linear", LearnerName]
Inputs = Literal["BSL", "BSL+BOR", "BSL+TK", "TK"]
KineticsName = Literal["stein", "fraction", "claret"]
Line = Annotated[str, StringConstraints(min_length=1, max_length=200, strip_whitespace=True)]
DEFAULT_QUOTA = {"validation": 20, "test": 3}
ENSEMBLE = "ensemble"
_SLUG = "^[a-z0-9][a-z0-9_-]{0,62}$"


def _slug(text: str) -> str:
    if not re.fullmatch(_SLUG, text):
        raise ValueError("use up to 63 lower-case letters, digits, hyphens and underscores")
    return text


def _day(value: object) -> object:
    if not isinstance(value, str):
        return value
    [day], _ = read_dates([value], None)
    if math.isnan(day):
        raise ValueError("this is no date, or could be two; write it as 2021-03-31")
    return date.fromordinal(int(day))


Slug = Annotated[str, AfterValidator(_slug), Field(json_schema_extra={"pattern": _SLUG})]
Day = Annotated[date, BeforeValidator(_day)]


class Shares(Block):
    test: float = Field(gt=0, lt=1)
    validation: float = Field(0, ge=0, lt=1)

    @model_validator(mode="after")
    def _leaves_training(self) -> Self:
        if self.test + self.validation >= 1:
            raise ValueError("the shares must leave some patients for training")
        return self


class Split(Block):
    """By `column`, by `date`, or at `random`."""

    column: Value | None = None
    train: Values | None = None
    validation: Values | None = None
    test: Values | None = None
    """With `train` and `validation`, the column's values for each split. Others are left out."""
    date_column: Value | None = Field(None, alias="date")
    validation_from: Day | None = None
    test_from: Day | None = None
    random: Shares | None = None
    """The share of patients in each hidden split, stratified by event."""
    seed: Value | None = None
    """Kept secret. Without it the server draws one."""
    allow_small: bool = False
    """Accept a hidden split with too few cases, controls or events."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        given = self.model_fields_set - {"allow_small"}
        forms = (
            ({"column", "train", "test"}, "validation"),
            ({"date_column", "test_from"}, "validation_from"),
            ({"random"}, "seed"),
        )
        if not any(given - {optional} == required for required, optional in forms):
            raise ValueError(
                "give `column` with `train` and `test`; or `date` with `test_from`; "
                "or `random: {test: 0.3}`"
            )
        refuse_overlap(self.train or [], self.validation or [], self.test or [])
        if self.validation_from and self.test_from and self.validation_from >= self.test_from:
            raise ValueError("`validation_from` must come before `test_from`")
        return self

    @property
    def names(self) -> list[SplitName]:
        third = self.validation or self.validation_from or (self.random and self.random.validation)
        return ["train", "validation", "test"] if third else ["train", "test"]


class Phase(Block):
    name: Slug
    split: Literal["validation", "test"]
    accepts: list[Literal["predictions", "container"]] = Field(["predictions"], min_length=1)
    max_submissions: int | None = Field(None, ge=1, le=1000)
    """For each team, in all. By default 20 on the validation split and 3 on the test split."""
    closes_at: AwareDatetime | None = None
    """A deadline, with its time zone."""
    grace_minutes: float = Field(15, ge=0, le=1440)
    """How long after the deadline an upload that began before it may take to finish."""

    @property
    def quota(self) -> int:
        return self.max_submissions or DEFAULT_QUOTA[self.split]


class Containers(Block):
    """What one run of a team's container may use."""

    minutes: float = Field(60, gt=0, le=10_080)
    memory_gb: float = Field(8, ge=0.03, le=4096)
    cpus: float = Field(2, ge=0.1, le=512)
    processes: int = Field(512, ge=8, le=65_536)
    """Threads count too."""
    output_mb: float = Field(256, ge=0.1, le=1024)
    log_mb: float = Field(16, ge=0.1, le=1024)
    gpu: bool = False


class Baseline(Block):
    name: Slug
    model: ModelName
    features: list[str] | None = Field(None, min_length=1)
    """By default, every feature."""
    inputs: Inputs = "BSL"
    """The features (BSL), best overall response (BOR), tumour kinetics (TK)."""
    kinetics: KineticsName = "stein"


class ChallengeFile(Block):
    """A survarena challenge."""

    slug: Slug
    title: Line
    description: str = Field("", max_length=20_000)
    endpoint: Line
    """The event, in words."""
    origin: Line
    """The moment from which time is counted, in words."""
    horizon_months: float = Field(gt=0, le=MAX_HORIZON)
    landmark_months: float | None = Field(None, gt=0)
    """Keep the patients followed beyond it and their scans up to it, and restart the clock."""
    post_progression: Endpoint | None = None
    """The same, at each patient's documented progression."""
    public: bool = False
    """Whether people outside the challenge see its description and published results."""
    data: DataBlock
    split: Split
    phases: list[Phase] = Field([Phase(name="final", split="test")], min_length=1, max_length=20)
    baselines: list[Baseline] = Field(
        [Baseline(name="baseline-linear", model="linear")], max_length=50
    )
    containers: Containers = Containers()
    primary_metric: Metric = "auroc"
    method: Method = "standard"
    threshold: float = Field(0.5, gt=0, lt=1)
    """A patient is high-risk where `binary` is at least this."""
    replicates: int = Field(10_000, ge=1000, le=MAX_RESAMPLES)
    permutations: int = Field(10_000, ge=0, le=MAX_RESAMPLES)
    bootstrap_seed: int = Field(0, ge=0, lt=2**53)
    subgroups: list[str] | None = None
    """Category features to report results by. By default site, sex and hpv, where they exist."""
    dependence: list[str] | None = None
    """Number features to correlate predictions with. By default volume, where it exists."""

    @model_validator(mode="before")
    @classmethod
    def _kinetics_defaults(cls, given: Any) -> Any:
        if not (isinstance(data := given.get("data"), dict) and data.get("tumour_sizes")):
            return given
        baselines = [
            {
                "name": f"baseline-{inputs.lower().replace('+', '-')}",
                "model": "linear",
                "inputs": inputs,
            }
            for inputs in get_args(Inputs)
        ]
        return {"primary_metric": "c_index", "baselines": baselines} | given

    @model_validator(mode="after")
    def _one_moment_of_prediction(self) -> Self:
        if self.landmark_months and self.post_progression:
            raise ValueError("give `landmark_months` or `post_progression`, not both")
        if self.data.tumour_sizes and not (self.landmark_months or self.post_progression):
            raise ValueError(
                "tumour sizes need `landmark_months` or `post_progression`: a later scan shows "
                "that the patient was still alive"
            )
        endpoints = filter(None, (self.post_progression, self.data.outcome))
        if len({endpoint.time.start for endpoint in endpoints} - {None}) > 1:
            raise ValueError("progression and the outcome must count from the same `start`")
        if not self.data.tumour_sizes and any(base.inputs != "BSL" for base in self.baselines):
            raise ValueError("baselines: BOR and TK need `tumour_sizes` under `data`")
        return self

    @property
    def clock_start(self) -> str:
        """The moment of prediction in words, from which released outcomes are counted."""
        if self.landmark_months:
            return f"the landmark ({self.landmark_months:g} months after {self.origin})"
        return "progression" if self.post_progression else self.origin

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        splits = [phase.split for phase in self.phases]
        if splits.count("test") != 1 or splits[-1] != "test":
            raise ValueError("phases: exactly one must use the test split, and it must be the last")
        if "validation" in splits and "validation" not in self.split.names:
            raise ValueError("phases: a validation phase needs a validation split under `split`")
        deadlines = [phase.closes_at for phase in self.phases if phase.closes_at]
        if deadlines != sorted(set(deadlines)):
            raise ValueError("phases: each must close after the one before")
        if len({phase.name for phase in self.phases}) < len(self.phases):
            raise ValueError("phases: each needs a name of its own")
        if len({ENSEMBLE, *(base.name for base in self.baselines)}) <= len(self.baselines):
            raise ValueError(f"baselines: each needs a name of its own, other than {ENSEMBLE}")
        named = [name for baseline in self.baselines for name in baseline.features or []]
        named += (self.subgroups or []) + (self.dependence or [])
        if unknown := sorted(set(named) - set(self.data.features)):
            raise ValueError(f"{listed(unknown)} must be listed under data.features to be used")
        return self

    @property
    def protocol(self) -> Protocol:
        return Protocol(
            horizon=self.horizon_months,
            primary_metric=self.primary_metric,
            replicates=self.replicates,
            permutations=self.permutations,
            seed=self.bootstrap_seed,
            method=self.method,
            threshold=self.threshold,
        )


def read_challenge_files(path: Path) -> tuple[Upload, ChallengeFile, dict[str, Upload]]:
    """The file, what it says, and each table that it names, under the name that it uses."""
    upload = load_file(path, MAX_BYTES)
    challenge = read_yaml(upload, ChallengeFile)
    tables = {name: load_file(path.parent / name) for name in challenge.data.files}
    return upload, challenge, tables
