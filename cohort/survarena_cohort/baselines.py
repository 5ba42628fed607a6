"""The baselines that a challenge file can ask for, and those that it gets without asking."""

from collections.abc import Collection
from typing import Literal, NamedTuple, get_args

from pydantic import Field

from survarena_cohort.data_block import VOLUME
from survarena_cohort.yaml_file import Block, Slug

Network = Literal["deepsurv", "coxtime", "deephit", "logistic-hazard", "pc-hazard"]
LearnerName = Literal[
    "cox", "aft", "cox-lasso", "coxboost", "glmboost", "forest", "svm", "xgboost", Network
]
Convnet = Literal[
    "convnet3d-emr", "convnet2d-emr", "densenet-emr", "two-stream", "convnet2d", "convnet3d"
]
Fuzzy = Literal["fuzzy-emr-volume", "fuzzy-emr-textures", "fuzzy-textures"]
Perceptron = Literal["mtlr-emr-volume", "mtlr-emr", "selu-emr"]
ModelName = Literal["linear", "radiomics", "stack", Perceptron, Fuzzy, Convnet, LearnerName]
Inputs = Literal["BSL", "BSL+BOR", "BSL+TK", "TK"]
KineticsName = Literal["stein", "fraction", "claret"]
Uses = Literal["emr", "volume", "radiomics", "ct", "tumour sizes"]
CLINICAL = ("age", "sex", "t_stage", "n_stage", "hpv")
DEFAULTS = "defaults"


class BuiltIn(NamedTuple):
    """`rank` is the entry's in the RADCURE challenge (Kazmierski et al. 2023)."""

    model: ModelName
    uses: tuple[Uses, ...]
    method: str
    rank: int | None = None


_ENTRIES = [
    BuiltIn("mtlr-emr-volume", ("emr", "volume"), "Deep multitask logistic regression", 1),
    BuiltIn("fuzzy-emr-volume", ("emr", "volume"), "Fuzzy logistic and Cox regression", 2),
    BuiltIn(
        "fuzzy-emr-textures", ("emr", "volume", "radiomics"), "Fuzzy logistic and Cox regression", 3
    ),
    BuiltIn("mtlr-emr", ("emr",), "Deep multitask logistic regression", 4),
    BuiltIn("convnet3d-emr", ("emr", "ct"), "3D convnet", 5),
    BuiltIn("convnet2d-emr", ("emr", "ct"), "2D convnet (our settings)", 6),
    BuiltIn("densenet-emr", ("emr", "ct"), "3D DenseNet with a multitask head", 7),
    BuiltIn("selu-emr", ("emr",), "SELU perceptron (our settings)", 8),
    BuiltIn("two-stream", ("ct",), "Two-stream 3D DenseNet with a multitask head", 9),
    BuiltIn("convnet2d", ("ct",), "2D convnet (our settings)", 10),
    BuiltIn("convnet3d", ("ct",), "3D convnet", 11),
    BuiltIn("fuzzy-textures", ("volume", "radiomics"), "Fuzzy logistic and Cox regression", 12),
]
BUILT_IN: dict[str, BuiltIn] = {
    "baseline-clinical": BuiltIn("linear", ("emr",), "Ridge logistic and Cox regression"),
    "baseline-emr": BuiltIn("linear", ("emr",), "Ridge logistic and Cox regression"),
    "baseline-volume": BuiltIn("linear", ("volume",), "Ridge logistic and Cox regression"),
    "baseline-radiomics": BuiltIn("radiomics", ("radiomics",), "mRMR, then ridge regression"),
    **{entry.model: entry for entry in _ENTRIES},
    "stack": BuiltIn("stack", ("emr", "volume"), "A cross-validated stack of tabular models"),
}
_BY_MODEL = {entry.model: entry for entry in BUILT_IN.values() if entry.model != "linear"}


class Baseline(Block):
    name: Slug
    model: ModelName
    features: list[str] | None = Field(None, min_length=1)
    """By default every feature; for the RADCURE entries, every one but `volume`."""
    inputs: Inputs = "BSL"
    """The features (BSL), best overall response (BOR), tumour kinetics (TK)."""
    kinetics: KineticsName = "stein"
    seed: int = Field(0, ge=0, lt=2**31)
    width: float = Field(1, gt=0, le=4)
    """For a convnet: its channels, as a share of the paper's."""
    epochs: int = Field(100, ge=1, le=10_000)
    """For the RADCURE entries' networks. A convnet stops earlier once it no longer improves."""

    def columns(self, features: Collection[str]) -> list[str]:
        """Those of the challenge's `features` that the model reads."""
        if "BSL" not in self.inputs:
            return []
        if self.model not in _BY_MODEL or self.model == "stack":
            return list(dict.fromkeys(self.features or features))
        uses = _BY_MODEL[self.model].uses
        emr = [name for name in dict.fromkeys(self.features or features) if name != VOLUME]
        return emr * ("emr" in uses) + [VOLUME] * ("volume" in uses)

    @property
    def from_images(self) -> Uses | None:
        uses = _BY_MODEL[self.model].uses if self.model in _BY_MODEL else ()
        return next((use for use in uses if use in ("radiomics", "ct")), None)

    @property
    def method(self) -> str:
        if self.model == "linear":
            return BUILT_IN["baseline-emr"].method
        return _BY_MODEL[self.model].method if self.model in _BY_MODEL else self.model

    @property
    def is_network(self) -> bool:
        return self.model in get_args(Literal[Network, Perceptron, Convnet])

    def uses(self, features: Collection[str]) -> list[Uses]:
        columns = set(self.columns(features))
        used: dict[Uses, object] = {"emr": columns - {VOLUME}, "volume": VOLUME in columns}
        used |= {"tumour sizes": self.inputs != "BSL", self.from_images or "ct": self.from_images}
        return [use for use, found in used.items() if found]

    def lacks(self, features: Collection[str], images: bool, sizes: bool) -> str | None:
        """What the challenge would need to have for this baseline, and has not."""
        columns, emr = self.columns(features), set(features) - {VOLUME}
        if absent := [name for name in columns if name not in features]:
            return f"the feature {absent[0]}"
        if self.from_images and not images:
            return "`images` under `data`"
        if self.inputs != "BSL" and not sizes:
            return "`tumour_sizes` under `data`"
        needs_emr = self.model in _BY_MODEL and "emr" in _BY_MODEL[self.model].uses
        return f"a feature other than {VOLUME}" if needs_emr and not emr else None


def built_in(name: str, features: Collection[str]) -> Baseline:
    """A built-in entry or a model, by its name alone."""
    if name not in BUILT_IN and name not in get_args(ModelName):
        raise ValueError(f"there is no baseline {name[:60]!r}; see `survarena baseline list`")
    chosen = {
        "baseline-clinical": list(CLINICAL),
        "baseline-emr": [feature for feature in features if feature != VOLUME] or ["age"],
        "baseline-volume": [VOLUME],
    }
    model = BUILT_IN[name].model if name in BUILT_IN else name
    return Baseline.model_validate({"name": name, "model": model, "features": chosen.get(name)})


def defaults(features: Collection[str], images: bool, sizes: bool) -> list[Baseline]:
    """With tumour sizes, the four feature sets. Otherwise all that the data allow but convnets."""
    if sizes:
        return [
            Baseline(name=f"baseline-{i.lower().replace('+', '-')}", model="linear", inputs=i)
            for i in get_args(Inputs)
        ]
    cheap = (built_in(name, features) for name in BUILT_IN if name not in get_args(Convnet))
    return [baseline for baseline in cheap if not baseline.lacks(features, images, sizes)]
