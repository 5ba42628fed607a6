"""The six convnets of the RADCURE challenge. Each stream turns one view into a vector."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

GROWTH, DENSE_UNITS = 24, (2, 2, 2, 3)
EMR_UNITS = 64


def _blocks(dimensions: int, channels: Sequence[int], halving: Sequence[int]) -> nn.Sequential:
    """Convolution, batch norm and leaky ReLU. The blocks in `halving` have a stride of 2."""
    convolution, norm = (
        (nn.Conv2d, nn.BatchNorm2d) if dimensions == 2 else (nn.Conv3d, nn.BatchNorm3d)
    )
    layers = nn.Sequential()
    for place, (before, after) in enumerate(itertools.pairwise(channels)):
        stride = 2 if place in halving else 1
        layers.append(convolution(before, after, 3, stride, 1, bias=False))
        layers.extend([norm(after), nn.LeakyReLU(inplace=True)])
    return layers


def _activated(before: int, after: int, kernel: tuple[int, int, int]) -> list[nn.Module]:
    convolution = nn.Conv3d(before, after, kernel, padding="same", bias=False)
    return [nn.BatchNorm3d(before), nn.LeakyReLU(inplace=True), convolution]


class _DenseUnit(nn.Sequential):
    """Two convolutions within the slices and one across them, joined to the unit's input."""

    def __init__(self, before: int, growth: int) -> None:
        super().__init__(
            *_activated(before, growth, (1, 3, 3)),
            *_activated(growth, growth, (1, 3, 3)),
            *_activated(growth, growth, (3, 1, 1)),
        )

    def forward(self, input: Tensor) -> Tensor:
        return torch.cat([input, super().forward(input)], dim=1)  # type: ignore[no-untyped-call]


def _densenet(growth: int) -> tuple[nn.Sequential, int]:
    channels = 2 * growth
    layers = nn.Sequential(nn.Conv3d(1, channels, 3, 2, 1, bias=False))
    for place, units in enumerate(DENSE_UNITS):
        if place:
            layers.append(nn.AvgPool3d(2))
        for _ in range(units):
            layers.append(_DenseUnit(channels, growth))
            channels += growth
    return layers.extend([nn.BatchNorm3d(channels), nn.LeakyReLU(inplace=True)]), channels


def _stream(model: str, width: float) -> tuple[nn.Sequential, int]:
    def scaled(*channels: int) -> list[int]:
        return [max(2, round(width * count)) for count in channels]

    if model in ("densenet-emr", "two-stream"):
        return _densenet(*scaled(GROWTH))
    if model == "convnet3d-emr":
        dimensions, channels, halving = 3, [1, *scaled(64, 128, 256, 512)], range(4)
    elif model == "convnet3d":
        channels = [1, *scaled(64, 64, 128, 128, 256, 256, 512, 512, 1024)]
        dimensions, halving = 3, range(0, 8, 2)
    else:
        channels = [2, *scaled(32, 32, 64, 64, 128, 128, 256, 256)]
        dimensions, halving = 2, range(0, 8, 2)
    return _blocks(dimensions, channels, halving), channels[-1]


class Convnet(nn.Module):
    """The streams' mean activations and the EMR features meet before one linear head."""

    def __init__(self, model: str, width: float, streams: int, emr: int, outputs: int) -> None:
        super().__init__()
        made = [_stream(model, width) for _ in range(streams)]
        self.flat = model.startswith("convnet2d")
        self.streams = nn.ModuleList(stream for stream, _ in made)
        self.emr = nn.Sequential()
        if self.flat and emr:
            self.emr.extend([nn.Linear(emr, EMR_UNITS), nn.LeakyReLU()])
        # Mean activations differ little between patients beside their common level, and a head
        # that saw them raw could spend its whole training at chance.
        self.centred = nn.BatchNorm1d(sum(size for _, size in made), affine=False)
        self.image_head = nn.Linear(self.centred.num_features, outputs)
        self.emr_head = (
            nn.Linear(EMR_UNITS if self.emr else emr, outputs, bias=False) if emr else None
        )
        # Else the sum of a thousand random terms would drown the start that the biases give.
        for head in filter(None, (self.image_head, self.emr_head)):
            nn.init.zeros_(head.weight)

    def forward(self, views: Sequence[Tensor], emr: Tensor) -> Tensor:
        layout = torch.channels_last if self.flat else torch.channels_last_3d
        pooled = [
            stream((view if self.flat else view[:, None]).to(memory_format=layout))
            .flatten(2)
            .mean(2)
            for stream, view in zip(self.streams, views, strict=True)
        ]
        out: Tensor = self.image_head(self.centred(torch.cat(pooled, dim=1)))
        return out if self.emr_head is None else out + self.emr_head(self.emr(emr))
