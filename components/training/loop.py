"""The training loop of every neural family, on one device, under DDP or under FSDP."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import nn

from seqarena.components.base.errors import DivergedError
from seqarena.components.training.batches import Batches
from seqarena.components.training.checkpoints import CheckpointManager, TrainState
from seqarena.components.training.context import FitContext, History, Point, TrainConfig
from seqarena.components.training.distributed.memory import check_memory, claim_share
from seqarena.components.training.distributed.process_group import ProcessGroup
from seqarena.components.training.distributed.replicas import Replica
from seqarena.components.training.early_stopping import Average, EarlyStopping
from seqarena.components.training.feed import BatchesFactory, Feed, StreamFeed
from seqarena.components.training.schedule import Schedule
from seqarena.components.training.stepper import Stepper, uses_bfloat16

_INFERENCE_COST = 0.35  # relative to a training step on the same examples; used until validation has been timed
_CHECKPOINT_FORMAT = 2  # a checkpoint of another format is ignored, and the training starts afresh


@dataclass(frozen=True)
class Validation:
    """A pass over `size` held-out examples. `run` returns the mean loss and an error for which lower is better."""

    run: Callable[[], tuple[float, float]]
    size: int
    slack: float = 0.0
    """A later epoch counts as the best while its error is within this share of the lowest."""
    before_training: bool = False
    """Also validate the initial weights, and keep them if no epoch improves on them."""
    proxy: str | None = None
    """The name of the error, if it is not the search's metric."""
    later_passes: float = 0
    """Further scoring after the training, for which time is kept, in passes over these examples."""
    seconds: float = 0.0
    """How long a pass takes, if the caller has timed it."""


def train(
    network: nn.Module,
    batches: Batches,
    validation: Validation | None,
    config: TrainConfig,
    fit_context: FitContext,
    make_batches: BatchesFactory | None = None,
) -> History:
    """Train `network` and leave it in eval mode with the weights of its best epoch (the last, without validation).

    `network(batch)` returns the summed loss and the number of terms in it. A parameter with an `lr_scale` attribute
    learns at that multiple of the learning rate. The caller seeds torch before it builds the network. Given
    `make_batches`, which builds batches from streamed rows, it trains on all of `fit_context.stream`, if there is one.
    Of several workers, only rank 0 is left with the best weights.
    """
    process_group = ProcessGroup(fit_context.sharded_on or fit_context.device)
    if fit_context.stream and make_batches:
        feed: Feed = StreamFeed(batches, config, process_group, fit_context.stream, make_batches)
    else:
        feed = Feed(batches, config, process_group)
    replica = replicate(network, process_group, feed, config, fit_context)
    stepper = Stepper(replica, config, process_group)
    schedule = Schedule(config, max(round(config.epochs * feed.steps), 1), fit_context.deadline)
    kept = network if process_group.rank == 0 else nn.Module()  # the other workers need no copies of the weights
    early_stopping = EarlyStopping(kept, config, validation.slack if validation else 0.0)
    average, at = Average(kept, config.average_checkpoints), TrainState(np.random.default_rng(fit_context.seed))
    shapes = [(name, *parameter.shape) for name, parameter in network.named_parameters()]
    every_epoch = fit_context.checkpointing is not None and fit_context.checkpointing.every_epoch
    plan = (_CHECKPOINT_FORMAT, None if every_epoch else config, feed.steps, shapes)
    saver = CheckpointManager(fit_context, process_group, plan, [replica, stepper, early_stopping, average, at])
    resumed_at = at.step if saver.restore() else 0
    schedule.head_start, schedule.started, earlier = at.progress, time.time(), at.train_seconds
    # Validation passes to reserve time for: this epoch's, the averaged weights', and the launcher's final scoring.
    passes = 2 + (config.average_checkpoints > 1) + (validation.later_passes if validation else 0)
    at.check_seconds = at.check_seconds or (validation.seconds if validation else 0.0)

    def check(train_loss: float | None) -> Point:
        network.eval()
        began = time.time()
        with torch.no_grad(), replica.evaluating():
            loss, error = process_group.broadcast(validation.run) if validation else (None, None)
        at.check_seconds = time.time() - began
        if not all(math.isfinite(value) for value in (train_loss, loss, error) if value is not None):
            raise DivergedError(_likely_cause(config, at.step))
        return Point(
            step=at.step,
            epoch=at.step / feed.steps,
            progress=at.progress,
            seconds=earlier + time.time() - schedule.started,
            train_loss=train_loss,
            validation_loss=loss,
            error=error,
            proxy=validation.proxy if validation else None,
        )

    def read_clock(guess: float) -> tuple[float, bool, int]:
        """Return the progress, whether a checkpoint is due, and the step at which to check the time again."""
        progress = schedule.progress(at.step, passes * (at.check_seconds or guess))
        return progress, saver.is_due(), at.step + process_group.stride(at.train_seconds / at.step)

    if validation and validation.before_training and not resumed_at:
        early_stopping.record(point := check(None))
        fit_context.on_point(point)
        schedule.started = time.time()  # or the check would use up the warm-up

    next_reading = 0
    while True:
        replica.module.train()
        began, before, seen = time.time(), at.train_seconds, 0
        with process_group.exchanging_gradients(), closing(feed.epoch(at.begin_epoch(), at.steps_in_epoch)) as steps:
            for step in steps:
                stepper.step(step, config.learning_rate * schedule.factor(at.progress))
                if config.compile and at.step == resumed_at:  # or compiling would use up the warm-up, and hide the pace
                    began = time.time()
                    earlier, schedule.started = earlier + began - schedule.started, began
                seen += step.examples
                guess = _INFERENCE_COST * (time.time() - began) / seen * (validation.size if validation else 0)
                at.advance(before + time.time() - began)
                progress, saves = at.step / schedule.steps, False
                if at.step >= next_reading:
                    progress, saves, next_reading = process_group.broadcast(partial(read_clock, guess))
                at.progress = max(at.progress, progress)
                if average.is_due(at.progress):
                    replica.gather()
                    average.take(at.progress)
                if at.progress >= 1:
                    break
                if saves:
                    saver.save()
        at.end_epoch()
        replica.gather()
        point = check(stepper.mean_loss())
        # If the validation has used up the time, a few more steps would only bring a second one.
        if process_group.broadcast(partial(schedule.progress, at.step, passes * at.check_seconds)) >= 1:
            at.progress, point = 1.0, point.model_copy(update={"progress": 1.0})
        stop = early_stopping.record(point)
        if every_epoch and not stop and at.progress < 1:
            saver.save(commit=False)
        fit_context.on_point(point)
        if stop or at.progress >= 1:
            break

    if average.count > 1:
        average.apply()
        early_stopping.consider_average(check(None), average.count)
    early_stopping.restore_best()
    return History(
        curve=early_stopping.curve,
        best=early_stopping.curve[early_stopping.best],
        ended="early_stop" if at.progress < 1 else "completed" if at.step >= schedule.steps else "deadline",
        epoch_seconds=at.train_seconds / point.epoch,
        averaged=early_stopping.averaged,
        resumed_at=resumed_at,
    )


def replicate(
    network: nn.Module, process_group: ProcessGroup, feed: Feed, config: TrainConfig, fit_context: FitContext
) -> Replica:
    """Put the network, or this worker's shard of it, on its device. Refuses one that is too large for the GPU."""
    device, sharded = process_group.device, fit_context.sharded_on is not None
    # On CPUs too: this is the last moment at which a worker can tell the others that it skips the fit.
    memory = process_group.gather(claim_share(device, fit_context.gpu_share) if device.type == "cuda" else math.inf)
    check_memory(network, min(memory), process_group.size if sharded else 1)
    with process_group.exchanging_gradients():
        if not sharded:
            return Replica.place(network, process_group, feed.probe)
        from seqarena.components.training.distributed.sharding import Shard  # FSDP takes a second to import

        return Shard(network, process_group, feed.probe(), bfloat16=uses_bfloat16(config, device))


def _likely_cause(config: TrainConfig, step: int) -> str:
    if not config.clip:
        cause = "gradients explode because clipping is off"
    elif config.learning_rate > 5e-3:
        cause = f"the learning rate of {config.learning_rate:g} is too high"
    else:
        cause = "activations overflow; try fewer layers, normalisation or a lower learning rate"
    return f"the loss was no longer finite by step {step}; likely cause: {cause}"
