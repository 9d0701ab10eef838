"""The settings, context and history of a fit. Imports no torch, so that baselines load without it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field

from seqarena.components.base.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

Strategy = Literal["ddp", "fsdp"]
"""With `ddp` each worker holds the whole model; with `fsdp`, a shard of its weights, gradients and optimiser state."""


class TrainConfig(Settings):
    """Settings of the training loop."""

    epochs: float = Field(10, gt=0)
    batch_size: int = Field(32, ge=1)
    """Examples in one step, over all workers together."""
    accumulate: int = Field(1, ge=1, repr=False)  # a checkpoint resumes with any number
    """Gradient-accumulation passes per step on each worker. More passes need less memory and give the same update."""
    learning_rate: float = Field(1e-3, gt=0)
    weight_decay: float = Field(0.01, ge=0)
    warmup: float = Field(0.06, ge=0, lt=1)
    """The share of the schedule over which the learning rate rises."""
    decay: Literal["linear", "cosine", "inverse_sqrt", "none"] = "linear"
    average_checkpoints: int = Field(1, ge=1)
    """How many checkpoints to average, from the last fifth of the schedule. Validation may still prefer another."""
    clip: float = Field(1.0, ge=0)
    """The largest gradient norm; 0 turns clipping off."""
    patience: int = Field(5, ge=1)
    """Epochs without a better validation score before training stops."""
    mixed_precision: bool = True
    """Train in bfloat16 on CUDA devices that have it, and a large network on such CPUs too."""
    compile: bool = Field(False, repr=False)  # checkpoints are matched by `repr`, and work with or without this
    """Run the steps through `torch.compile`, which pays off in a long training on a GPU."""


class Point(Settings):
    """One point of the learning curve: the losses and the validation score at a step."""

    step: int
    epoch: float
    progress: float
    """How much of the schedule had passed, from 0 to 1."""
    seconds: float
    train_loss: float | None
    """None for the initial weights and for averaged weights, which no training step produced."""
    validation_loss: float | None = None
    error: float | None = None
    """The validation score, oriented so that lower is better."""
    proxy: str | None = None
    """What `error` measures, if the search's own metric is too slow to compute for each epoch."""


class History(Settings):
    """How one training went. The weights that were kept are those of `best`."""

    curve: list[Point]
    best: Point
    ended: Literal["completed", "deadline", "early_stop", "pruned"]
    """`deadline` means that the schedule was shortened to fit the time; it still decayed to its end."""
    epoch_seconds: float
    averaged: int = 0
    """The number of checkpoints averaged into the kept weights, or 0."""
    resumed_at: int = 0
    """The step at which training resumed after an interruption, or 0."""


@dataclass(frozen=True)
class Checkpointing:
    """How often and where to store checkpoints, so that another process can resume the training."""

    seconds: float
    """The interval between checkpoints."""
    put: Callable[[Path], None]
    get: Callable[[Path], bool]
    """Copies the last checkpoint to the path, and returns whether there was one."""
    commit: Callable[[], None] = lambda: None
    """Every worker calls this after rank 0 has `put` a checkpoint within an epoch."""
    every_epoch: bool = False
    """Also `put` one before each epoch is reported, which a fit of the same shape with other settings may resume."""


@dataclass(frozen=True)
class Stream:
    """A training set that does not fit in memory. The table that a fit is given is then a sample of it."""

    scale: float
    """The size of the whole training set divided by that of the sample."""
    frames: Callable[[int, int, int], Iterator["pd.DataFrame"]]
    """Given a worker's rank, the number of workers and a seed, yields that worker's rows in chunks, without end."""


@dataclass(frozen=True)
class FitContext:
    """What the launcher provides for one fit: metric, seed, device, deadline and callbacks."""

    metric: str
    seed: int = 0
    device: str = "cpu"
    threads: int = 0
    """The thread count for a learner that does not run on torch; 0 means every core."""
    deadline: float | None = None
    """When, by `time.time()`, the fit and one more pass over the validation part should be over."""
    scoring_passes: float = 1.0
    """The scoring that a slow model must find time for by the deadline, in passes over the validation part."""
    on_point: Callable[[Point], None] = lambda _: None
    """Every worker calls this after each epoch. A scheduler stops the fit by raising from it."""
    checkpointing: Checkpointing | None = None
    stream: Stream | None = None
    gpu_share: float = 1.0
    """The fraction of its GPU that this worker holds."""
    sharded_on: str | None = None
    """Under FSDP, the device of this worker's shard. `device` is then the CPU, which has room for the whole model."""

    def earlier(self, seconds: float) -> Self:
        """A copy of this context whose deadline is `seconds` earlier."""
        return self if self.deadline is None else replace(self, deadline=self.deadline - seconds)
