"""The one loop that trains every network, on a GPU where there is one."""

import io
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from survarena_cohort.imaging.workbench import Workbench

CHECKPOINT_SECONDS = 60
# Epochs in a row without a better held-out loss, after which training stops.
PATIENCE = 10


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng([device()] if torch.cuda.is_available() else []):
        torch.manual_seed(seed)
        yield


def to_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    """As plain arrays. torch's own format is a pickle."""
    arrays = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
    return buffer.getvalue()


def from_bytes(content: bytes) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in np.load(io.BytesIO(content)).items()}


class Checkpoint(NamedTuple):
    """`key` must change with whatever would change the training."""

    bench: Workbench
    key: str


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


@dataclass
class _State:
    """All that the next epoch depends on, so that a resumed training is the same training."""

    network: nn.Module
    optimizer: torch.optim.Optimizer
    epoch: int = 0
    best_epoch: int = 0
    best_loss: float = math.inf
    best: Mapping[str, Tensor] | None = None

    def saved(self) -> bytes:
        counts = [self.epoch, self.best_epoch, self.best_loss]
        tensors = {
            "counts": torch.tensor(counts, dtype=torch.float64),
            "rng": torch.get_rng_state(),
        }
        if torch.cuda.is_available():
            tensors["cuda rng"] = torch.cuda.get_rng_state()
        parts = {"now": self.network.state_dict(), "best": self.best or {}}
        parts |= self.optimizer.state_dict()["state"]
        return to_bytes(tensors | {f"{p}/{k}": v for p in parts for k, v in parts[p].items()})

    def load(self, content: bytes) -> None:
        tensors, moments = from_bytes(content), self.optimizer.state_dict()
        epoch, best_epoch, self.best_loss = tensors["counts"].tolist()
        self.epoch, self.best_epoch = int(epoch), int(best_epoch)
        self.network.load_state_dict(_under("now/", tensors))
        self.best = _under("best/", tensors) or None
        numbers = (number for group in moments["param_groups"] for number in group["params"])
        moments["state"] = {n: found for n in numbers if (found := _under(f"{n}/", tensors))}
        self.optimizer.load_state_dict(moments)
        torch.set_rng_state(tensors["rng"])
        if "cuda rng" in tensors and torch.cuda.is_available():
            torch.cuda.set_rng_state(tensors["cuda rng"])


def train(
    network: nn.Module,
    groups: list[dict[str, Any]],
    loss: Callable[[Tensor], Tensor],
    patients: int,
    batch: int,
    epochs: int,
    held_out: Callable[[], float] | None = None,
    checkpoint: Checkpoint | None = None,
) -> None:
    """Adam on the parameter `groups`, inside `seeded`. `loss` is given the rows of a batch.

    With a `held_out` loss, the network ends with the weights of its best epoch.
    """
    state, saved_at = _State(network, torch.optim.Adam(groups, fused=True)), time.monotonic()
    if checkpoint and (content := checkpoint.bench.cache.find(checkpoint.key)):
        state.load(content)
    while state.epoch < epochs and not (held_out and state.epoch - state.best_epoch >= PATIENCE):
        network.train()
        for rows in torch.randperm(patients).tensor_split(-(-patients // batch)):
            if checkpoint:
                checkpoint.bench.progress("Epoch", state.epoch, epochs)
            state.optimizer.zero_grad()
            loss(rows).backward()  # type: ignore[no-untyped-call]
            state.optimizer.step()
        state.epoch += 1
        network.eval()
        if held_out and (found := held_out()) < state.best_loss:
            state.best_epoch, state.best_loss = state.epoch, found
            state.best = {name: value.clone() for name, value in network.state_dict().items()}
        if checkpoint and time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
            checkpoint.bench.cache.write(checkpoint.key, state.saved())
            saved_at = time.monotonic()
    if state.best:
        network.load_state_dict(state.best)
    network.eval()
    if checkpoint:
        checkpoint.bench.cache.write(checkpoint.key, b"")
