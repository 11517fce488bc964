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
WARM_UP = 0.05  # the share of the updates over which the learning rate rises
SMALLEST_MUON_SIDE = 16  # of a matrix; smaller ones are left to AdamW


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train. The learning rate warms up, then falls as a cosine."""

    epochs: int
    batch: int  # rows for each update
    rate: float  # the highest learning rate
    decay: float = 1e-3  # of the linear layers' weights
    optimizer: Literal["adamw", "muon"] = "adamw"
    clip: float = 100.0  # the largest norm of a gradient
    average: float = 0.999  # the decay of the weights' moving average, at most
    patience: int | None = None  # epochs without a better score
    half: bool = False  # bfloat16, which only some processors do quickly
    seed: int = 0
    device: str = "auto"


@dataclass
class Curve:
    """The training loss and the validation score after each epoch."""

    losses: list[float] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)

    @property
    def epochs_since_best(self) -> int:
        """How many epochs followed the one with the lowest score; 0 without validation."""
        if not self.scores:
            return 0
        return len(self.scores) - 1 - int(np.argmin(self.scores))


class Trainer:
    """Trains the parameters that require gradients, and leaves the best average in the network."""

    def __init__(self, network: nn.Module, rows: int, schedule: Schedule) -> None:
        self.device = choose_device(schedule.device)
        self.network = network.to(self.device)
        self.rows = rows
        self.schedule = schedule
        self.steps_an_epoch = math.ceil(rows / schedule.batch)
        self.weights = [each for each in network.parameters() if each.requires_grad]
        self.averaged = self._copy(self.weights)
        self.best = self._copy(self.weights)
        self.optimizers = self._optimizers()
        self.curve = Curve()

    def run(
        self,
        loss: Loss,
        score: Callable[[], float] | None = None,
        checkpoint: Path | None = None,
        data: str = "",
    ) -> Curve:
        """Train to the end of the schedule, or until the score stops improving.

        `score` returns an error on held-out rows. `checkpoint` is written after each epoch. If it
        exists, training resumes from it, provided that `data`, a hash of the training set, and the
        schedule are the same.
        """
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
            if self.curve.epochs_since_best == 0:
                self.best = self._copy(self.averaged)
            if checkpoint:
                about = {"kind": "checkpoint", "run": run, "curve": asdict(self.curve)}
                write_weights(checkpoint, self._state(), about)
        self._assign(self.weights, self.best)
        self.network.eval()
        return self.curve

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        """Muon takes the large matrices if it is asked for, and AdamW everything else."""
        schedule = self.schedule
        linear_layers = [each for each in self.network.modules() if isinstance(each, nn.Linear)]
        matrix_ids = {id(layer.weight) for layer in linear_layers}
        for_muon = []
        decaying = []
        not_decaying = []
        for weight in self.weights:
            if id(weight) not in matrix_ids:
                not_decaying.append(weight)
            elif schedule.optimizer == "muon" and min(weight.shape) >= SMALLEST_MUON_SIDE:
                for_muon.append(weight)
            else:
                decaying.append(weight)
        groups: list[dict[str, Any]] = [
            {"params": decaying},
            {"params": not_decaying, "weight_decay": 0.0},
        ]
        adam = torch.optim.AdamW(groups, lr=schedule.rate, weight_decay=schedule.decay, fused=True)
        if not for_muon:
            return [adam]
        muon = torch.optim.Muon(
            for_muon, lr=schedule.rate, weight_decay=schedule.decay, adjust_lr_fn="match_rms_adamw"
        )
        return [adam, muon]

    def _epoch(self, epoch: int, loss: Loss) -> float:
        schedule = self.schedule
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
            self._update(step)
            losses.append(value.detach())
        mean = float(torch.stack(losses).mean())
        if not math.isfinite(mean):
            raise StateError(f"Training diverged in epoch {epoch + 1}. Lower the learning rate.")
        return mean

    def _update(self, step: int) -> None:
        """Step along the gradients, and move the weights' average after them."""
        total = self.schedule.epochs * self.steps_an_epoch
        warm_up = (step + 1) / (WARM_UP * total)
        cosine_decay = (1 + math.cos(math.pi * step / total)) / 2
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self.schedule.rate * min(warm_up, cosine_decay)
            optimizer.step()
        # Early on, the average reaches back over only the last twentieth of the updates.
        new_share = max(1 - self.schedule.average, min(1.0, 20 / (step + 1)))
        with torch.no_grad():
            torch._foreach_lerp_(self.averaged, [each.data for each in self.weights], new_share)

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
            state |= {f"{kind}.{i}": tensor for i, tensor in enumerate(tensors)}
        for number, optimizer in enumerate(self.optimizers):
            for i, moments in optimizer.state_dict()["state"].items():
                state |= under(moments, f"optimizer{number}.{i}.")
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
        for number, optimizer in enumerate(self.optimizers):
            moments: dict[int, Tensors] = {}
            for key, tensor in within(state, f"optimizer{number}.").items():
                index, name = key.split(".")
                moments.setdefault(int(index), {})[name] = tensor
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})

    @staticmethod
    def _copy(tensors: "list[Tensor] | list[nn.Parameter]") -> list[Tensor]:
        return [tensor.detach().clone() for tensor in tensors]

    @staticmethod
    def _assign(targets: "list[Tensor] | list[nn.Parameter]", values: list[Tensor]) -> None:
        for target, value in zip(targets, values, strict=True):
            target.data.copy_(value)
