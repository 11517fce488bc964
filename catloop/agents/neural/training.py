"""The one training loop, for crystal networks and potentials alike."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from catloop.agents.neural.devices import choose_device
from catloop.agents.neural.weights import (
    Tensors,
    load_strictly,
    read_weights,
    write_weights,
)
from catloop.arrays import Ints, under, within
from catloop.canonical import digest
from catloop.errors import StateError
from catloop.progress import reported_to, track

Loss = Callable[[Ints, np.random.Generator], Tensor]  # of these training rows
WARM_UP = 0.05


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int
    rate: float
    decay: float = 1e-3
    optimizer: Literal["adamw", "muon"] = "adamw"
    clip: float = 100.0
    average: float = 0.999  # of the weights, over the last twentieth of the updates at most
    patience: int | None = None  # epochs without a better score
    half: bool = False  # bfloat16, which only some processors do quickly
    seed: int = 0
    device: str = "auto"


@dataclass
class Curve:
    """One value an epoch."""

    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)

    @property
    def epochs_since_best(self) -> int:
        return len(self.scores) - 1 - int(np.argmin(self.scores)) if self.scores else 0


class Trainer:
    """Trains the parameters that require gradients, and leaves the best average in the network."""

    def __init__(self, network: nn.Module, rows: int, schedule: Schedule) -> None:
        self.device = choose_device(schedule.device)
        self.network, self.rows, self.schedule = network.to(self.device), rows, schedule
        self.steps_an_epoch = math.ceil(rows / schedule.batch)
        self.weights = [x for x in network.parameters() if x.requires_grad]
        self.averaged, self.best = self._copy(self.weights), self._copy(self.weights)
        self.optimizers = self._optimizers()
        self.curve = Curve()

    def run(
        self,
        loss: Loss,
        score: Callable[[], float] | None = None,
        checkpoint: Path | None = None,
        data: str = "",
    ) -> Curve:
        """`score` is an error on held-out rows. A checkpoint resumes only for the same `data`."""
        schedule = self.schedule
        run = digest([asdict(schedule) | {"device": ""}, self.rows, data])
        if checkpoint and checkpoint.exists():
            self._resume(checkpoint, run)
        left = range(len(self.curve.losses), schedule.epochs)
        for epoch in track(left, len(left), "Training"):
            if schedule.patience and self.curve.epochs_since_best >= schedule.patience:
                break
            self.curve.losses.append(self._epoch(epoch, loss))
            if score:
                self.curve.scores.append(self._score_the_average(score))
            if not self.curve.epochs_since_best:
                self.best = self._copy(self.averaged)
            if checkpoint:
                about = {"kind": "checkpoint", "run": run, "curve": asdict(self.curve)}
                write_weights(checkpoint, self._state(), about)
        self._assign(self.weights, self.best)
        self.network.eval()
        return self.curve

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        rate, decay = self.schedule.rate, self.schedule.decay
        linear = {id(x.weight) for x in self.network.modules() if isinstance(x, nn.Linear)}
        matrices = [x for x in self.weights if id(x) in linear]
        large = [x for x in matrices if self.schedule.optimizer == "muon" and min(x.shape) >= 16]
        groups: list[dict[str, Any]] = [
            {"params": [x for x in matrices if all(x is not y for y in large)]},
            {"params": [x for x in self.weights if id(x) not in linear], "weight_decay": 0.0},
        ]
        adam = torch.optim.AdamW(groups, rate, weight_decay=decay, fused=True)
        if not large:
            return [adam]
        return [adam, torch.optim.Muon(large, rate, decay, adjust_lr_fn="match_rms_adamw")]

    def _epoch(self, epoch: int, loss: Loss) -> float:
        schedule, total = self.schedule, self.schedule.epochs * self.steps_an_epoch
        rng = np.random.default_rng([schedule.seed, epoch])
        batches = np.array_split(rng.permutation(self.rows), self.steps_an_epoch)
        losses = []
        self.network.train()
        for step, rows in enumerate(batches, epoch * self.steps_an_epoch):
            with torch.autocast(self.device.type, torch.bfloat16, enabled=schedule.half):
                value = loss(rows, rng)
            self.network.zero_grad()
            value.backward()
            nn.utils.clip_grad_norm_(self.weights, schedule.clip, foreach=True)
            share = min((step + 1) / (WARM_UP * total), (1 + math.cos(math.pi * step / total)) / 2)
            for optimizer in self.optimizers:
                for group in optimizer.param_groups:
                    group["lr"] = schedule.rate * share
                optimizer.step()
            with torch.no_grad():
                weight = max(1 - schedule.average, min(1.0, 20 / (step + 1)))
                torch._foreach_lerp_(self.averaged, [x.data for x in self.weights], weight)
            losses.append(value.detach())
        mean = float(torch.stack(losses).mean())
        if not math.isfinite(mean):
            raise StateError(f"Training diverged in epoch {epoch + 1}. Lower the learning rate.")
        return mean

    def _score_the_average(self, score: Callable[[], float]) -> float:
        latest = self._copy(self.weights)
        self._assign(self.weights, self.averaged)
        self.network.eval()
        with reported_to(None):
            value = score()
        self._assign(self.weights, latest)
        return value

    def _state(self) -> Tensors:
        state = under(self.network.state_dict(), "network.")
        for kind, tensors in (("averaged", self.averaged), ("best", self.best)):
            state |= {f"{kind}.{i}": x for i, x in enumerate(tensors)}
        for n, optimizer in enumerate(self.optimizers):
            for i, moments in optimizer.state_dict()["state"].items():
                state |= under(moments, f"optimizer{n}.{i}.")
        return state

    def _resume(self, checkpoint: Path, run: str) -> None:
        state, about = read_weights(checkpoint, "checkpoint")
        if about["run"] != run:
            raise StateError(
                f"{checkpoint} is of a run with other data or settings. Delete it to start again."
            )
        self.curve = Curve(**about["curve"])
        load_strictly(self.network, within(state, "network."), checkpoint.name)
        for kind, tensors in (("averaged", self.averaged), ("best", self.best)):
            self._assign(tensors, [state[f"{kind}.{i}"] for i in range(len(tensors))])
        for n, optimizer in enumerate(self.optimizers):
            moments: dict[int, Tensors] = {}
            for key, tensor in within(state, f"optimizer{n}.").items():
                index, name = key.split(".")
                moments.setdefault(int(index), {})[name] = tensor
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})

    @staticmethod
    def _copy(tensors: "list[Tensor] | list[nn.Parameter]") -> list[Tensor]:
        return [x.detach().clone() for x in tensors]

    @staticmethod
    def _assign(targets: "list[Tensor] | list[nn.Parameter]", values: list[Tensor]) -> None:
        for target, value in zip(targets, values, strict=True):
            target.data.copy_(value)
