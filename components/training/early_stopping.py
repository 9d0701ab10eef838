"""Choose the final weights of a training: those of its best epoch, or the mean of its last checkpoints."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from seqarena.components.training.context import Point, TrainConfig
from seqarena.components.training.distributed.replicas import trained_state

_AVERAGED_SHARE = 0.2  # checkpoints are averaged from this final share of the schedule


class Average:
    """The running mean of the weights at evenly spaced points of progress (`marks`), the last of which is the end."""

    def __init__(self, network: nn.Module, checkpoints: int) -> None:
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        self.marks = [1 - _AVERAGED_SHARE * i / checkpoints for i in range(checkpoints)] if checkpoints > 1 else []
        self.mean: list[Tensor] = []
        self.count = 0

    def is_due(self, progress: float) -> bool:
        """Whether the last step passed a mark."""
        return bool(self.marks) and progress >= self.marks[-1]

    @torch.no_grad()
    def take(self, progress: float) -> None:
        self.marks = [mark for mark in self.marks if mark > progress]
        self.count += 1
        self.mean = self.mean or [torch.zeros_like(parameter) for parameter in self.parameters]
        for mean, parameter in zip(self.mean, self.parameters, strict=True):
            mean.lerp_(parameter, 1 / self.count)

    @torch.no_grad()
    def apply(self) -> None:
        """Give the network the mean weights."""
        for mean, parameter in zip(self.mean, self.parameters, strict=True):
            parameter.copy_(mean)

    def state_dict(self) -> dict[str, Any]:
        return {"marks": self.marks, "count": self.count, "mean": self.mean}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.marks, self.count = state["marks"], state["count"]
        self.mean = [mean.to(p.device) for mean, p in zip(state["mean"], self.parameters, strict=False)]


class EarlyStopping:
    """Keeps the best epoch's weights and score, and decides when to stop early."""

    def __init__(self, network: nn.Module, config: TrainConfig, slack: float) -> None:
        self.network, self.config, self.slack = network, config, slack
        self.lowest = math.inf
        self.curve: list[Point] = []
        self.best = self.averaged = 0
        self.weights: dict[str, Tensor] = {}

    def record(self, point: Point) -> bool:
        """Add an epoch to the curve, and return whether to stop."""
        self.curve.append(point)
        if point.error is None:
            self.best = len(self.curve) - 1
            return False
        best = self.curve[self.best]
        self.lowest = min(self.lowest, point.error)
        close = point.error < self.lowest + self.slack * abs(self.lowest)
        if close or (point.error, point.validation_loss) <= (best.error, best.validation_loss):
            self.best = len(self.curve) - 1
            self.weights = {name: value.to("cpu", copy=True) for name, value in trained_state(self.network).items()}
        return len(self.curve) - 1 - self.best >= self.config.patience

    def consider_average(self, point: Point, checkpoints: int) -> None:
        """Keep the averaged weights that the network now has, unless the best epoch's validate at least as well."""
        lowest = self.curve[self.best].error
        self.curve.append(point)
        if point.error is None or lowest is None or point.error < lowest:
            self.best, self.averaged, self.weights = len(self.curve) - 1, checkpoints, {}

    def state_dict(self) -> dict[str, Any]:
        curve = [point.model_dump() for point in self.curve]
        return {"lowest": float(self.lowest), "curve": curve, "best": self.best, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.lowest, self.best = state["lowest"], state["best"]
        self.weights = state["weights"] if self.network.state_dict() else {}
        self.curve = [Point.model_validate(point) for point in state["curve"]]

    def restore_best(self) -> None:
        if self.weights:
            self.network.load_state_dict(self.weights, strict=False)
