"""The challenge file. docs/challenge.schema.json is generated from these models."""

import math
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AwareDatetime,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from survarena_cohort.baselines import DEFAULTS, Baseline, built_in, defaults
from survarena_cohort.data_block import DataBlock, Endpoint, Value, Values, refuse_overlap
from survarena_cohort.endpoints import Moment
from survarena_cohort.faults import listed
from survarena_cohort.tables import Upload, load_file
from survarena_cohort.tables.dates import read_dates
from survarena_cohort.yaml_file import MAX_BYTES, Block, Line, Slug, read_yaml
from survarena_scoring.protocol import MAX_HORIZON, MAX_RESAMPLES, Method, Metric, Protocol

SplitName = Literal["train", "validation", "test"]
DEFAULT_QUOTA = {"validation": 20, "test": 3}
ENSEMBLE = "ensemble"


def _day(value: object) -> object:
    if not isinstance(value, str):
        return value
    [day], _ = read_dates([value], None)
    if math.isnan(day):
        raise ValueError("this is no date, or could be two; write it as 2021-03-31")
    return date.fromordinal(int(day))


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
    opens_at: AwareDatetime | None = None
    """With its time zone. A phase never opens before the one before it has closed."""
    closes_at: AwareDatetime | None = None
    """A deadline, with its time zone."""
    grace_minutes: float = Field(15, ge=0, le=1440)
    """How long after the deadline an upload that began before it may take to finish."""

    @model_validator(mode="after")
    def _opens_first(self) -> Self:
        if self.opens_at and self.closes_at and self.opens_at >= self.closes_at:
            raise ValueError("a phase must open before it closes")
        return self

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


class ChallengeFile(Block):
    """A survarena challenge."""

    slug: Slug
    title: Line
    description: str = Field("", max_length=20_000)
    """Markdown."""
    agreement: str = Field("", max_length=50_000)
    """A data-use agreement in Markdown, which each participant accepts before any download."""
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
    baselines: list[Baseline] = Field([DEFAULTS], max_length=50, validate_default=True)
    """Each in full, or by a name from `survarena baseline list`, or `defaults`."""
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
    absent_features: Literal["typical", "blank"] = "typical"
    """What fills a feature that a site lacks: training's median or commonest level, or a gap."""

    @model_validator(mode="before")
    @classmethod
    def _kinetics_rank_by_c_index(cls, given: Any) -> Any:
        sizes = isinstance(data := given.get("data"), dict) and data.get("tumour_sizes")
        return {"primary_metric": "c_index"} | given if sizes else given

    @field_validator("baselines", mode="before", json_schema_input_type=list[Baseline | str])
    @classmethod
    def _names_spelt_out(cls, given: Any, info: ValidationInfo) -> Any:
        if not (isinstance(given, list) and (data := info.data.get("data"))):
            return [] if isinstance(given, list) else given  # the fault in `data` comes first
        usual = defaults(data.described, bool(data.images), bool(data.tumour_sizes))
        named = [item.get("name") if isinstance(item, dict) else item for item in given]
        spelt: list[Any] = []
        for item in given:
            if item == DEFAULTS:
                spelt += [baseline for baseline in usual if baseline.name not in named]
            else:
                spelt.append(built_in(item, data.described) if isinstance(item, str) else item)
        return spelt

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
        return self

    @property
    def moment(self) -> Moment:
        return Moment(self.origin, self.landmark_months, self.post_progression)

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
        data = self.data
        named = [name for baseline in self.baselines for name in baseline.features or []]
        named += (self.subgroups or []) + (self.dependence or [])
        if unknown := sorted(set(named) - set(data.described)):
            raise ValueError(f"{listed(unknown)} must be listed under data.features to be used")
        for base in self.baselines:
            if lack := base.lacks(data.described, bool(data.images), bool(data.tumour_sizes)):
                raise ValueError(f"baselines: {base.name} needs {lack}")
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
