"""Training a convnet on patches, and predicting with it. torch loads only for that."""

import math
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from survarena_baselines.heads import BinaryHead, Head, MtlrHead
from survarena_baselines.imaging.patches import Patches, View, patches_of
from survarena_baselines.interface import HeldOut, Training, require_outcomes
from survarena_baselines.tabular.encoding import Encoding
from survarena_baselines.tabular.tuning import held_out
from survarena_cohort.cohort import Cohort
from survarena_cohort.extras import require
from survarena_cohort.imaging.workbench import Workbench
from survarena_scoring.entry import Entry, Floats, Indices

if TYPE_CHECKING:
    from torch import Tensor

    from survarena_baselines.imaging.architectures import Convnet

VIEWS: dict[str, tuple[View, ...]] = {
    "convnet3d-emr": ("cube",),
    "convnet3d": ("cube",),
    "convnet2d-emr": ("slice",),
    "convnet2d": ("slice",),
    "densenet-emr": ("fine",),
    "two-stream": ("fine", "context"),
}
MTLR_BINS = 40
SETTLED_ON = 64  # patients
BATCH, RATE, DECAY = 16, 1e-3, 1e-4
# Soft tissue comes to about 0, and its contrasts to about 1.
HU_SCALE = 250
ROTATION, NOISE_HU = math.radians(15), 5


def _augmented(views: "list[Tensor]") -> "list[Tensor]":
    """Turned a little about the body's axis, mirrored left to right, and with noise."""
    import torch
    from torch.nn.functional import affine_grid, grid_sample

    angle = ROTATION * (2 * torch.rand(len(views[0])) - 1)
    mirror, zero = 2 * torch.randint(2, angle.shape) - 1, torch.zeros_like(angle)
    rows = [mirror * angle.cos(), -angle.sin(), zero, mirror * angle.sin(), angle.cos(), zero]
    turn = torch.stack(rows, dim=1).view(-1, 2, 3).to(views[0])
    turned = (
        grid_sample(view, affine_grid(turn, list(view.shape), False), "bilinear", "border", False)
        for view in views
    )
    return [view + torch.randn_like(view) * (NOISE_HU / HU_SCALE) for view in turned]


def _forward(network: "Convnet", patches: list[Patches], emr: Floats, rows: Indices) -> "Tensor":
    import torch

    like = network.image_head.weight
    views = [torch.from_numpy(view[rows]).to(like) / HU_SCALE for view in patches]
    features = torch.from_numpy(emr[rows]).to(like)
    out: Tensor = network(_augmented(views) if network.training else views, features)
    return out


def _outputs(network: "Convnet", patches: list[Patches], emr: Floats, rows: Indices) -> "Tensor":
    import torch

    with torch.no_grad():
        batches = np.array_split(rows, -(-len(rows) // BATCH))
        return torch.cat([_forward(network, patches, emr, batch) for batch in batches])


def _settle(network: "Convnet", patches: list[Patches], emr: Floats, rows: Indices) -> None:
    """Measure batch norm's statistics afresh, on patches as they come at prediction.

    Its running means trail the weights, and in a deep network that is enough to make a good epoch
    look worse than the first.
    """
    from torch.nn.modules.batchnorm import _BatchNorm

    for layer in network.modules():
        if isinstance(layer, _BatchNorm):
            layer.reset_running_stats()
            layer.momentum = None
            layer.train()
    _outputs(network, patches, emr, rows[:: max(1, len(rows) // SETTLED_ON)])
    network.eval()


class ConvnetModel(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    kind: Literal["convnet"] = "convnet"
    model: str
    width: float
    encoding: Encoding
    head: Head
    outputs: int
    weights: bytes = b""  # a NumPy archive
    cross_validated: HeldOut = HeldOut(None, None)

    def _inputs(self, patients: Cohort, bench: Workbench) -> tuple[list[Patches], Floats]:
        assert patients.studies is not None
        patches = patches_of(list(patients.studies), VIEWS[self.model], bench)
        return patches, self.encoding.matrix(patients.features)

    def _network(self, emr: Floats) -> "Convnet":
        from survarena_baselines.imaging.architectures import Convnet
        from survarena_baselines.training import device

        streams = len(VIEWS[self.model])
        return Convnet(self.model, self.width, streams, emr.shape[1], self.outputs).to(device())

    @classmethod
    def fit(cls, train: Cohort, how: Training) -> Self:
        """A seventh of the patients are held out, to stop on."""
        baseline, horizon = how.baseline, how.horizon
        require("deep", baseline.model)
        import torch

        from survarena_baselines import training

        held = next(held_out(train.event, 1, 7, np.random.default_rng(baseline.seed)))
        require_outcomes(train.take(~held), horizon)
        taught, judged = np.flatnonzero(~held), np.flatnonzero(held)
        binned = "fine" in VIEWS[baseline.model]
        head = MtlrHead.fit(train, horizon, MTLR_BINS) if binned else BinaryHead.fit(train, horizon)
        start, loss = head.start(train), head.loss(train)
        model = cls(
            model=baseline.model,
            width=baseline.width,
            encoding=Encoding.fit(train.features),
            head=head,
            outputs=len(start),
        )
        inputs = model._inputs(train, how.bench)

        def held_out_loss() -> float:
            _settle(network, *inputs, taught)
            return float(loss(_outputs(network, *inputs, judged), torch.tensor(judged)))

        with training.seeded(baseline.seed):
            network = model._network(inputs[1])
            network.image_head.bias.data[:] = torch.tensor(start)
            # Adam moves each weight alike, and a logit sums all of a head's inputs and later bins.
            groups: list[dict[str, Any]] = [
                {"params": [*network.streams.parameters(), *network.emr.parameters()], "lr": RATE},
                *(
                    {"params": list(part.parameters()), "lr": _head_rate(part.weight.numel())}
                    for part in filter(None, (network.image_head, network.emr_head))
                ),
            ]
            training.train(
                network,
                [group | {"weight_decay": DECAY} for group in groups],
                lambda rows: loss(
                    _forward(network, *inputs, taught[rows.numpy()]), torch.tensor(taught)[rows]
                ),
                len(taught),
                BATCH,
                baseline.epochs,
                held_out_loss,
                training.Checkpoint(how.bench, how.checkpoint_key(baseline.model, train)),
            )
        binary = head.entry("", _outputs(network, *inputs, judged).double().cpu().numpy()).binary
        model.cross_validated = HeldOut.of(binary, train.take(held), horizon)
        model.weights = training.to_bytes(network.state_dict())
        return model

    def predict(self, name: str, patients: Cohort, bench: Workbench) -> Entry:
        require("deep", self.model)
        from survarena_baselines import training

        inputs = self._inputs(patients, bench)
        with training.seeded(0):  # so as to leave the caller's random numbers alone
            network = self._network(inputs[1]).eval()
        network.load_state_dict(training.from_bytes(self.weights))
        outputs = _outputs(network, *inputs, np.arange(len(patients.ids)))
        return self.head.entry(name, outputs.double().cpu().numpy())


def _head_rate(weights: int) -> float:
    return min(0.02, 0.3 / weights)
