"""Using a pretrained encoder without fine-tuning it, and deciding when the time left calls for that."""

import math
import time
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from seqarena.components.base.errors import SkippedError
from seqarena.components.text.examples import Example, Examples
from seqarena.components.text.network import Network
from seqarena.components.training.context import FitContext, TrainConfig
from seqarena.components.training.distributed.process_group import ProcessGroup
from seqarena.components.training.stepper import attention_kernels, autocasts

_LEAST_EPOCHS = 0.7  # a shorter fine-tuning sees too little of the data to beat a head that sees all of it
_ENCODING_SHARE = 0.75  # of the time left; the rest is for the head, and for an estimate that was too low
_ENCODING_LIMIT = 0.9  # of the time left, at which encoding stops whatever the estimate was
_SMALLEST_SAMPLE = 100
_MOST_CACHED_VALUES = 10**9  # 2 GB in float16
_MOST_CACHED_EXAMPLES = 200_000  # a linear head gains nothing from more, and its solver holds them all in float32


class Adapter(nn.Module):
    """A residual MLP between a frozen encoder and the head, which Bundles up to release 0.6 hold. None is trained."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.hidden = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(width, 256), nn.GELU(), nn.Dropout(0.2), nn.Linear(256, width)
        )

    def forward(self, features: Tensor) -> Tensor:
        features = (features - self.mean) / self.spread
        adapted: Tensor = features + self.hidden(features)
        return adapted


class Speed(NamedTuple):
    """Seconds for each token."""

    training: float
    inference: float


class Plan(NamedTuple):
    """How a pretrained encoder will be used, and why."""

    frozen: bool
    reason: str
    share: float = 1.0
    """The share of the training examples for which there is time to compute frozen features."""
    check_seconds: float = 0.0
    """Of one pass of the encoder over the validation part, if it was timed."""


def measure(network: Network[Any, Any], examples: Examples, workers: int, config: TrainConfig | None) -> Speed:
    """Time a few small batches of typical length, without changing a weight. Without `config`, only inference."""
    device = network.device
    budget = 384 if device.type == "cpu" else 4096
    by_size = np.argsort(examples.sizes, kind="stable")
    # Half of all tokens are in longer examples than this one.
    middle = int(np.searchsorted(np.cumsum(examples.sizes[by_size]), examples.sizes.sum() / 2))
    count = max(budget // int(examples.sizes[by_size[middle]]), 1)
    indices = by_size[max(middle - count + 1, 0) : middle + 1]
    batch, tokens = examples.on(device, indices), int(examples.sizes[indices].sum())

    def timed(*, training: bool) -> float:
        network.train(training)
        began = time.perf_counter()
        bfloat16 = training and config is not None and autocasts(network, config, device)
        with attention_kernels(batch, device, bfloat16):
            with torch.set_grad_enabled(training), torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
                loss, _ = network(batch)
            if training:
                loss.backward()
                network.zero_grad()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return (time.perf_counter() - began) / tokens

    # The first pass of each kind pays for allocations, and any pass may be disturbed, so the fastest counts.
    inference = min(timed(training=False) for _ in range(2))
    return Speed(min(timed(training=True) for _ in range(4)) / workers if config else math.inf, inference)


def plan(
    network: Network[Any, Any],
    train: Examples,
    validation: Examples,
    frozen: bool | str,
    config: TrainConfig,
    fit_context: FitContext,
) -> Plan:
    """Follow the setting `frozen`, or choose by the time left for training and two validation passes."""
    deadline, process_group, may_fine_tune = fit_context.deadline, ProcessGroup(fit_context.device), frozen == "auto"
    if may_fine_tune and fit_context.sharded_on:
        return Plan(frozen=False, reason="it is sharded")  # the whole model is on the CPU, where a timing would mislead
    if frozen is False or deadline is None:
        return Plan(frozen is True, "there was no deadline" if may_fine_tune else f"frozen is {str(frozen).lower()}")
    # Only the measurements are broadcast: every worker then reaches the same plan, or raises the same error.
    speed, seconds = process_group.broadcast(
        lambda: (
            measure(network, train, process_group.size, config if may_fine_tune else None),
            max(deadline - time.time(), 0.0),
        )
    )
    tokens = int(train.sizes.sum())
    epoch, encoding = speed.training * tokens, speed.inference * tokens
    check = speed.inference * int(validation.sizes.sum())
    arithmetic = f"an epoch takes about {epoch:,.0f} s and a validation pass {check:,.0f} s, of {seconds:,.0f} s left"
    if may_fine_tune and _LEAST_EPOCHS * epoch + 2 * check <= seconds:
        return Plan(frozen=False, reason=arithmetic, check_seconds=check)
    share = min((_ENCODING_SHARE * seconds - 2 * check) / encoding, 1.0)
    least = min(_SMALLEST_SAMPLE, len(train))
    if share * len(train) < least:
        raise SkippedError(
            f"too slow for the budget: even frozen, it needs about {encoding * least / len(train):,.1f} s to read "
            f"{least} training texts and {2 * check:,.1f} s to validate, and {seconds:,.1f} s are left"
        )
    reason = arithmetic if may_fine_tune else "frozen is true"
    return Plan(frozen=True, reason=reason, share=share, check_seconds=check)


class Standardization(NamedTuple):
    """The mean and the spread of each of a frozen encoder's features, under a head that is trained in steps."""

    mean: NDArray[np.float32]
    spread: NDArray[np.float32]

    @classmethod
    def of(cls, cached: Examples) -> Self:
        sample = cached.examples[:: len(cached) // 2000 + 1]
        features = np.concatenate([example.arrays["features"] for example in sample]).astype(np.float32)
        return cls(features.mean(0), np.maximum(features.std(0), 1e-3))

    def apply(self, cached: Examples) -> None:
        """In place, since the features may fill most of the memory."""
        for features in (example.arrays["features"] for example in cached.examples):
            features[:] = (features - self.mean) / self.spread

    @torch.no_grad()
    def fold_into(self, layer: nn.Linear) -> None:
        """Make a layer that was trained on standardised features read them as they come."""
        weight = layer.weight[:, : len(self.mean)]
        weight /= weight.new_tensor(self.spread)
        layer.bias.sub_(weight @ weight.new_tensor(self.mean))


def head_schedule(cached: Examples, batch_size: int) -> TrainConfig:
    """The schedule of a head that learns in steps from `cached` features."""
    # The trial's own schedule is one for fine-tuning: far too short and too gentle for a head alone.
    epochs = min(max(12, math.ceil(600 * batch_size / len(cached))), 60)
    return TrainConfig(epochs=epochs, patience=epochs // 2, batch_size=batch_size, learning_rate=2e-3, weight_decay=0.1)


def cache_sample(network: Network[Any, Any], train: Examples, share: float, fit_context: FitContext) -> Examples:
    """The features of as many random examples as there are time and memory for, up to `share` of them."""
    assert network.encoder is not None
    values = network.encoder.width * sum(example.items for example in train.examples)
    count = min(max(round(min(share, _MOST_CACHED_VALUES / values) * len(train)), 1), _MOST_CACHED_EXAMPLES)
    chosen = np.random.default_rng(fit_context.seed).permutation(len(train))[:count]
    process_group = ProcessGroup(fit_context.device)
    began, deadline = process_group.broadcast(lambda: (time.time(), fit_context.deadline or math.inf))
    until = began + _ENCODING_LIMIT * (deadline - began)
    cached: list[Example] = []
    # In parts, because the machine may have become busier since it was measured, and the head needs its time too.
    for part in np.array_split(chosen, min(max(count // _SMALLEST_SAMPLE, 1), 8)):
        cached += cache_features(network, Examples([train.examples[i] for i in part])).examples
        now = process_group.broadcast(time.time)
        if now + (now - began) * len(part) / len(cached) > until:
            break
    return Examples(cached)


@torch.no_grad()
def cache_features(network: Network[Any, Any], examples: Examples) -> Examples:
    """The examples with the encoder's features in place of their windows."""
    network.eval()
    cached: dict[int, Example] = {}
    for indices, batch in examples.sweep(network.device):
        for index, features in zip(indices.tolist(), network.features(batch).half().cpu().numpy(), strict=True):
            example = examples.examples[index]
            cached[index] = Example((), example.items, {**example.arrays, "features": features[: example.items].copy()})
    return Examples([cached[i] for i in range(len(examples))])
