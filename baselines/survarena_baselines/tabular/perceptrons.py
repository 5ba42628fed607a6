"""Deep MTLR and the SELU network of the RADCURE challenge."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from survarena_baselines.heads import BinaryHead, Head, MtlrHead
from survarena_baselines.interface import HeldOut, Training
from survarena_baselines.tabular.encoding import Encoding
from survarena_baselines.tabular.predictors import Perceptron
from survarena_cohort.cohort import Cohort
from survarena_cohort.extras import require
from survarena_scoring.entry import Entry


class Design(NamedTuple):
    activation: Literal["elu", "selu"]
    widths: tuple[int, ...]
    dropout: float
    rate: float
    batch: int
    head_decay: float
    decay: float = 0


DESIGNS = {
    "mtlr-emr-volume": Design("elu", (32,), 0.44, 8e-3, 256, 0.01),
    "mtlr-emr": Design("elu", (128,), 0.12, 1.2e-3, 128, 10),
    # The paper gives no settings for this one.
    "selu-emr": Design("selu", (32, 32), 0.05, 1e-3, 256, 0.02, 0.02),
}


class PerceptronModel(BaseModel):
    kind: Literal["perceptron"] = "perceptron"
    encoding: Encoding
    network: Perceptron
    head: Head
    cross_validated: HeldOut = HeldOut(None, None)

    @classmethod
    def fit(cls, model: str, train: Cohort, how: Training) -> Self:
        require("deep", model)
        import torch
        from torch import nn

        from survarena_baselines import training

        design, encoding = DESIGNS[model], Encoding.fit(train.features)
        selu = design.activation == "selu"
        head = BinaryHead.fit(train, how.horizon) if selu else MtlrHead.fit(train, how.horizon)
        x = torch.tensor(encoding.matrix(train.features), dtype=torch.float32).to(training.device())
        start, loss = head.start(train), head.loss(train)
        sizes = [x.shape[1], *design.widths, len(start)]
        with training.seeded(how.baseline.seed):
            *hidden, last = layers = list(map(nn.Linear, sizes[:-1], sizes[1:]))
            last.bias.data = torch.tensor(start, dtype=torch.float32)
            network = nn.Sequential()
            for layer in hidden:
                if selu:  # which normalizes itself only from this start, and with this dropout
                    nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
                dropout = (nn.AlphaDropout if selu else nn.Dropout)(design.dropout)
                network.extend([layer, nn.SELU() if selu else nn.ELU(), dropout])
            network.append(last).to(x.device)
            groups: list[dict[str, Any]] = [
                {"params": [layer.weight for layer in hidden], "weight_decay": design.decay},
                {"params": [last.weight], "weight_decay": design.head_decay},
                {"params": [layer.bias for layer in layers]},
            ]
            training.train(
                network,
                [group | {"lr": design.rate} for group in groups],
                lambda rows: loss(network(x[rows]), rows),
                len(x),
                design.batch,
                how.baseline.epochs,
                checkpoint=training.Checkpoint(how.bench, how.checkpoint_key(model, train)),
            )
        weights = [(layer.weight.tolist(), layer.bias.tolist()) for layer in layers]
        perceptron = Perceptron(layers=weights, activation=design.activation)
        return cls(encoding=encoding, network=perceptron, head=head)

    def predict(self, name: str, features: pd.DataFrame) -> Entry:
        """Equal patients are predicted once, so that no rounding can break their tie."""
        distinct, rows = np.unique(self.encoding.matrix(features), axis=0, return_inverse=True)
        return self.head.entry(name, self.network.outputs(distinct)).take(rows)
