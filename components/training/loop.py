"""The training loop of every neural family, on one device or under DDP."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from seqarena.components.errors import DivergedError
from seqarena.components.training.batches import Batches, Indices
from seqarena.components.training.checkpoints import Average, Keeper
from seqarena.components.training.control import Control, History, Point, TrainConfig
from seqarena.components.training.schedule import Schedule
from seqarena.components.training.team import Team

_INFERENCE_COST = 0.35  # of a training step on the same examples; a guess until a validation pass has been timed


@dataclass(frozen=True)
class Validation:
    """A pass over `size` held-out examples. `run` returns the mean loss and an error for which lower is better."""

    run: Callable[[], tuple[float, float]]
    size: int
    slack: float = 0.0
    """A later epoch counts as the best while its error is within this share of the lowest."""
    before_training: bool = False
    """The weights that training begins with are checked too, and kept if no epoch betters them."""


def train(
    network: nn.Module, batches: Batches, validation: Validation | None, config: TrainConfig, control: Control
) -> History:
    """Train `network` and leave it in eval mode with the weights of its best epoch (the last, without validation).

    `network(batch)` returns the summed loss and the number of terms in it. A parameter with an `lr_scale` attribute
    learns at that multiple of the learning rate. The caller seeds torch before it builds the network.
    """
    team = Team(control.device)
    stepper = _Stepper(network.to(team.device), batches, config, team)
    rng = np.random.default_rng(control.seed)
    plan = batches.epoch(config.batch_size, rng)
    schedule = Schedule(config, max(round(config.epochs * len(plan)), 1), control.deadline)
    keeper = Keeper(network, config, control, validation.slack if validation else 0.0)
    average = Average(network, config.average_checkpoints)
    # Still to come at any step: this epoch's check, the average's, and the launcher's scoring of the kept weights.
    passes = 2 + (config.average_checkpoints > 1)
    step, progress, check_seconds, train_seconds = 0, 0.0, 0.0, 0.0

    def check(train_loss: float | None) -> Point:
        nonlocal check_seconds
        network.eval()
        began = time.time()
        with torch.no_grad():
            loss, error = team.agree(validation.run) if validation else (None, None)
        check_seconds = time.time() - began
        if not all(math.isfinite(value) for value in (train_loss, loss, error) if value is not None):
            raise DivergedError(_likely_cause(config, step))
        return Point(
            step=step,
            epoch=step / len(plan),
            progress=progress,
            seconds=time.time() - schedule.started,
            train_loss=train_loss,
            validation_loss=loss,
            error=error,
        )

    if validation and validation.before_training:
        keeper.record(check(None))
        schedule.started = time.time()  # or the check would use up the warm-up

    while True:
        network.train()
        began, seen = time.time(), 0
        for indices in plan:
            stepper.step(indices, config.learning_rate * schedule.factor(progress))
            step, seen = step + 1, seen + len(indices)
            guess = _INFERENCE_COST * (time.time() - began) / seen * (validation.size if validation else 0)
            progress = max(progress, team.agree(partial(schedule.progress, step, passes * (check_seconds or guess))))
            average.watch(progress)
            if progress >= 1:
                break
        train_loss = stepper.mean_loss()
        train_seconds += time.time() - began

        stop = keeper.record(check(train_loss))
        if stop or progress >= 1:
            break
        plan = batches.epoch(config.batch_size, rng)

    if average.count > 1:
        average.apply()
        keeper.consider_average(check(None), average.count)
    if stop and progress < 1:
        return keeper.finish(stop, train_seconds)
    return keeper.finish("completed" if step >= schedule.steps else "deadline", train_seconds)


class _Stepper:
    """One optimiser step at a time. On a single device nothing here waits for the GPU."""

    def __init__(self, network: nn.Module, batches: Batches, config: TrainConfig, team: Team) -> None:
        self.network = team.wrap(network)
        self.batches, self.config, self.team = batches, config, team
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for parameter in self.parameters:
            decay = config.weight_decay if parameter.ndim > 1 else 0.0  # biases and norms are not decayed
            groups.setdefault((decay, getattr(parameter, "lr_scale", 1.0)), []).append(parameter)
        self.optimizer = torch.optim.AdamW(
            [{"params": group, "weight_decay": decay, "scale": scale} for (decay, scale), group in groups.items()],
            fused=True,
        )
        self.bfloat16 = config.mixed_precision and team.device.type == "cuda" and torch.cuda.is_bf16_supported()
        self.sums = torch.zeros(2, device=team.device)  # loss, terms

    def step(self, indices: Indices, learning_rate: float) -> None:
        team = self.team
        mine = indices[team.rank :: team.size]
        # A worker left without examples must still join the gradient exchange: it borrows one, at no weight.
        weight = 1.0 if len(mine) else 0.0
        batch = self.batches.collate(mine if len(mine) else indices[:1])
        batch = {name: tensor.to(team.device, non_blocking=True) for name, tensor in batch.items()}
        with torch.autocast(team.device.type, torch.bfloat16, enabled=self.bfloat16):
            loss, terms = self.network(batch)
        sums = team.total(weight * torch.stack([loss.detach().float(), torch.as_tensor(terms).to(self.sums)]))
        # DDP averages over workers; this makes the step that of one worker given the whole batch.
        (loss * (weight * team.size) / sums[1].clamp(min=1)).backward()
        if self.config.clip:
            nn.utils.clip_grad_norm_(self.parameters, self.config.clip)
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate * group["scale"]
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.sums += sums

    def mean_loss(self) -> float:
        """The mean training loss since this was last asked."""
        loss, terms = self.sums.tolist()
        self.sums.zero_()
        return float(loss / max(terms, 1))


def _likely_cause(config: TrainConfig, step: int) -> str:
    if not config.clip:
        cause = "gradients explode because clipping is off"
    elif config.learning_rate > 5e-3:
        cause = f"the learning rate of {config.learning_rate:g} is too high"
    else:
        cause = "activations overflow; try fewer layers, normalisation or a lower learning rate"
    return f"the loss was no longer finite by step {step}; likely cause: {cause}"
